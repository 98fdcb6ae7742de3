//! Plans and launches `device/top_k/grid_select.cuh`.

use super::part_list::PartList;
use super::rank::batches;
use super::selection::{Selection, Wanted};
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    BINS_PER_THREAD, BUCKET_SORT_ITEMS, GRID_SELECT_CANDIDATES, GRID_SELECT_THREADS, GridSelectArguments,
    KTH_SEARCH_PASSES, MAX_RANKED_ROW, OCTET, RANKS_PER_LAUNCH,
};
use crate::{Result, kernels};

/// The most results that the kernel itself can put in order, on any card.
pub(super) const MOST_SORTED: u64 = (GRID_SELECT_CANDIDATES * GRID_SELECT_THREADS) as u64;
/// A segment of up to this many items is quicker with one block than with the exchanges between several.
const UNSPLIT_LENGTH: u64 = 16_384;
const LEAST_PART_LENGTH: u64 = 4096;
/// Blocks that share a segment need 1,024 bins, so as to end within `KTH_SEARCH_PASSES`.
const LEAST_SHARING_THREADS: u32 = 1024 / BINS_PER_THREAD;
/// The shared memory that a thread may have, so that 1,024 of them fit a multiprocessor of sm_90.
const SHARED_PER_THREAD: u32 = 220;
/// The size of an `OctetBins`.
const OCTET_BINS_BYTES: u32 = 16;

/// Whether the kernel itself can put the results in order.
pub(super) fn can_sort(call: &Call, selection: &Selection) -> Result<bool> {
    let max_shared = call.kernel(kernels::grid_select(selection.item))?.max_shared();
    Ok(sorting_threads(selection) <= most_threads(selection, max_shared).into())
}

/// The results come in index order, unless they are wanted best first, for which [`can_sort`] must hold. A segment that
/// is longer than `MAX_RANKED_ROW` gives k results for each window of that length.
pub(super) fn launch(call: &mut Call, selection: Selection) -> Result<()> {
    let kernel = call.kernel(kernels::grid_select(selection.item))?;
    let (shape, ranks) = (*selection.shape(), selection.ranks());
    let (longest, windows) = (shape.longest.min(MAX_RANKED_ROW), shape.longest.div_ceil(MAX_RANKED_ROW).max(1));
    let is_listed = selection.has_offsets() && windows == 1;
    let ranks_at_once = if is_listed { 1 } else { RANKS_PER_LAUNCH.min(ranks.len() as u32).max(1) };
    let jobs = shape.count * windows * u64::from(ranks_at_once);

    // Cut the jobs into as many parts as the card holds blocks with all the shared memory that they could use.
    let multiprocessors = call.device().multiprocessors.into();
    let threads = choose_threads(&selection, jobs, multiprocessors, kernel.max_shared());
    let budget = (SHARED_PER_THREAD * threads).max(candidates_bytes(&selection, threads) + 8 * threads);
    let budget = budget.min(kernel.max_shared());
    let resident = u64::from(kernel.resident_blocks(Launch { shared: budget, ..Launch::new(0, threads) })?);
    let part_length = if is_listed {
        (2 * longest).div_ceil(resident.min(threads.into())).clamp(UNSPLIT_LENGTH, MAX_RANKED_ROW)
    } else if longest > UNSPLIT_LENGTH && threads >= LEAST_SHARING_THREADS {
        // Blocks on one multiprocessor slow each other's exchanges, so more of them pay only with long parts.
        let uncrowded = multiprocessors * u64::from(GRID_SELECT_THREADS / threads) / jobs;
        let parts = uncrowded.max(longest / UNSPLIT_LENGTH).min(resident / jobs).clamp(1, threads.into());
        longest.div_ceil(parts).max(LEAST_PART_LENGTH)
    } else {
        longest.max(1)
    };
    let list = is_listed.then(|| PartList::new(call, shape, 0, part_length)).transpose()?;
    let parts = if is_listed { 2 } else { longest.div_ceil(part_length).max(1) };

    let mut arguments = GridSelectArguments {
        top_k: selection.arguments,
        parts: parts as u32,
        part_length: part_length as u32,
        sorts: (selection.wanted == Wanted::BestFirst).into(),
        ..Default::default()
    };
    let shared = lay_out_shared(&selection, threads, budget, &mut arguments);
    let sharing_blocks = list.as_ref().map_or(if parts > 1 { jobs * parts } else { 0 }, |list| list.split().count);
    if sharing_blocks > 0 {
        let (rooms, threads) = (sharing_blocks.div_ceil(parts) as usize, threads as usize);
        let slots_bytes = 2 * (GRID_SELECT_CANDIDATES * selection.packed_key_bytes()) as usize * threads;
        let sums_bytes = (KTH_SEARCH_PASSES * BINS_PER_THREAD) as usize * threads * size_of::<u64>();
        arguments.exits = call.state("top-k's tickets", rooms * size_of::<u32>())?;
        arguments.slots = call.state("top-k's slots", rooms * slots_bytes)?;
        arguments.sums = call.state("top-k's histograms", rooms * sums_bytes)?;
        arguments.flagged = call.state("top-k's counts", sharing_blocks as usize * size_of::<u64>())?;
    }

    let start = |call: &Call, blocks, cooperative, arguments| {
        let launch = Launch { shared, cooperative, pdl: true, ..Launch::new(blocks, threads) };
        // SAFETY: a selection's arguments are sound. Jobs of several parts have a room each, and are all resident.
        unsafe { call.launch(&kernel, launch, &arguments) }
    };
    for ranks in batches(ranks, ranks_at_once) {
        let arguments = GridSelectArguments { ranks, jobs_each: ranks.count.max(windows as u32), ..arguments };
        let Some(list) = &list else {
            start(call, shape.count * u64::from(arguments.jobs_each) * parts, parts > 1, arguments)?;
            continue;
        };
        list.fill(call)?;
        for (entries, cooperative) in [(list.split(), true), (list.whole(), false)] {
            start(call, entries.count, cooperative, GridSelectArguments { list: entries.address, ..arguments })?;
        }
    }
    Ok(())
}

