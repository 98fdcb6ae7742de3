//! Runs of consecutive equal keys: unique, run-length encoding, and reductions and scans by key.

mod api;
mod fused;
mod launch;

pub use api::Groups;
