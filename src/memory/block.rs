//! The unit in which allocators and pools deal.

/// Every block starts at a multiple of this many bytes.
pub(super) const ALIGNMENT: usize = 256;

/// A piece of device memory, as an allocator handed it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Block {
    pub address: u64,
    pub bytes: usize,
}
