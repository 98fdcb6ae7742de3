//! What the algorithms share on the host.

pub(super) mod axis;
pub(super) mod column;
pub(super) mod flat_segments;
pub(super) mod look_back;
pub(super) mod mapping;
pub(super) mod monoid;
mod results;
pub(super) mod row_group;
pub(super) mod segment_batch;
pub(super) mod sizes;
pub(super) mod tiles;
