//! The best k items of each segment.

mod api;
pub(super) mod launch;
mod merge_shards;
mod options;
pub(super) mod threshold_select;

pub use api::Top;
pub use options::TopK;
