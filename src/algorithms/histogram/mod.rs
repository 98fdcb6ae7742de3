//! Counts the items in each bin.

mod api;
mod bins;
mod launch;

pub use bins::Bins;
