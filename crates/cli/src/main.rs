//! Runs warpkit's kernels on NumPy files.

mod array;
mod commands;
mod device;
mod elapsed;
mod header;
mod input;
mod output;
mod tune;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use commands::Command;

/// Runs warpkit's GPU kernels along the last axis of a NumPy file. Without a GPU they run on a simulator.
#[derive(Parser)]
#[command(name = "warpkit", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    match Arguments::parse().command.run() {
        Ok(()) => ExitCode::SUCCESS,
        // A reader such as `head` has seen all that it wants.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
