//! One file for each subcommand.

mod info;
mod reduce;
mod sample;
mod scan;
mod sort;
mod top_k;
mod tune;

use anyhow::Result;
use clap::Subcommand;

use crate::input::Input;

#[derive(Subcommand)]
pub enum Command {
    TopK(top_k::Arguments),
    Sample(sample::Arguments),
    Sort(sort::Arguments),
    Reduce(reduce::Arguments),
    Scan(scan::Arguments),
    Tune(tune::Arguments),
    Info(info::Arguments),
}

impl Command {
    pub fn run(&self) -> Result<()> {
        match self {
            Self::TopK(command) => Input::open(&command.input)?.visit(command),
            Self::Sample(command) => command.run(),
            Self::Reduce(command) => Input::open(&command.input)?.visit(command),
            Self::Scan(command) => Input::open(&command.input)?.visit(command),
            Self::Tune(command) => command.run(),
            Self::Info(command) => command.run(),
            Self::Sort(command) => Input::open(&command.input)?.visit(command),
        }
    }
}
