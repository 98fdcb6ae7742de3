//! The best k items of each segment, and the items of given ranks.

mod api;
mod axis;
mod bucket_select;
mod by_sorting;
mod grid_select;
mod kth_value;
pub(super) mod launch;
mod long_lines;
mod merge_shards;
mod options;
mod page_table;
mod part_list;
mod rank;
mod selection;
mod short_lines;
mod short_rows;
mod strategy;
mod threshold_select;

pub use api::Top;
pub use options::{TopIndices, TopK};
pub use page_table::PageTable;
pub use rank::Rank;
