//! Ordering routes by expert, in padded blocks.

mod api;
mod launch;
mod options;
mod results;

pub use options::Alignment;
pub use results::Aligned;
