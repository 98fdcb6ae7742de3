//! What the batches of a sampling plan may hold.

use crate::Sampling;
use crate::runtime::abi::{TAKES_ANY, TAKES_NONE, TAKES_TEMPERATURE};

/// What the batches of a [`SamplePlan`](crate::ranks::SamplePlan) may hold, which fixes a step's collectives. It starts
/// with nothing.
///
/// | If it allows | Collectives |
/// |---|---|
/// | A top-k of up to 1,024, with any top-p and min-p; a temperature alone, in index order | 1 |
/// | Any other request without a top-k | 8, or 7 for up to 65,536 tokens |
/// | A larger top-k | 15, or 13 |
/// | Log-probabilities under the raw logits | One more |
///
/// ```
/// use warpkit::Sampling;
/// use warpkit::ranks::SampleOptions;
///
/// let options = SampleOptions::default().allow(&Sampling::new(0).top_k(256)).allow(&Sampling::new(0)).processors();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SampleOptions {
    pub(super) largest_k: usize,
    pub(super) takes: u32,
    pub(super) has_processors: bool,
    pub(super) has_log_probs: bool,
    pub(super) top_count: usize,
}

impl Default for SampleOptions {
    fn default() -> Self {
        Self { largest_k: 0, takes: TAKES_NONE, has_processors: false, has_log_probs: false, top_count: 0 }
    }
}

impl SampleOptions {
    /// Allows requests like this one. If it has a top-k, those are all whose top-k is no larger. Greedy is a top-k
    /// of 1. If it has a temperature alone in [index order](crate::sampling::DrawOrder::Index), they are all that do.
    /// Otherwise they are all without a top-k.
    #[must_use]
    pub fn allow(self, request: &Sampling) -> Self {
        match request.top_k {
            _ if request.temperature == 0.0 => Self { largest_k: self.largest_k.max(1), ..self },
            0 if request.is_single_pass() => Self { takes: self.takes.max(TAKES_TEMPERATURE), ..self },
            0 => Self { takes: TAKES_ANY, ..self },
            k => Self { largest_k: self.largest_k.max(k), ..self },
        }
    }

    /// Allows a [mask](crate::Batch::mask), and slots with histories.
    #[must_use]
    pub fn processors(self) -> Self {
        Self { has_processors: true, ..self }
    }

    /// Allows [`log_probs`](crate::Batch::log_probs), and [`top_log_probs`](crate::Batch::top_log_probs) of exactly
    /// `top_count` tokens.
    #[must_use]
    pub fn log_probs(self, top_count: usize) -> Self {
        Self { has_log_probs: true, top_count, ..self }
    }

    pub(super) fn terms(&self) -> [(&'static str, u64); 5] {
        [
            ("the largest top-k", self.largest_k as u64),
            ("the requests without a top-k", self.takes.into()),
            ("the logits processors", self.has_processors.into()),
            ("the log-probabilities", self.has_log_probs.into()),
            ("the number of top tokens", self.top_count as u64),
        ]
    }
}