/// Few jobs get large blocks, unless they are cut into short parts. Many get blocks that suit their length, so that more of them overlap their fixed work.
fn choose_threads(selection: &Selection, jobs: u64, multiprocessors: u64, max_shared: u32) -> u32 {
    let least = if selection.has_offsets() { LEAST_SHARING_THREADS } else { 128 };
    let length = selection.size().length;
    let has_short_parts = length > UNSPLIT_LENGTH && jobs * length <= LEAST_PART_LENGTH * multiprocessors;
    let suitable =
        if has_short_parts { LEAST_SHARING_THREADS.into() } else { (length / 64).max(1024 * multiprocessors / jobs) };
    let threads = suitable.max(sorting_threads(selection)).next_power_of_two();
    threads.clamp(least.into(), most_threads(selection, max_shared).into()) as u32
}

/// The threads that it takes to sort the results, if that is wanted.
fn sorting_threads(selection: &Selection) -> u64 {
    let results = if selection.wanted == Wanted::BestFirst { selection.k().min(selection.shape().longest) } else { 0 };
    results.div_ceil(GRID_SELECT_CANDIDATES.into())
}

fn most_threads(selection: &Selection, max_shared: u32) -> u32 {
    let fits = candidates_bytes(selection, GRID_SELECT_THREADS) + 8 * GRID_SELECT_THREADS <= max_shared;
    if fits { GRID_SELECT_THREADS } else { LEAST_SHARING_THREADS }
}

/// The layout of candidates.cuh.
fn candidates_bytes(selection: &Selection, threads: u32) -> u32 {
    threads * (BINS_PER_THREAD * 4 + (BUCKET_SORT_ITEMS + GRID_SELECT_CANDIDATES) * selection.packed_key_bytes())
}

/// Divides up to `budget` bytes between a part's bitmap and its bins, and returns how many it takes.
fn lay_out_shared(selection: &Selection, threads: u32, budget: u32, arguments: &mut GridSelectArguments) -> u32 {
    const BITMAP_MARGIN: u32 = 16;
    let (octets, candidates) = (arguments.part_length / OCTET + 2, candidates_bytes(selection, threads));
    arguments.bitmap_octets = octets.min(budget - candidates - BITMAP_MARGIN).min(budget / 4);
    let bitmap = arguments.bitmap_octets + BITMAP_MARGIN;

    let before_bins = threads * (BINS_PER_THREAD + GRID_SELECT_CANDIDATES) * 4;
    if selection.has_linear_bins() {
        arguments.kept_octets = octets.min((budget - bitmap - before_bins) / OCTET_BINS_BYTES);
    }
    let bitmap_start = candidates.max(before_bins + arguments.kept_octets * OCTET_BINS_BYTES);
    arguments.bitmap_start = bitmap_start / 4;
    bitmap_start + bitmap
}
