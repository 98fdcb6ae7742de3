//! A place in a segment's sorted order.

use crate::runtime::abi::{RANKS_PER_LAUNCH, RankFormula, Ranks};
use crate::{Error, Result};

/// Which item [`Gpu::kth_value`](crate::Gpu::kth_value) picks, by its place in a stable, ascending sort of the segment.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Rank {
    /// So many places after the first: 0 is the least item.
    FromLeast(usize),
    /// So many places before the last: 0 is the greatest item.
    FromGreatest(usize),
    /// Place `q * (length - 1)`, rounded down, for a `q` from 0 to 1. This is numpy's method "lower".
    LowerQuantile(f64),
    /// The same rounded up, which is numpy's "higher". An interpolated quantile lies between the two.
    UpperQuantile(f64),
}

impl Rank {
    /// The middle item or, of an even number, the lower of the two, as in PyTorch.
    pub const MEDIAN: Self = Self::LowerQuantile(0.5);

    /// Refuses a quantile that is none, and a place that a segment of `known_length` lacks.
    pub(super) fn check(self, known_length: Option<usize>) -> Result<()> {
        let needed = match self {
            Self::FromLeast(places) | Self::FromGreatest(places) => (places as u64).saturating_add(1),
            Self::LowerQuantile(q) | Self::UpperQuantile(q) => {
                Error::check((0.0..=1.0).contains(&q), "a quantile", "from 0 to 1").map(|()| 1)?
            }
        };
        known_length.map_or(Ok(()), |length| Error::check_limit("the items that a rank needs", needed, length as u64))
    }

    fn formula(self) -> RankFormula {
        let offset = |places: usize| i64::try_from(places).unwrap_or(i64::MAX);
        let (fraction, offset) = match self {
            Self::FromLeast(places) => (0.0, offset(places)),
            Self::FromGreatest(places) => (1.0, -offset(places)),
            Self::LowerQuantile(q) | Self::UpperQuantile(q) => (q, 0),
        };
        RankFormula { fraction, offset, rounds_up: matches!(self, Self::UpperQuantile(_)).into() }
    }
}

/// The kernels' `Ranks`, for launches of up to `most` each. With no ranks there is one launch, for the best k.
pub(super) fn batches(ranks: &[Rank], most: u32) -> impl Iterator<Item = Ranks> {
    let size = most.min(RANKS_PER_LAUNCH) as usize;
    let batches = ranks.chunks(size).enumerate().map(move |(number, ranks)| {
        let mut batch = Ranks { first: (number * size) as u32, count: ranks.len() as u32, ..Default::default() };
        batch.formulas.iter_mut().zip(ranks).for_each(|(formula, rank)| *formula = rank.formula());
        batch
    });
    batches.chain(ranks.is_empty().then(Ranks::default))
}
