//! Plans `device/scatter_reduce/partials.cuh`, which reduces tables of partial totals to the results.

use super::problem::Problem;
use crate::Result;
use crate::algorithms::common::sizes::items_at_once;
use crate::algorithms::jit::Declaration;
use crate::runtime::abi::{
    Address, BucketSpans, MonoidArguments, PARTIALS_BATCH, PartialsArguments, SCATTER_REDUCE_THREADS,
};
use crate::runtime::{Kernel, Launch};

/// The fewest columns of a block: few, so that many threads share the rows, but whole sectors.
const LEAST_COLUMNS: u64 = 8;
const BLOCKS_PER_MULTIPROCESSOR: u64 = 8;

/// The scratch for some rows of partials, and the launch that reduces them.
pub(super) struct Partials {
    kernel: Kernel<PartialsArguments>,
    launch: Launch,
    arguments: PartialsArguments,
}

impl Partials {
    /// For a first launch of so many `blocks`. Each bucket makes so many `columns` of the results. Without `spans`, there
    /// is one.
    pub fn new(problem: &mut Problem, blocks: u64, columns: u64, spans: Option<BucketSpans>) -> Result<Self> {
        let Problem { call, monoid, arguments, results, .. } = problem;
        let declaration =
            Declaration { name: "partials", header: "scatter_reduce/partials", max_threads: SCATTER_REDUCE_THREADS };
        let (total, result) = (monoid.scatter_type(), monoid.result_type());
        // Tables are wide enough for vectors.
        let at_once = if spans.is_some() { items_at_once(monoid.total().bytes) } else { 1 };
        let kernel =
            call.fused_kernel(declaration, &[], format_args!("reduce_partials<{total}, {result}, {at_once}>"))?;

        // Only a bucket that is some block's first has partials.
        let buckets = if spans.is_some() { arguments.groups.div_ceil(columns) } else { 1 };
        let rows = if spans.is_some() { 2 * blocks } else { blocks };
        let mut spans = spans.unwrap_or_default();
        if buckets <= blocks {
            spans.first_buckets = 0;
        }

        // One bucket may have nearly all the rows, so blocks stay narrow unless those are few, or the blocks too many.
        let (threads, across, buckets) = (u64::from(SCATTER_REDUCE_THREADS), columns / at_once, buckets.min(blocks));
        let for_few_blocks = buckets * across / (BLOCKS_PER_MULTIPROCESSOR * u64::from(call.device().multiprocessors));
        let width = (threads / blocks.div_ceil(PARTIALS_BATCH.into()))
            .max(for_few_blocks)
            .next_power_of_two()
            .clamp(LEAST_COLUMNS / at_once, threads)
            .min(across);
        let strips = across.div_ceil(width);
        let items = call.scratch((rows * columns) as usize * monoid.total().bytes)?;
        let arguments = PartialsArguments {
            monoid: MonoidArguments { items, ..arguments.monoid },
            spans,
            columns,
            results: results.longest,
            blocks: blocks as u32,
            width: width as u32,
            strips: strips as u32,
        };
        let launch = Launch { pdl: true, ..Launch::new(buckets * strips, SCATTER_REDUCE_THREADS) };
        Ok(Self { kernel, launch, arguments })
    }

    pub fn address(&self) -> Address {
        self.arguments.monoid.items
    }

    /// # Safety
    ///
    /// The first launch must have written any spans.
    pub unsafe fn reduce(self, problem: &Problem) -> Result<()> {
        // SAFETY: the scratch holds the rows, and the kernel keeps to the results.
        unsafe { problem.call.launch(&self.kernel, self.launch, &self.arguments) }
    }
}
