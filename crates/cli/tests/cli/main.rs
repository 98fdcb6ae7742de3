//! Runs the tool as a user does.

#[macro_use]
mod common;

mod commands;
mod environment;
mod files;
mod headers;
#[cfg(target_os = "linux")]
mod limits;
