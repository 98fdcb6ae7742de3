//! What can be tuned. Each algorithm gives the right answer under any of these values, and lowers those that the card
//! or the input rules out.

use crate::runtime::abi::{
    RUNNING_SUM_FEW_SLOTS, RUNNING_SUM_MANY_SLOTS, RUNNING_SUM_MOST_SLOTS, RUNNING_SUM_SOME_SLOTS,
};

/// Knobs that a release had, by algorithm. Files and rules may still set them, to no effect.
const RETIRED: &[(&str, (&str, &[u32]))] =
    &[("top_k", ("cluster", &[1, 2, 4, 8, 16])), ("sample", ("cluster", &[1, 2, 4, 8, 16]))];

/// An algorithm's knobs, and the values that each may take.
#[derive(Debug)]
pub(crate) struct Family {
    pub algorithm: &'static str,
    pub knobs: &'static [(&'static str, &'static [u32])],
}

impl Family {
    pub(super) fn algorithms() -> impl Iterator<Item = &'static str> {
        FAMILIES.iter().map(|family| family.algorithm)
    }

    pub(super) fn named(algorithm: &str) -> Result<&'static Self, String> {
        FAMILIES
            .iter()
            .find(|family| family.algorithm == algorithm)
            .ok_or_else(|| format!("`algorithm` must be one of {:?}", Vec::from_iter(Self::algorithms())))
    }

    pub(super) fn is_in_use(&self, knob: &str) -> bool {
        self.knobs.iter().any(|(name, _)| *name == knob)
    }

    /// The knob's name, and the values that it may take. It may be a retired one.
    pub(super) fn knob(&self, name: &str) -> Result<(&'static str, &'static [u32]), String> {
        let retired = RETIRED.iter().filter(|(algorithm, _)| *algorithm == self.algorithm).map(|(_, knob)| knob);
        self.knobs.iter().chain(retired).copied().find(|(knob, _)| *knob == name).ok_or_else(|| {
            let known: Vec<_> = self.knobs.iter().map(|(knob, _)| knob).collect();
            format!("{} has no `{name}`, only {known:?}", self.algorithm)
        })
    }
}

pub(crate) trait Policy: Copy + PartialEq + std::fmt::Debug {
    const ALGORITHM: &'static str;

    fn set(&mut self, knob: &str, value: u32);

    fn with_knobs(mut self, knobs: &[(&str, u32)]) -> Self {
        knobs.iter().for_each(|&(knob, value)| self.set(knob, value));
        self
    }
}

macro_rules! policies {
    ($($policy:ident for $algorithm:literal { $($(#[$doc:meta])* $knob:ident: $values:expr,)* })*) => {
        pub(crate) const FAMILIES: &[Family] =
            &[$(Family { algorithm: $algorithm, knobs: &[$((stringify!($knob), &$values)),*] }),*];
        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub(crate) struct $policy {
                $($(#[$doc])* pub $knob: u32,)*
            }

            impl Policy for $policy {
                const ALGORITHM: &'static str = $algorithm;

                fn set(&mut self, knob: &str, value: u32) {
                    $(if knob == stringify!($knob) {
                        self.$knob = value;
                    })*
                }
            }
        )*
    };
}

policies! {
    ReducePolicy for "reduce" {
        threads: [128, 256, 512, 1024],
        /// Long rows are split until their blocks would fill the card so many times.
        waves: [1, 2, 4, 8, 16],
        /// The vectors that a thread should have before a row gets more threads.
        vectors: [1, 2, 4, 8, 16],
    }
    SegmentsPolicy for "segments" {
        threads: [64, 128, 256],
        /// The most blocks in the grid, as a multiple of what the card holds at once.
        waves: [1, 2, 4],
        /// The vectors that a thread should have before the grid gets more blocks.
        vectors: [1, 2, 4, 8, 16],
    }
    ScanPolicy for "scan" {
        threads: [64, 128, 256],
        /// Sixteen-byte slots for each thread. Reductions that must keep their operands in order go by this policy too.
        slots: [1, 3, 5, 7, 9, 11, 13, 15, 19, 23, 31],
        /// How far ahead tiles prefetch into the L2 cache.
        prefetch_mib: [0, 1, 2, 4, 6, 8, 12, 16],
    }
    RunningSumPolicy for "running_sum" {
        threads: [64, 128, 192, 256, 320, 384, 448, 512],
        /// Sixteen-byte slots for each thread.
        slots: [RUNNING_SUM_FEW_SLOTS, RUNNING_SUM_SOME_SLOTS, RUNNING_SUM_MANY_SLOTS, RUNNING_SUM_MOST_SLOTS],
        /// How far ahead tiles prefetch into the L2 cache.
        prefetch_mib: [0, 1, 2, 4, 6, 8, 12, 16],
    }
    SoftmaxPolicy for "softmax" {
        /// The size that a block should have, where rows share it or it shares a row.
        threads: [128, 256, 512, 1024],
        /// The most blocks in a cluster, or 0 for a reduction and then a second launch.
        cluster: [0, 1, 2, 4, 8, 16],
    }
    TopKPolicy for "top_k" {
        threads: [128, 256, 512, 1024],
        /// The most blocks that share a row.
        parts: [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256],
    }
    SortPolicy for "sort" {
        /// Into how many pieces each block's share of a level is cut.
        chunks_per_block: [1, 2, 4, 8],
        /// The most items that each thread has of a tile.
        items: [4, 8, 16, 24, 32],
        /// The tiles that a block moves in a row.
        tiles_per_move: [1, 2, 4],
    }
    TransformPolicy for "transform" {
        threads: [128, 256, 512, 1024],
        /// The most blocks in the grid, as a multiple of what the card holds at once.
        waves: [1, 4, 16, 1024],
    }
    ColumnsPolicy for "columns" {
        threads: [64, 128, 192, 256, 320, 416, 512],
        /// How far ahead tiles prefetch into the L2 cache.
        prefetch_mib: [0, 1, 2, 4, 6, 8, 12, 16],
    }
    HistogramPolicy for "histogram" {
        threads: [256, 512, 1024],
        /// The vectors that a thread should have before the grid gets more blocks.
        vectors: [1, 2, 4, 8, 16],
    }
    SamplePolicy for "sample" {
        threads: [256, 512, 1024],
        /// The most blocks that share a row.
        parts: [1, 2, 4, 8, 16, 32, 64, 256],
    }
}
