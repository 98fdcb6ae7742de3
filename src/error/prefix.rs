//! Why the prefix cache refused a call.

/// Why a [`PrefixCache`](crate::kv_cache::PrefixCache) or a [`BlockManager`](crate::kv_cache::BlockManager) refused a
/// call. Every sequence is as it was before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PrefixError {
    /// Too few blocks are available: release a sequence, or under manual eviction evict the difference, and try again.
    #[error("{needed} blocks are needed and {available} available")]
    #[non_exhaustive]
    OutOfBlocks {
        /// The blocks that the call would take.
        needed: usize,
        /// The blocks that are free, and unless eviction is manual, those that could be evicted.
        available: usize,
    },
    /// Every row of the block tables is taken.
    #[error("all {limit} rows of the block tables are taken")]
    #[non_exhaustive]
    TooManySequences {
        /// The layout's `max_sequences`.
        limit: usize,
    },
    /// The sequence would outgrow its row of the block tables.
    #[error("a sequence of {tokens} tokens is past the limit of {limit}")]
    #[non_exhaustive]
    TooLong {
        /// The length it would have.
        tokens: usize,
        /// The layout's `max_tokens`.
        limit: usize,
    },
    /// A commit or a truncation reaches beyond the sequence.
    #[error("{tokens} tokens is past the end of a sequence of {len}")]
    #[non_exhaustive]
    PastEnd {
        /// The length asked for.
        tokens: usize,
        /// The most that it could be.
        len: usize,
    },
    /// The sequence was released, or belongs to another cache.
    #[error("the sequence was released or belongs to another cache")]
    UnknownSequence,
    /// A slot was asked for whose position is committed or not reserved.
    #[error("position {position} is not among the uncommitted ones, {committed}..{reserved}")]
    #[non_exhaustive]
    NotWritable {
        /// The first such position.
        position: usize,
        /// The sequence's committed positions.
        committed: usize,
        /// Its reserved positions.
        reserved: usize,
    },
    /// A truncation would go back to blocks that the sliding window has let go.
    #[error("a sequence that is committed up to {committed} no longer holds the sliding window before {tokens}")]
    #[non_exhaustive]
    BehindWindow {
        /// The length asked for.
        tokens: usize,
        /// The sequence's committed positions.
        committed: usize,
    },
}
