//! Running other programs.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::{fmt, io};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The top folder of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/")
}

/// The files that git tracks or would track: those that match one of `patterns`, or all if there are none.
pub fn project_files(patterns: &[&str]) -> Result<Vec<PathBuf>> {
    let mut git = Command::new("git");
    git.current_dir(root()).args(["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"]).args(patterns);
    Ok(git.read()?.split('\0').map(|file| root().join(file)).filter(|path| path.is_file()).collect())
}

/// A program ended with this exit code.
#[derive(Debug)]
pub struct Unsuccessful(pub u8);

impl fmt::Display for Unsuccessful {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {}", self.0)
    }
}

impl std::error::Error for Unsuccessful {}

pub trait Run {
    /// Runs to the end, and fails if the program does.
    fn run(&mut self) -> Result;

    /// Does the same, and returns the standard output.
    fn read(&mut self) -> Result<String>;

    /// Whether the program exists and succeeds. Its output is dropped.
    fn works(&mut self) -> bool;
}

impl Run for Command {
    fn run(&mut self) -> Result {
        let status = self.status();
        check(self, status)
    }

    fn read(&mut self) -> Result<String> {
        let mut text = Vec::new();
        let status = self.stderr(Stdio::inherit()).output().map(|output| {
            text = output.stdout;
            output.status
        });
        check(self, status)?;
        Ok(String::from_utf8(text)?)
    }

    fn works(&mut self) -> bool {
        self.output().is_ok_and(|output| output.status.success())
    }
}

fn check(command: &Command, status: io::Result<ExitStatus>) -> Result {
    let program = command.get_program().display();
    let status = status.map_err(|error| format!("cannot run {program}: {error}"))?;
    match status.code() {
        Some(0) => Ok(()),
        Some(code) => Err(Unsuccessful(code.try_into().unwrap_or(1)).into()),
        None => Err(format!("{program} was stopped: {status}").into()),
    }
}
