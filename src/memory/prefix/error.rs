//! Why the prefix cache refused a call.

use std::fmt;

/// Why a [`PrefixCache`](super::PrefixCache) refused a call. Every sequence is as it was before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PrefixError {
    /// Too many blocks are held: release a sequence and try again.
    #[non_exhaustive]
    OutOfBlocks {
        /// The blocks that the call would take.
        needed: usize,
        /// The blocks that are free or could be evicted.
        available: usize,
    },
    /// Every row of the block tables is taken.
    #[non_exhaustive]
    TooManySequences {
        /// The layout's `max_sequences`.
        limit: usize,
    },
    /// The sequence would outgrow its row of the block tables.
    #[non_exhaustive]
    TooLong {
        /// The length it would have.
        tokens: usize,
        /// The layout's `max_tokens`.
        limit: usize,
    },
    /// A commit or a truncation reaches beyond the sequence.
    #[non_exhaustive]
    PastEnd {
        /// The length asked for.
        tokens: usize,
        /// The sequence's length.
        len: usize,
    },
    /// The sequence was released, or belongs to another cache.
    UnknownSequence,
}

impl fmt::Display for PrefixError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OutOfBlocks { needed, available } => {
                write!(f, "{needed} blocks are needed and {available} available")
            }
            Self::TooManySequences { limit } => write!(f, "all {limit} rows of the block tables are taken"),
            Self::TooLong { tokens, limit } => write!(f, "a sequence of {tokens} tokens is past the limit of {limit}"),
            Self::PastEnd { tokens, len } => write!(f, "{tokens} tokens is past the end of a sequence of {len}"),
            Self::UnknownSequence => f.write_str("the sequence was released or belongs to another cache"),
        }
    }
}

impl std::error::Error for PrefixError {}
