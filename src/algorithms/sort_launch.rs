//! Sizes a sort's grid and scratch. All else is planned on the device.

use super::fold::most_items;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::*;
use crate::tuning::{Size, SortPolicy};
use crate::types::element::Type;
use crate::{Error, Result, kernels};

const DIGITS: u64 = 256;
/// The lists may take this part of the spare copy's size, and a little more whatever that is.
const LISTS_SHARE: u64 = 20;
const LISTS_ALLOWANCE: u64 = 256 << 10;

/// # Safety
///
/// The inputs and outputs of `arguments` must be buffers that `call` holds, and its shape must fit them.
pub(super) unsafe fn run(call: &mut Call, key: Type, mut arguments: SortArguments) -> Result<()> {
    let shape = arguments.shape;
    if shape.count == 0 || shape.longest == 0 {
        return Ok(());
    }
    let leaves = call.kernel(kernels::sort_local(key))?;
    let mut launch = Launch { shared: SORT_LOCAL_BYTES, pdl: true, ..Launch::new(0, SORT_THREADS) };
    let resident = u64::from(leaves.resident_blocks(launch)?);
    let leaf = leaf_size(key);

    if shape.kind == SHAPE_SEGMENTS || shape.longest > leaf {
        // SAFETY: as the caller promised.
        unsafe { split(call, key, &mut arguments)? };
        launch.blocks = (2 * most_items(&shape)).div_ceil(SORT_GRAIN).min(resident);
    } else if shape.stride == shape.longest || shape.count <= resident || 4 * shape.longest > leaf {
        let fitting = if shape.stride == shape.longest { leaf / shape.longest } else { 1 };
        let rows_per_block = shape.count.div_ceil(resident).min(fitting);
        arguments.rows_per_block = rows_per_block as u32;
        launch.blocks = shape.count.div_ceil(rows_per_block);
    } else {
        // SAFETY: as the caller promised.
        return unsafe { run_packed(call, key, arguments) };
    }
    // SAFETY: the caller vouches for the buffers, and each leaf lies within a segment or covers whole ones.
    unsafe { call.launch(&leaves, launch, &arguments) }
}

fn leaf_size(key: Type) -> u64 {
    u64::from(SORT_THREADS * if key.bytes == 8 { SORT_LOCAL_WIDE_ITEMS } else { SORT_LOCAL_ITEMS })
}

/// Launches the kernel that cuts the input into leaves, and leaves its scratch in `arguments`.
///
/// # Safety
///
/// As for [`run`].
unsafe fn split(call: &mut Call, key: Type, arguments: &mut SortArguments) -> Result<()> {
    let (shape, value_bytes) = (arguments.shape, arguments.value_bytes);
    let kernel = call.kernel(kernels::sort_split(key))?;
    // Blocks need not take turns at neighbouring tiles while L2 holds all that they write.
    let total = most_items(&shape);
    let fits_l2 = total * (key.bytes as u64 + u64::from(value_bytes)) <= u64::from(call.device().l2_bytes) * 2 / 3;
    let default =
        SortPolicy { chunks_per_block: 1, items: SORT_TILE_ITEMS, tiles_per_move: if fits_l2 { 4 } else { 1 } };
    let policy = call.policy(Size::of(&shape, key.bytes), default);

    // A tile holds keys and the values' words in turn. Threads have 4 items of it, or a multiple of 8.
    let word = (key.bytes as u32).max(value_bytes.min(8));
    let room = (kernel.max_shared() - SORT_SCATTER_BYTES) / (SORT_THREADS * word);
    let items = policy.items.min(room).min(if key.bytes == 8 { SORT_TILE_WIDE_ITEMS } else { SORT_TILE_ITEMS });
    arguments.tile = SORT_THREADS * (items / 8 * 8).max(4);
    let shared = SORT_SCATTER_BYTES + arguments.tile * word;
    let mut launch = Launch { shared, cooperative: true, ..Launch::new(0, SORT_THREADS) };
    launch.blocks = total.div_ceil(SORT_GRAIN).min(kernel.resident_blocks(launch)?.min(SORT_THREADS).into());
    // A group of chunks is counted in 32 bits.
    Error::check_limit("the items of a sort", total, launch.blocks << 28)?;
    arguments.chunks = launch.blocks as u32 * policy.chunks_per_block;
    arguments.scatter_size = arguments.tile * policy.tiles_per_move;

    let extent = if shape.kind == SHAPE_ROWS { (shape.count - 1) * shape.stride + shape.longest } else { total };
    arguments.keys.alternate = call.scratch(extent as usize * key.bytes)?;
    arguments.values.alternate = call.scratch(extent as usize * value_bytes as usize)?;
    make_lists(call, key, extent, launch.blocks, arguments)?;
    // SAFETY: the caller vouches for the buffers, the spare copies are as long, and the lists fit any work.
    unsafe { call.launch(&kernel, launch, arguments) }
}

