//! Why the prefix cache refused a call.

/// Why a [`PrefixCache`](crate::memory::PrefixCache) refused a call. Every sequence is as it was before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PrefixError {
    /// Too many blocks are held: release a sequence and try again.
    #[error("{needed} blocks are needed and {available} available")]
    #[non_exhaustive]
    OutOfBlocks {
        /// The blocks that the call would take.
        needed: usize,
        /// The blocks that are free or could be evicted.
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
        /// The sequence's length.
        len: usize,
    },
    /// The sequence was released, or belongs to another cache.
    #[error("the sequence was released or belongs to another cache")]
    UnknownSequence,
}
