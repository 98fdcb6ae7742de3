//! Device memory: pools with a budget, the allocators behind them, and a prefix cache for attention's keys and values.
//!
//! A [`Gpu`](crate::Gpu) takes its buffers and its algorithms' scratch from a [`Pool`]. By default the `Gpu`s of one
//! context share a [`CachingPool`] that may grow to the size of the card.
//!
//! ```no_run
//! use warpkit::memory::{Budget, CachingPool, Pool};
//!
//! let gpu = warpkit::Gpu::new(0)?;
//! let pool = Pool::new(CachingPool::new(gpu.stream().context(), Budget::Fraction(0.9))?)?;
//! let gpu = gpu.with_pool(&pool)?;
//!
//! let weights = gpu.zeros::<f32>(1 << 20)?;
//! assert_eq!(pool.stats().live, 4 << 20);
//! # Ok::<(), warpkit::Error>(())
//! ```

// From the bottom up: the `ledger` keeps the books, an allocator places blocks, a `Pool` shares one between streams,
// with a `Lane` for each, and a `Home` is one stream's way in. Buffers hold a `Loan`, and calls a `Lease`. What a graph
// uses goes to its `GraphMemory`. Locks are taken in the order turn, allocator, list of lanes, shelf.

mod allocators;
pub(crate) mod buffer;
mod captured;
mod deferred;
mod driver;
mod home;
mod lane;
mod lease;
mod ledger;
mod loan;
mod pool;
mod prefix;
mod thread_exit;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use allocators::{Allocator, BlockPool, BuddyAllocator, Budget, Caching, CachingPool, DriverPool, Footprint};
pub(crate) use captured::{GraphMemory, Recording};
pub(crate) use home::Memory;
pub(crate) use lease::Lease;
pub use pool::{Pool, Stats};
pub use prefix::{NO_BLOCK, PrefixCache, PrefixError, PrefixLayout, PrefixStats, Sequence, Tables};

/// A panic elsewhere must not stop memory from being freed.
fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
