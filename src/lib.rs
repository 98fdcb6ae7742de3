//! GPU reduce, scan, sort and top-k for [cudarc].
//!
//! Every algorithm is a method of [`Gpu`]. It takes any [`Readable`] buffer, whole or cut into [`rows`], [`segments`]
//! or its [`first`] items, and returns without waiting for the card.

mod algorithms;
mod call;
mod diagnostics;
mod error;
mod gpu;
mod graph;
mod kernels;
mod kv_cache;
pub mod reference;
mod runtime;
mod stats;
mod transfer;
mod tuning;
mod types;

/// Device memory: pools with a budget, the allocators behind them, and a prefix cache for attention's keys and values.
///
/// A [`Gpu`] takes its buffers and its algorithms' scratch from a [`Pool`](memory::Pool). By default the `Gpu`s of one
/// context share a [`CachingPool`](memory::CachingPool) that may grow to the size of the card.
///
/// ```
/// # warpkit_sim::install_if_no_gpu();
/// use warpkit::memory::{Budget, CachingPool, Pool};
///
/// let gpu = warpkit::Gpu::new(0)?;
/// let pool = Pool::new(CachingPool::new(gpu.stream().context(), Budget::Fraction(0.9))?)?;
/// let gpu = gpu.with_pool(&pool)?;
///
/// let weights = gpu.zeros::<f32>(1 << 20)?;
/// assert_eq!(pool.stats().live, 4 << 20);
/// # Ok::<(), warpkit::Error>(())
/// ```
// This facade is here, and not in `memory/`, because it also exports `kv_cache`, which is built on `memory/`.
pub mod memory {
    mod allocators;
    mod block;
    pub(crate) mod buffer;
    pub(crate) mod driver;
    pub(crate) mod pool;

    pub use allocators::{Allocator, BlockPool, BuddyAllocator, Budget, Caching, CachingPool, DriverPool, Footprint};
    pub use pool::Pool;

    pub use crate::error::PrefixError;
    pub use crate::kv_cache::{NO_BLOCK, PrefixCache, PrefixLayout, PrefixStats, Sequence, Tables};
    pub use crate::stats::Stats;
}

pub use cudarc;
pub use half::{bf16, f16};

pub use algorithms::*;
pub use diagnostics::{Diagnostics, info};
pub use error::{Error, Result};
pub use gpu::Gpu;
pub use graph::Graph;
pub use memory::buffer::Buffer;
pub use tuning::Tuning;
pub use types::buffer::{RawSlice, Readable, Writable};
pub use types::element::{Element, Float, Index};
pub use types::op::{Holds, Op};
pub use types::order::Order;
pub use types::scan::Scan;
pub use types::shape::{InOut, Input, Shaped, first, rows, segments, strided_rows};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
