//! Plans `device/scatter_reduce/partials.cuh`, which reduces tables of partial totals to the results.

use super::problem::Problem;
use crate::Result;
use crate::algorithms::jit::Declaration;
use crate::runtime::abi::{Address, MonoidArguments, PartialsArguments, SCATTER_REDUCE_THREADS};
use crate::runtime::{Kernel, Launch};

/// The fewest columns of a block: few, so that many threads share the rows, but whole sectors.
const LEAST_WIDTH: u64 = 8;
const BLOCKS_PER_MULTIPROCESSOR: u64 = 8;
/// The loads that a thread has in flight.
const BATCH: u64 = 16;

/// The scratch for some rows of partials, and the launch that reduces them.
pub(super) struct Partials {
    kernel: Kernel<PartialsArguments>,
    launch: Launch,
    arguments: PartialsArguments,
}

impl Partials {
    /// Each bucket of rows makes so many `columns` of the results. Without `bucket_starts`, there is one.
    pub fn new(problem: &mut Problem, rows: u64, columns: u64, bucket_starts: Address) -> Result<Self> {
        let Problem { call, monoid, arguments, results, .. } = problem;
        let declaration =
            Declaration { name: "partials", header: "scatter_reduce/partials", max_threads: SCATTER_REDUCE_THREADS };
        let (total, result) = (monoid.scan_type(), monoid.result_type());
        let kernel = call.fused_kernel(declaration, &[], format_args!("reduce_partials<{total}, {result}>"))?;

        // One bucket may have nearly all the rows, so blocks stay narrow unless those are few, or the blocks too many.
        let threads = u64::from(SCATTER_REDUCE_THREADS);
        let for_few_blocks = results.longest / (BLOCKS_PER_MULTIPROCESSOR * u64::from(call.device().multiprocessors));
        let width = (threads / rows.div_ceil(BATCH))
            .max(for_few_blocks)
            .next_power_of_two()
            .clamp(LEAST_WIDTH, threads)
            .min(columns);
        let blocks = results.longest.div_ceil(columns) * columns.div_ceil(width);
        let items = call.scratch((rows * columns) as usize * monoid.total().bytes)?;
        let arguments = PartialsArguments {
            monoid: MonoidArguments { items, ..arguments.monoid },
            bucket_starts,
            columns,
            results: results.longest,
            rows: rows as u32,
            width: width as u32,
        };
        Ok(Self { kernel, launch: Launch { pdl: true, ..Launch::new(blocks, SCATTER_REDUCE_THREADS) }, arguments })
    }

    pub fn address(&self) -> Address {
        self.arguments.monoid.items
    }

    /// # Safety
    ///
    /// Any bucket starts must have been written, and be within the rows.
    pub unsafe fn reduce(self, problem: &Problem) -> Result<()> {
        // SAFETY: the scratch holds the rows, and the kernel keeps to the results.
        unsafe { problem.call.launch(&self.kernel, self.launch, &self.arguments) }
    }
}
