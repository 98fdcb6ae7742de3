//! Why work across ranks failed.

use std::time::Duration;

/// Why a call on a [`Group`](crate::ranks::Group) or on one of its plans failed.
///
/// After a [`Disagreement`](Self::Disagreement) the group still works. The others leave it aborted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RanksError {
    /// NCCL is not installed.
    #[error(
        "NCCL cannot be loaded: {reason}; install libnccl-dev, or `pip install nvidia-nccl-cu13`, link its libnccl.so.2 as \
         libnccl.so and put that folder on LD_LIBRARY_PATH"
    )]
    #[non_exhaustive]
    NoNccl {
        /// What the loader said.
        reason: String,
    },
    /// NCCL reported a failure, such as a broken link to another rank.
    #[error("NCCL failed: {reason}")]
    #[non_exhaustive]
    Nccl {
        /// What it said.
        reason: String,
    },
    /// Two ranks made different plans.
    #[error("rank {rank} disagrees with rank 0 about {what}")]
    #[non_exhaustive]
    Disagreement {
        /// The first part of the plans that differs.
        what: &'static str,
        /// The first rank that differs there.
        rank: usize,
    },
    /// Another rank did not do its part in time.
    #[error("the other ranks did not answer within {timeout:?}")]
    #[non_exhaustive]
    Timeout {
        /// The group's limit.
        timeout: Duration,
    },
    /// An earlier failure has ended the group, or another rank has left it.
    #[error("the group has been aborted")]
    Aborted,
}
