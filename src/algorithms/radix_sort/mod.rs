//! The stable radix sort.

mod api;
pub(super) mod arguments;
mod axis;
mod columns;
pub(super) mod launch;
mod lsd;
mod records;
pub(super) mod work_list;

pub use api::Sorted;
pub use columns::SortKey;
