//! Counts the items in each bin.

mod api;
mod bins;
mod even;
mod launch;

pub use bins::Bins;
