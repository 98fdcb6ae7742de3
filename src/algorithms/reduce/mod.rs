//! One result for each segment: a total, or where the least or the greatest item stands.

mod api;
mod axis;
pub(super) mod launch;
pub(super) mod strategy;
