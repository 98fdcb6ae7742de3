//! Running totals (prefix sums) within each segment, in a single pass with decoupled look-back.

mod api;
pub(super) mod axis;
mod launch;
mod rows;
pub(super) mod running_sum;
mod tiles;
