//! Algorithms on an array that is split among several cards or machines.
//!
//! Each card is a *rank*, and holds a *shard*: some consecutive columns of every row. Rank 0 has the first ones, and
//! shards may be of any length. Every rank has a [`Group`], makes the same plans in the same order, and then runs them in
//! the same order. A run queues its work and returns, and [`Group::wait`] waits for it.
//!
#![cfg_attr(any(has_kernels, not(doctest)), doc = "```")]
#![cfg_attr(all(doctest, not(has_kernels)), doc = "```ignore")]
//! # warpkit_sim::install_if_no_gpu();
//! use std::time::Duration;
//! use warpkit::Gpu;
//! use warpkit::ranks::Group;
//!
//! fn best_two(group: Group, shard: &[f32]) -> warpkit::Result<Vec<u32>> {
//!     let gpu = group.gpu();
//!     let plan = group.plan_top_k::<f32>(1, shard.len(), 2)?;
//!     let (mut values, mut indices) = (gpu.zeros(2)?, gpu.zeros(2)?);
//!     plan.run(&gpu.upload(shard)?, &mut values, &mut indices)?;
//!     group.wait()?;
//!     gpu.download(&indices)
//! }
//!
//! let groups = Group::in_process(&[Gpu::new(0)?, Gpu::new(0)?], Duration::from_secs(60))?;
//! let shards: [&[f32]; 2] = [&[0.1, 0.7, 0.2], &[0.9, 0.0]];
//! std::thread::scope(|threads| {
//!     for (group, shard) in groups.into_iter().zip(shards) {
//!         threads.spawn(move || assert_eq!(best_two(group, shard).unwrap(), [3, 1]));
//!     }
//! });
//! # Ok::<(), warpkit::Error>(())
//! ```
//!
//! [`Group::plan_sample`] draws tokens from a split vocabulary. Ranks in different processes talk through NCCL,
//! with the feature `nccl`.
//!
//! # Errors
//!
//! Beside [those of any call](crate#errors), making or running a plan can give an [`Error::Ranks`](crate::Error::Ranks).
//! Arguments are checked first, and a call that is refused for them has not involved the other ranks, which still wait for
//! it. Any later failure aborts the group.

#[cfg(feature = "nccl")]
pub use crate::algorithms::ranks::NcclId;
pub use crate::algorithms::ranks::{
    ArgReducePlan, Group, ReducePlan, SampleOptions, SamplePlan, ScanPlan, SortPlan, TopKPlan, Traffic,
};
pub use crate::error::RanksError;
