//! Formatters and linters.

use std::process::Command;

use crate::Result;
use crate::process::{Run, root};
use crate::toolchain::{cargo, python_tool};

const CLANG_FORMAT: &str = "clang-format==21.1.8";
const RUFF: &str = "ruff==0.17.8";
const MYPY: &str = "mypy==2.5.0";

const CUDA_FILES: &[&str] = &["*.cu", "*.cuh"];
const PYTHON_FILES: &[&str] = &["*.py"];

/// Runs the quick checks first.
pub fn check() -> Result {
    cargo()?.args(["fmt", "--all", "--check"]).run()?;
    run_on(CUDA_FILES, CLANG_FORMAT, &["--dry-run", "--Werror"])?;
    run_on(PYTHON_FILES, RUFF, &["format", "--check", "--no-cache"])?;
    run_on(PYTHON_FILES, RUFF, &["check", "--no-cache"])?;
    // What the scripts import, such as PyTorch, is too large to install for a type check.
    run_on(PYTHON_FILES, MYPY, &["--disallow-untyped-defs", "--ignore-missing-imports", "--cache-dir=target/mypy"])?;
    cargo()?.args(["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"]).run()
}

pub fn format() -> Result {
    cargo()?.args(["fmt", "--all"]).run()?;
    run_on(CUDA_FILES, CLANG_FORMAT, &["-i"])?;
    run_on(PYTHON_FILES, RUFF, &["format", "--no-cache"])
}

/// Runs a tool on the project's files that match `patterns`, if there are any.
fn run_on(patterns: &[&str], tool: &str, arguments: &[&str]) -> Result {
    let mut git = Command::new("git");
    git.current_dir(root()).args(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]).args(patterns);
    let files: Vec<_> = git.read()?.split('\0').map(|file| root().join(file)).filter(|path| path.is_file()).collect();
    if files.is_empty() { Ok(()) } else { python_tool(tool)?.current_dir(root()).args(arguments).args(files).run() }
}
