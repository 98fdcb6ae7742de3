//! Formatters and linters.

use std::env;
use std::process::Command;

use crate::process::{Result, Run, project_files, root};
use crate::toolchain::{cargo, python_tool};

const CLANG_FORMAT: &str = "clang-format==21.1.8";
const RUFF: &str = "ruff==0.17.8";
const MYPY: &str = "mypy==2.5.0";

const CUDA_FILES: &[&str] = &["*.cu", "*.cuh"];
const PYTHON_FILES: &[&str] = &["*.py", "*.pyi"];
/// The Python package's tests have no annotations.
const TYPED_FILES: &[&str] = &["*.py", "*.pyi", ":!crates/python/tests"];
/// The crates that are workspaces of their own.
const SEPARATE_CRATES: [&str; 2] = ["candle", "python"];

/// Runs the quick checks first.
pub fn check() -> Result {
    cargo()?.args(["fmt", "--all", "--check"]).run()?;
    for name in SEPARATE_CRATES {
        in_crate(name)?.args(["fmt", "--check"]).run()?;
    }
    run_on(CUDA_FILES, CLANG_FORMAT, &["--dry-run", "--Werror"])?;
    run_on(PYTHON_FILES, RUFF, &["format", "--check", "--no-cache"])?;
    run_on(PYTHON_FILES, RUFF, &["check", "--no-cache"])?;
    // What the scripts import, such as PyTorch, is too large to install for a type check.
    run_on(TYPED_FILES, MYPY, &["--disallow-untyped-defs", "--ignore-missing-imports", "--cache-dir=target/mypy"])?;
    cargo()?.args(["clippy", "--workspace", "--all-targets", "--", "-D", "warnings"]).run()
}

/// Checks `crates/candle`, with its tests, examples and documentation, and with no CUDA at all.
pub fn check_candle() -> Result {
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([root().join("crates/xtask/stand-in")].into_iter().chain(env::split_paths(&path)))?;
    for arguments in [["clippy", "--locked", "--all-targets", "--", "-Dwarnings"].as_slice(), &["doc", "--no-deps"]] {
        let mut cargo = in_crate("candle")?;
        cargo.env("NVCC", "none").env("PATH", &path).env("CUDA_COMPUTE_CAP", "90").env("CUDARC_CUDA_VERSION", "13000");
        // No real build may find the stand-in's empty kernels.
        cargo.env("CARGO_TARGET_DIR", root().join("target/candle-lint"));
        cargo.env("RUSTDOCFLAGS", "-Dwarnings").args(arguments).run()?;
    }
    Ok(())
}

/// Cargo in one of the [`SEPARATE_CRATES`].
fn in_crate(name: &str) -> Result<Command> {
    let mut cargo = cargo()?;
    cargo.current_dir(root().join("crates").join(name));
    Ok(cargo)
}

pub fn format() -> Result {
    cargo()?.args(["fmt", "--all"]).run()?;
    for name in SEPARATE_CRATES {
        in_crate(name)?.arg("fmt").run()?;
    }
    run_on(CUDA_FILES, CLANG_FORMAT, &["-i"])?;
    run_on(PYTHON_FILES, RUFF, &["format", "--no-cache"])
}

/// Runs a tool on the project's files that match `patterns`, if there are any.
fn run_on(patterns: &[&str], tool: &str, arguments: &[&str]) -> Result {
    let files = project_files(patterns)?;
    if files.is_empty() { Ok(()) } else { python_tool(tool)?.current_dir(root()).args(arguments).args(files).run() }
}
