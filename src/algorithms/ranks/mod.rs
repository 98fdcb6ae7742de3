//! Algorithms across ranks: a plan for each, over a `Group` and its transport.

mod exchange;
mod group;
mod reduce;
mod sampling;
mod scan;
mod shard;
mod sort;
mod top_k;

#[cfg(feature = "nccl")]
pub use exchange::nccl::NcclId;
pub use group::{Group, Traffic};
pub use reduce::{ArgReducePlan, ReducePlan};
pub use sampling::{SampleOptions, SamplePlan};
pub use scan::ScanPlan;
pub use sort::SortPlan;
pub use top_k::TopKPlan;
