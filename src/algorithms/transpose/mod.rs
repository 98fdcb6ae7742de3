//! The transpose of matrices, which also lets algorithms on rows take an axis.

mod api;
pub(super) mod launch;