/// Room for the most work that the items can make, in a buffer of `extent`. Lengthens the moves if that saves room.
fn make_lists(call: &mut Call, key: Type, extent: u64, blocks: u64, arguments: &mut SortArguments) -> Result<()> {
    let (total, key_bytes) = (most_items(&arguments.shape), key.bytes as u64);
    let max_buckets = total / leaf_size(key) + 1;
    // Rounding up at most doubles a long bucket's chunks.
    let max_chunks = 2 * u64::from(arguments.chunks);
    // Two leaves side by side are longer than the grain, unless a bucket of some level stands between them or ends
    // there. The grain is less than a full leaf only while there are fewer than two for each block. Each byte of the
    // key but the last makes a level with leaves, and so does a sample. What is only copied makes one more for
    // each leaf's size.
    let levels = key_bytes - u64::from(key_bytes < 4);
    let max_local_sorts = 2 * max_buckets.max(2 * blocks) + (2 * levels + 2) * max_buckets;
    let sizes = [
        2 * max_chunks * size_of::<Bucket>() as u64,
        2 * max_buckets * size_of::<Bucket>() as u64,
        max_chunks * SORT_COUNTS_BYTES,
        max_local_sorts * size_of::<LocalSortJob>() as u64,
    ];

    // Only a chunk of several moves lists them, and then it has at most twice as many as its items would fill.
    let wide_targets = extent > u32::MAX.into();
    let row = DIGITS * if wide_targets { 8 } else { 4 };
    let share = total * (key_bytes + u64::from(arguments.value_bytes)) / LISTS_SHARE;
    let room = share.saturating_sub(sizes[1] + sizes[3]).max(LISTS_ALLOWANCE) / (row + size_of::<ScatterJob>() as u64);
    let least_move = (2 * total).div_ceil(room).next_multiple_of(arguments.tile.into());
    arguments.scatter_size = arguments.scatter_size.max(least_move as u32);
    let max_moves = 2 * (total + max_chunks * SORT_GRAIN) / u64::from(arguments.scatter_size);

    let barrier = call.state("sort", size_of::<u32>())?;
    let group_counts = call.state("sort groups", (2 * max_chunks.div_ceil(SORT_GROUP.into()) * DIGITS * 4) as usize)?;
    let mut scratch = |bytes: u64| call.scratch(bytes as usize);
    arguments.lists = SortLists {
        long_chunks: scratch(sizes[0])?,
        short_buckets: scratch(sizes[1])?,
        counts: scratch(sizes[2])?,
        local_sorts: scratch(sizes[3])?,
        scatters: scratch(max_moves * size_of::<ScatterJob>() as u64)?,
        targets: scratch((blocks + max_moves) * row)?,
        counters: scratch(SORT_COUNTERS_BYTES)?,
        splitters: scratch(DIGITS * 8)?,
        barrier,
        group_counts,
        max_chunks,
        max_buckets,
        max_local_sorts,
        wide_targets: wide_targets.into(),
    };
    Ok(())
}

/// Short rows share a block only if nothing lies between them, so this sorts a copy without the gaps.
///
/// # Safety
///
/// As for [`run`].
unsafe fn run_packed(call: &mut Call, key: Type, arguments: SortArguments) -> Result<()> {
    let Shape { count, longest, stride, .. } = arguments.shape;
    let kernel = call.kernel(kernels::sort_copy_rows())?;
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
