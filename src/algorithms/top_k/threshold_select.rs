//! Plans and launches `device/top_k/threshold_select.cuh`.

use super::part_list::PartList;
use super::selection::{Selection, Wanted};
use super::short_rows;
use crate::algorithms::common::sizes::{VECTOR_BYTES, items_at_once};
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{BINS_PER_THREAD, BUCKET_SORT_ITEMS, ThresholdSelectArguments};
use crate::tuning::{Size, TopKPolicy};
use crate::{Result, kernels};

/// The most that the smallest block can sort.
const MAX_K: u64 = 512;
/// A row of up to this many vectors is quicker with one block than with the exchange between several.
const UNSPLIT_VECTORS: u64 = 4096;
const LEAST_PART_VECTORS: u64 = 1024;
/// The fewest candidates, or group maxima, that a block has room for.
const LEAST_CAPACITY: u32 = 2112;

/// Past this, one block's second read of k groups, and its sort, cost more than grid select's second read of everything.
/// On segments from offsets, that also takes a launch more.
pub(super) fn most_k(selection: &Selection) -> u64 {
    let Size { rows, length, .. } = selection.size();
    if rows * length > 1 << 21 || selection.has_offsets() { MAX_K } else { MAX_K / 4 }
}

/// How the segments are shared out among blocks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Split {
    /// Into parts, whose blocks find the segment's results together.
    Parts,
    /// The same, but the short ones among segments from offsets go to the kernel for short rows.
    PartsUnlessShort,
    /// Into so many windows, each of which gives k results. Not for segments from offsets.
    Windows(u64),
}

/// The windows to cut each segment into, if a second selection among their results is quicker than one block's finish.
/// That block reads about √(k × the segment's vectors) maxima, and as many vectors.
pub(super) fn windows(selection: &Selection, multiprocessors: u64) -> Option<u64> {
    let size = selection.size();
    let (vectors, windows) = (size.length * size.width as u64 / VECTOR_BYTES, multiprocessors / size.rows);
    let is_giant = vectors >= 1 << 19 && selection.k() * vectors >= 1 << 26;
    // The windows' results come best first, so a second selection could not put them in index order.
    (is_giant && windows >= 4 && !selection.has_offsets() && selection.wanted != Wanted::IndexOrder).then_some(windows)
}

pub(super) fn launch(call: &mut Call, selection: Selection, split: Split) -> Result<()> {
    let kernel = call.kernel(kernels::threshold_select(selection.item))?;
    let (shape, size, k) = (*selection.shape(), selection.size(), selection.k());
    let (key_bytes, vector_items) = (selection.packed_key_bytes(), items_at_once(size.width));
    let TopKPolicy { mut threads, parts } =
        call.policy(size, default_policy(size, call.device().multiprocessors.into()));

    // The layout of candidates.cuh, and then k positions.
    let capacity = |threads: u32| (4 * threads).max(LEAST_CAPACITY);
    let shared = |threads| {
        threads * (BINS_PER_THREAD * 4 + BUCKET_SORT_ITEMS * key_bytes) + capacity(threads) * key_bytes + 4 * k as u32
    };
    while shared(threads) > kernel.max_shared() {
        threads /= 2;
    }
    let mut launch = Launch { shared: shared(threads), pdl: true, ..Launch::new(0, threads) };
    let mut arguments = ThresholdSelectArguments {
        top_k: selection.arguments,
        capacity: capacity(threads),
        parts: 1,
        ..Default::default()
    };

    // Cut the segments into parts, on the device if only it knows how long they are.
    let (mut list, mut short) = (None, None);
    let (part_length, split_blocks);
    if let Split::Windows(windows) = split {
        (arguments.parts, arguments.has_windows) = (windows as u32, 1);
        (part_length, launch.blocks, split_blocks) = (shape.longest.div_ceil(windows), shape.count * windows, 0);
    } else if selection.has_offsets() {
        let leaves_short = split == Split::PartsUnlessShort;
        let fair_share = shape.longest / u64::from(kernel.resident_blocks(launch)?);
        part_length = fair_share.max(UNSPLIT_VECTORS * vector_items);
        let shortest = if leaves_short { short_rows::LONGEST_AMONG_SEGMENTS + 1 } else { 0 };
        short = leaves_short.then(|| short_rows::Plan::new(call, selection, shortest - 1)).transpose()?;
        let list = list.insert(PartList::new(call, shape, shortest, part_length)?);
        (arguments.list, launch.blocks, split_blocks) = (list.all().address, list.all().count, list.split().count);
    } else {
        part_length = shape.longest.div_ceil(parts.into()).max(LEAST_PART_VECTORS * vector_items);
        arguments.parts = shape.longest.div_ceil(part_length).max(1) as u32;
        launch.blocks = shape.count * u64::from(arguments.parts);
        split_blocks = if arguments.parts > 1 { launch.blocks } else { 0 };
    }
    arguments.part_length = part_length as u32;

    // A segment wants about √(k × its vectors) groups, which is the most for each block if it has two.
    if split_blocks > 0 {
        let block_slots = (2 * k * part_length / vector_items).isqrt() + 64;
        arguments.block_slots = block_slots as u32;
        arguments.tickets = call.state("top-k's tickets", split_blocks as usize * size_of::<u32>())?;
        arguments.slots = call.state("top-k's slots", (split_blocks * block_slots * u64::from(key_bytes)) as usize)?;
    }

    list.map_or(Ok(()), |list| list.fill(call))?;
    // SAFETY: a selection's arguments are sound, and each block of a segment that is cut has its ticket and its slots.
    unsafe { call.launch(&kernel, launch, &arguments)? };
    short.map_or(Ok(()), |short| short.launch(call))
}

/// Few rows get a block on each multiprocessor. Many rows get small blocks, whose fixed work overlaps.
fn default_policy(size: Size, multiprocessors: u64) -> TopKPolicy {
    let vectors = size.length * size.width as u64 / VECTOR_BYTES;
    if size.rows > multiprocessors || vectors <= UNSPLIT_VECTORS {
        let threads = (1024 * multiprocessors / size.rows).next_power_of_two().clamp(128, 512);
        return TopKPolicy { threads: threads as u32, parts: 1 };
    }
    let parts = multiprocessors / size.rows;
    TopKPolicy { threads: if vectors >= 16_384 * parts { 1024 } else { 512 }, parts: parts as u32 }
}
