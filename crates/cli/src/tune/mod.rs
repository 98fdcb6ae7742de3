//! The search behind `warpkit tune`.

mod report;
mod search;
mod stopwatch;
mod trials;
mod workloads;

pub use report::Report;
pub use search::search;
pub use stopwatch::Stopwatch;
pub use workloads::workloads;
