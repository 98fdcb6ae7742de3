//! Builds the Python package in each way that a user would, and tests it from a folder outside the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::process::{Result, Run, root};
use crate::release::commit_to_a_new_repository;
use crate::toolchain;

/// PyPI's PyTorch brings gigabytes of CUDA with it. conda-forge has a build for the CPU alone.
const PYTORCH: [&str; 2] = ["pytorch-cpu=2.13.0", "python=3.11"];

/// What the manual's example prints.
const TOP_K: &str = "[[1 2]\n [0 2]]\n";

pub fn check() -> Result {
    let mut clippy = building(toolchain::cargo()?)?;
    clippy.current_dir(package()).args(["clippy", "--locked", "--all-targets", "--", "-Dwarnings"]).run()?;
    let folder = tempfile::tempdir()?;
    let scratch = folder.path();

    eprintln!("checking the manual's example, from the wheel");
    let fresh = Environment::new("python3".as_ref(), scratch.join("wheel"), &[])?;
    let wheels = scratch.join("wheels");
    fresh.pip("wheel")?.arg("--wheel-dir").arg(&wheels).arg(package()).run()?;
    let wheel = fs::read_dir(wheels)?.next().ok_or("pip made no wheel")??.path();
    fresh.install_and_run_example(&wheel)?;

    eprintln!("checking the manual's example, from a git URL");
    let url = format!("git+{}#subdirectory=crates/python", commit_to_a_new_repository()?);
    Environment::new("python3".as_ref(), scratch.join("git"), &[])?.install_and_run_example(url.as_ref())?;

    eprintln!("running the wheel's tests");
    let testing = match toolchain::conda_environment("pytorch-2.13.0", &PYTORCH.map(String::from))? {
        Some(home) => Environment::new(&home.join("bin/python"), scratch.join("tests"), &["--system-site-packages"])?,
        None => {
            eprintln!("ignored: the tests against PyTorch need micromamba");
            fresh
        }
    };
    testing.pip("install")?.arg(wheel).arg("--requirement").arg(requirements()).run()?;
    testing
        .python()
        .args(["-B", "-m", "pytest", "--quiet", "-p", "no:cacheprovider"])
        .arg(package().join("tests"))
        .run()
}

fn package() -> PathBuf {
    root().join("crates/python")
}

/// The pinned packages that the tests need.
fn requirements() -> PathBuf {
    package().join("tests/requirements.txt")
}

/// Has `command` build for sm_90 alone, in a folder that every build here shares, with the kernels that are cached.
fn building(mut command: Command) -> Result<Command> {
    command.envs(toolchain::cargo()?.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.env("WARPKIT_ARCHS", "90").env("CARGO_TARGET_DIR", root().join("target/python"));
    command.env("MATURIN_PEP517_ARGS", "--profile dev");
    Ok(command)
}

/// A new virtual environment.
struct Environment(PathBuf);

impl Environment {
    fn new(python: &Path, folder: PathBuf, options: &[&str]) -> Result<Self> {
        Command::new(python).args(["-m", "venv"]).args(options).arg(&folder).run()?;
        Ok(Self(folder))
    }

    /// Its interpreter, which sees none of the build's settings.
    fn python(&self) -> Command {
        let mut python = Command::new(self.0.join("bin/python"));
        // PyTorch's compiler needs the C++ compiler on PATH, and would keep its cache from run to run.
        python.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).env("TMPDIR", &self.0);
        python.current_dir(&self.0);
        python
    }

    fn pip(&self, command: &str) -> Result<Command> {
        let mut pip = building(Command::new(self.0.join("bin/python")))?;
        pip.args(["-m", "pip", command, "--quiet", "--disable-pip-version-check"]).env("PIP_COMPILE", "false");
        Ok(pip)
    }

    fn install_and_run_example(&self, source: &Path) -> Result {
        self.pip("install")?.arg(source).args(["numpy", "--constraint"]).arg(requirements()).run()?;
        let manual = fs::read_to_string(root().join("docs/python.md"))?;
        let mut examples = manual.split("```").filter_map(|block| block.strip_prefix("python"));
        let example = examples.find(|code| code.contains("use_simulator")).ok_or("the manual has no such example")?;
        let output = self.python().args(["-c", example]).read()?;
        if output == TOP_K { Ok(()) } else { Err(format!("expected {TOP_K:?}, but got {output:?}").into()) }
    }
}
