//! Sizes the work lists in which the device plans a sort.

use crate::Result;
use crate::algorithms::common::sizes::most_items;
use crate::call::Call;
use crate::runtime::abi::{
    Bucket, LocalSortJob, SORT_COUNTERS_BYTES, SORT_COUNTS_BYTES, SORT_GRAIN, SORT_GROUP, SORT_LOCAL_ITEMS,
    SORT_LOCAL_WIDE_ITEMS, SORT_THREADS, ScatterJob, SortArguments, SortLists,
};
use crate::types::element::Type;

pub(super) const DIGITS: u64 = 256;
/// The lists should take no more than a twentieth of the data's size. The scatter jobs always get `LISTS_ALLOWANCE`.
const LISTS_SHARE: u64 = 20;
const LISTS_ALLOWANCE: u64 = 256 << 10;

/// The most items that one block sorts in shared memory.
pub(crate) fn local_sort_size(key: Type) -> u64 {
    u64::from(SORT_THREADS * if key.bytes == 8 { SORT_LOCAL_WIDE_ITEMS } else { SORT_LOCAL_ITEMS })
}

/// Makes room for the most work that the items can cause. `extent` is the length of their buffer, gaps included.
/// The scatter targets get at least `least_targets` bytes.
///
/// If the scatter jobs would not fit their share of the room, this makes them longer and so fewer.
pub(super) fn allocate_lists(
    call: &mut Call,
    key: Type,
    (extent, blocks): (u64, u64),
    least_targets: u64,
    arguments: &mut SortArguments,
) -> Result<()> {
    let (total, key_bytes) = (most_items(&arguments.shape), key.bytes as u64);
    let max_buckets = total / local_sort_size(key) + 1;
    // Rounding up at most doubles a long bucket's chunks.
    let max_chunks = 2 * u64::from(arguments.chunks);
    // Two neighbouring local sorts together are longer than the grain, unless a bucket of some level lies between them
    // or ends there. The grain is less than a full local sort only while there are fewer than two for each block. Each
    // byte of the key but the last can make a level that has local sorts, and so can a split by sampled keys. Items
    // that are only copied add one job for each `local_sort_size` of them.
    let levels = key_bytes - u64::from(key_bytes < 4);
    let max_local_sorts = 2 * max_buckets.max(2 * blocks) + (2 * levels + 2) * max_buckets;
    let [chunks_bytes, buckets_bytes, counts_bytes, local_sorts_bytes] = [
        2 * max_chunks * size_of::<Bucket>() as u64,
        2 * max_buckets * size_of::<Bucket>() as u64,
        max_chunks * SORT_COUNTS_BYTES,
        max_local_sorts * size_of::<LocalSortJob>() as u64,
    ];

    // A scatter job has a row of targets, one for each digit. Only a chunk of several jobs lists them, and then it has
    // at most twice as many as its items would fill.
    let wide_targets = extent > u32::MAX.into();
    let row = DIGITS * if wide_targets { 8 } else { 4 };
    let share = total * (key_bytes + u64::from(arguments.value_bytes)) / LISTS_SHARE;
    let room = share.saturating_sub(buckets_bytes + local_sorts_bytes).max(LISTS_ALLOWANCE)
        / (row + size_of::<ScatterJob>() as u64);
    let least_scatter = (2 * total).div_ceil(room).next_multiple_of(arguments.tile.into());
    arguments.scatter_size = arguments.scatter_size.max(least_scatter as u32);
    let max_scatters = 2 * (total + max_chunks * SORT_GRAIN) / u64::from(arguments.scatter_size);

    let group_counts = call.state("sort groups", (2 * max_chunks.div_ceil(SORT_GROUP.into()) * DIGITS * 4) as usize)?;
    let mut scratch = |bytes: u64| call.scratch(bytes as usize);
    arguments.lists = SortLists {
        long_chunks: scratch(chunks_bytes)?,
        short_buckets: scratch(buckets_bytes)?,
        counts: scratch(counts_bytes)?,
        local_sorts: scratch(local_sorts_bytes)?,
        scatters: scratch(max_scatters * size_of::<ScatterJob>() as u64)?,
        targets: scratch(least_targets.max((blocks + max_scatters) * row))?,
        counters: scratch(SORT_COUNTERS_BYTES)?,
        splitters: scratch(DIGITS * 8)?,
        group_counts,
        max_chunks,
        max_buckets,
        max_local_sorts,
        wide_targets: wide_targets.into(),
        ..arguments.lists
    };
    Ok(())
}
