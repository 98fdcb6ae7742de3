//! Plans and launches `device/top_k/bucket_select.cuh`.

use super::rank::batches;
use super::selection::{Selection, Wanted, are_many};
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::call::Call;
use crate::runtime::abi::{
    ALL_REDUCE_BLOCKS, BUCKET_SELECT_ITEMS, BUCKET_SELECT_THREADS, BucketSelectArguments, HELD_PASSES, HELD_WORDS,
    RANKING_MARGIN, RANKS_PER_LAUNCH,
};
use crate::runtime::{Kernel, Launch};
use crate::{Result, kernels};

const ITEMS: u64 = BUCKET_SELECT_ITEMS as u64;
/// A segment of up to this many items gets one block.
pub(super) const UNSPLIT_LENGTH: u64 = ITEMS * BUCKET_SELECT_THREADS as u64;
/// More blocks than this slow each other's exchanges, so larger ones are then quicker.
const FEW_PARTS: u64 = 32;

#[derive(Clone, Copy)]
struct Block {
    threads: u64,
    /// For each thread.
    items: u64,
}

pub(super) struct Plan<'a> {
    selection: Selection<'a>,
    kernel: Kernel<BucketSelectArguments>,
    launch: Launch,
    arguments: BucketSelectArguments,
}

impl<'a> Plan<'a> {
    /// `None` unless each segment fits in a block's registers, or all do in a block for each multiprocessor.
    pub fn new(call: &Call, selection: Selection<'a>) -> Result<Option<Self>> {
        let jobs = selection.shape().count * (selection.ranks().len() as u64).clamp(1, RANKS_PER_LAUNCH.into());
        let Some(block) = Block::choose(&selection, jobs, call.device().multiprocessors.into()) else {
            return Ok(None);
        };
        let (Block { threads, items }, sorts) = (block, selection.wanted == Wanted::BestFirst);
        let (parts, capacity) = (block.parts(&selection), block.capacity(&selection));

        let family = if items == ITEMS { kernels::bucket_select } else { kernels::bucket_select_double };
        let kernel = call.kernel(family(selection.item))?;
        let for_index_order = if sorts { 0 } else { threads * (4 + 2 * items) };
        let shared = (threads * u64::from(HELD_WORDS) + 4) * 4
            + (capacity + u64::from(RANKING_MARGIN)) * u64::from(selection.packed_key_bytes())
            + for_index_order;
        let launch = Launch {
            shared: shared as u32,
            cooperative: parts > 1,
            pdl: true,
            ..Launch::new(jobs * parts, threads as u32)
        };
        let arguments = BucketSelectArguments {
            top_k: selection.arguments,
            parts: parts as u32,
            few: block.few() as u32,
            capacity: capacity as u32,
            sorts: sorts.into(),
            ..Default::default()
        };
        let fits = u64::from(kernel.resident_blocks(launch)?) >= if parts > 1 { launch.blocks } else { 1 };
        Ok(fits.then_some(Self { selection, kernel, launch, arguments }))
    }

    pub fn launch(self, call: &mut Call) -> Result<()> {
        let Self { selection, kernel, launch, mut arguments } = self;
        let BucketSelectArguments { parts, capacity, .. } = arguments;
        if parts > 1 {
            let jobs = launch.blocks as usize / parts as usize;
            let slots_bytes = (capacity + (1 + 2 * HELD_PASSES) * parts) * selection.packed_key_bytes();
            let sums_bytes = (HELD_PASSES * launch.threads) as usize * size_of::<u64>();
            arguments.exits = call.state("top-k's tickets", jobs * size_of::<u32>())?;
            arguments.slots = call.state("top-k's slots", jobs * slots_bytes as usize)?;
            arguments.sums = call.state("top-k's histograms", jobs * sums_bytes)?;
        }
        batches(selection.ranks(), RANKS_PER_LAUNCH).try_for_each(|ranks| {
            let blocks = selection.shape().count * u64::from(ranks.count.max(1) * parts);
            // SAFETY: a selection's arguments are sound. The parts cover each segment, and if they are several, they have
            // their job's memory and are all resident.
            unsafe { call.launch(&kernel, Launch { blocks, ..launch }, &BucketSelectArguments { ranks, ..arguments }) }
        })
    }
}

impl Block {
    /// The smaller a block, the sooner it ends.
    fn choose(selection: &Selection, jobs: u64, multiprocessors: u64) -> Option<Self> {
        let (longest, is_many) = (selection.shape().longest, are_many(jobs, multiprocessors));
        let can_double = selection.has_linear_bins() && selection.wanted != Wanted::BestFirst;
        if longest <= UNSPLIT_LENGTH {
            // More items save instructions, which a full multiprocessor is short of. An empty one has threads to spare
            // for writing the results.
            let doubles =
                can_double && longest > if is_many { ITEMS * u64::from(WARP_SIZE) } else { UNSPLIT_LENGTH / 2 };
            let (items, least) =
                (if doubles { 2 * ITEMS } else { ITEMS }, if is_many { 0 } else { (2 * selection.k()).min(256) });
            let threads = longest.div_ceil(items).max(least).max(WARP_SIZE.into()).next_power_of_two();
            return Some(Self { threads, items });
        }

        let sizes = if can_double { [(256, 1), (256, 2), (512, 2)] } else { [(256, 1), (512, 1), (1024, 1)] };
        let blocks = sizes.map(|(threads, times)| Self { threads, items: times * ITEMS }).into_iter();
        let fitting = blocks.filter(|block| {
            let parts = block.parts(selection);
            jobs * parts <= multiprocessors
                && parts <= (block.threads / 2).min(ALL_REDUCE_BLOCKS.into())
                && block.capacity(selection) <= block.threads * ITEMS
        });
        fitting.min_by_key(|block| block.parts(selection).max(FEW_PARTS))
    }

    fn parts(self, selection: &Selection) -> u64 {
        selection.shape().longest.div_ceil(self.threads * self.items).max(1)
    }

    /// The most items of a bin that are ranked by comparing every pair.
    fn few(self) -> u64 {
        self.threads.clamp(64, 256)
    }

    fn capacity(self, selection: &Selection) -> u64 {
        let sorted = if selection.wanted == Wanted::BestFirst { selection.k() } else { 0 };
        (self.few() + sorted).min(selection.shape().longest)
    }
}
