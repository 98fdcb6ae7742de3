//! Where a pool's blocks come from: the [`Allocator`] trait, and four allocators.

mod allocator;
mod arena;
mod buddy;
mod caching_pool;
mod driver_pool;
mod paged;
mod pending_frees;
mod size_class;

pub use allocator::{Allocator, Budget, Caching, Footprint};
pub use arena::{BlockPool, BuddyAllocator};
pub use caching_pool::CachingPool;
pub use driver_pool::DriverPool;
