//! Sizes a sort's grid and scratch. All else is planned on the device.

use super::fold::most_items;
use crate::Result;
use crate::call::Call;
use crate::element::Type;
use crate::runtime::abi::*;
use crate::runtime::modules::{COPY_ROWS, SORT_U8, SORT_U16, SORT_U32, SORT_U64};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{Size, SortPolicy};

/// A row of the chunks' counts: one `u32` for each digit.
const COUNTS_BYTES: usize = 1024;

/// One of the sort's kernels, or the merge's, for keys of this width.
pub(super) fn kernel(call: &Call, algorithm: &str, key: Type) -> Result<Kernel> {
    let module = [&SORT_U8, &SORT_U16, &SORT_U32, &SORT_U64][key.bytes.ilog2() as usize];
    call.kernel(module, format_args!("{algorithm}_{}", key.unsigned()))
}

/// # Safety
///
/// The inputs and outputs of `arguments` must be buffers that `call` holds, and its shape must fit them.
pub(super) unsafe fn run(call: &mut Call, key: Type, mut arguments: SortArguments) -> Result<()> {
    let shape = arguments.shape;
    if shape.count == 0 || shape.longest == 0 {
        return Ok(());
    }
    let leaves = kernel(call, "sort_leaves", key)?;
    let mut launch = Launch { shared: SORT_SHARED_BYTES, early: true, ..Launch::new(0, SORT_THREADS) };
    let resident = u64::from(leaves.resident_blocks(launch)?);
    let tile = u64::from(SORT_THREADS * if key.bytes == 8 { SORT_WIDE_ITEMS } else { SORT_ITEMS });
    let total = most_items(&shape);
    // More chunks even out the counting of uneven buckets, but each takes time to plan.
    let default = SortPolicy { chunks_per_block: 1 };
    let policy = call.policy(Size::of(&shape, key.bytes), default);

    if shape.kind == SHAPE_SEGMENTS || shape.longest > tile {
        let split = kernel(call, "sort_split", key)?;
        let blocks = total.div_ceil(SORT_MIN_TILE).min(split.resident_blocks(launch)?.into());
        let items = if shape.kind == SHAPE_ROWS { (shape.count - 1) * shape.stride + shape.longest } else { total };
        arguments.keys.spare = call.scratch(items as usize * key.bytes)?;
        arguments.values.spare = call.scratch(items as usize * arguments.value_bytes as usize)?;
        arguments.lists = lists(call, key, [total, items, tile], blocks, policy)?;
        arguments.state = call.state("sort", SORT_STATE_BYTES as usize)?;
        // SAFETY: the caller vouches for the buffers, the spare copies are as long, and `lists` bounds the rest.
        unsafe { call.launch(&split, Launch { blocks, cooperative: true, early: false, ..launch }, &arguments)? };
        launch.blocks = (2 * total).div_ceil(SORT_MIN_TILE).min(resident);
    } else if shape.stride == shape.longest || shape.count <= resident || 4 * shape.longest > tile {
        let fitting = if shape.stride == shape.longest { tile / shape.longest } else { 1 };
        let rows_in_leaf = shape.count.div_ceil(resident).min(fitting);
        arguments.rows_in_leaf = rows_in_leaf as u32;
        launch.blocks = shape.count.div_ceil(rows_in_leaf);
    } else {
        // SAFETY: as the caller promised.
        return unsafe { run_packed(call, key, arguments) };
    }
    // SAFETY: the caller vouches for the buffers, and each leaf lies within a segment or covers whole ones.
    unsafe { call.launch(&leaves, launch, &arguments) }
}

/// Room for the most work that `total` items can make, in a buffer of `extent`, if a block holds `tile`.
fn lists(
    call: &mut Call,
    key: Type,
    [total, extent, tile]: [u64; 3],
    blocks: u64,
    policy: SortPolicy,
) -> Result<SortLists> {
    // A group of chunks is counted in 32 bits.
    let jobs = (blocks * u64::from(policy.chunks_per_block)).max(total.div_ceil((1 << 31) / SORT_GROUP));
    let max_buckets = total / tile + 1;
    // Tiles shrink only while there is a block for each, and each bucket may end in a short one.
    let full_tiles = blocks.max(total.div_ceil(tile));
    let max_tiles = (full_tiles + max_buckets) as usize;
    // Rounding up at most doubles a long bucket's chunks.
    let max_chunks = 2 * jobs;
    // Two leaves side by side are longer than a tile, unless a bucket of some level stands between them or ends there.
    let max_leaves = 2 * full_tiles + 2 * (key.bytes as u64 + 2) * max_buckets;
    let wide_targets = extent > u32::MAX.into();
    Ok(SortLists {
        long_buckets: call.scratch(2 * max_chunks as usize * size_of::<Bucket>())?,
        short_buckets: call.scratch(2 * max_buckets as usize * size_of::<Bucket>())?,
        group_counts: call.scratch(2 * max_chunks.div_ceil(SORT_GROUP) as usize * COUNTS_BYTES)?,
        chunk_counts: call.scratch(max_chunks as usize * COUNTS_BYTES)?,
        tiles: call.scratch(max_tiles * size_of::<TileJob>())?,
        tile_targets: call.scratch(max_tiles * (COUNTS_BYTES << u32::from(wide_targets)))?,
        leaves: call.scratch(max_leaves as usize * size_of::<Leaf>())?,
        leaf_count: call.scratch(size_of::<JobCount>())?,
        max_chunks,
        max_buckets,
        max_leaves,
        jobs,
        wide_targets: wide_targets.into(),
    })
}

/// Short rows share a block only if nothing lies between them, so this sorts a copy without the gaps.
///
/// # Safety
///
/// As for [`run`].
unsafe fn run_packed(call: &mut Call, key: Type, arguments: SortArguments) -> Result<()> {
    let Shape { count, longest, stride, .. } = arguments.shape;
    let kernel = call.kernel(&COPY_ROWS, format_args!("sort_copy_rows"))?;
    let copy = |call: &Call, bytes: u32, (from, from_stride): (Address, u64), (to, to_stride): (Address, u64)| {
        let words = u64::from(bytes.div_ceil(8));
        let arguments = CopyRowsArguments {
            from,
            to,
            from_stride: from_stride * words,
            to_stride: to_stride * words,
            words: if from == 0 { 0 } else { count * longest * words },
            columns: (longest * words) as u32,
            word_bytes: bytes.min(8),
        };
        // SAFETY: one side is the caller's rows, and the other is scratch for all their items.
        unsafe { call.launch(&kernel, Launch::new(arguments.words.div_ceil(256), 256), &arguments) }
    };

    let columns = [(arguments.keys, key.bytes as u32), (arguments.values, arguments.value_bytes)];
    let mut packed = [SortBuffers::default(); 2];
    for ((buffers, bytes), packed) in columns.into_iter().zip(&mut packed) {
        packed.output = call.scratch((count * longest) as usize * bytes as usize)?;
        packed.input = if buffers.input == 0 { 0 } else { packed.output };
        copy(call, bytes, (buffers.input, stride), (packed.output, longest))?;
    }
    let shape = Shape { stride: longest, ..arguments.shape };
    // SAFETY: the scratch holds the rows without their gaps.
    unsafe { run(call, key, SortArguments { shape, keys: packed[0], values: packed[1], ..arguments })? };
    let mut columns = columns.into_iter().zip(packed);
    columns.try_for_each(|((buffers, bytes), packed)| {
        copy(call, bytes, (packed.output, longest), (buffers.output, stride))
    })
}
