//! One result for each segment: a total, or where the least or the greatest item stands.

mod api;
pub(super) mod axis;
mod built_in;
pub(super) mod launch;
pub(super) mod strategy;
