//! Algorithms in which each result is independent of the others.

mod api;
pub(super) mod launch;
