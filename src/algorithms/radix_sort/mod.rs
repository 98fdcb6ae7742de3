//! The stable MSD radix sort.

mod api;
pub(super) mod arguments;
pub(super) mod launch;
pub(super) mod work_list;

pub use api::Sorted;
