//! The allocators' bookkeeping: plain data structures that never call the driver.

mod buddy;
mod cache;
mod slots;
mod workspace;

pub(super) use buddy::Buddy;
pub(super) use cache::{Cache, size_class};
pub(super) use slots::Slots;
pub(super) use workspace::Workspace;

/// Every block starts at a multiple of this many bytes.
pub(super) const ALIGNMENT: usize = 256;

/// A piece of device memory, as an allocator handed it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub address: u64,
    pub bytes: usize,
}
