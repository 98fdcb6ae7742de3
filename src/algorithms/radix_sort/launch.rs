//! Sizes a sort's grid and scratch. All else is planned on the device.

use super::arguments::{Operand, checked_value_bytes};
use super::axis::sort_axis;
use super::lsd::{Lsd, plan_lsd};
use super::records::sort_records;
use super::work_list::{allocate_lists, local_sort_size};
use crate::algorithms::common::flat_segments::flatten;
use crate::algorithms::common::sizes::{extent, has_gaps, most_items};
use crate::call::Call;
use crate::runtime::abi::{
    Address, CopyRowsArguments, SHAPE_ROWS, SHAPE_SEGMENTS, SORT_GRAIN, SORT_LOCAL_BYTES, SORT_SCATTER_BYTES,
    SORT_THREADS, SORT_TILE_ITEMS, SORT_TILE_WIDE_ITEMS, Shape, SortArguments, SortBuffers,
};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{Size, SortPolicy};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Order, Result, kernels};

pub(super) fn sort<'a>(
    gpu: &'a Gpu,
    key: Type,
    segmentation: Segmentation<'a>,
    order: &Order,
    keys: Operand<'a>,
    values: Option<(Operand<'a>, usize)>,
) -> Result<()> {
    let (len, mut arguments) = (keys.len(), order.arguments(key)?);
    let mut call = gpu.call()?;
    let (shape, axis) = call.shape_or_axis(segmentation, len)?;
    arguments.shape = shape;
    arguments.keys = keys.buffers(&mut call, "keys", len)?;
    // SAFETY: the shape or the axis fits `len` items, which is what each buffer holds, and any that stands in for one.
    let sort = |call: &mut Call, arguments| unsafe {
        match axis {
            Some(axis) => sort_axis(call, axis, key, arguments),
            None => launch_sort(call, key, arguments),
        }
    };
    if let Some((values, bytes)) = values {
        arguments.values = values.buffers(&mut call, "values", len)?;
        let Ok(value_bytes) = checked_value_bytes(bytes, &[arguments.values.input, arguments.values.output]) else {
            // SAFETY: both buffers hold `len` values.
            return unsafe { sort_records(gpu, &mut call, (len, bytes), arguments, sort) };
        };
        arguments.value_bytes = value_bytes;
    }
    sort(&mut call, arguments)
}

/// Sorts each segment, or each row.
///
/// # Safety
///
/// The inputs and outputs of `arguments` must be buffers that `call` holds, and its shape must fit them.
pub(crate) unsafe fn launch_sort(call: &mut Call, key: Type, mut arguments: SortArguments) -> Result<()> {
    let shape = arguments.shape;
    if shape.count == 0 || shape.longest == 0 {
        return Ok(());
    }
    let local_size = local_sort_size(key);
    if shape.kind == SHAPE_SEGMENTS || shape.longest > local_size {
        // SAFETY: as the caller promised.
        return unsafe { sort_long_segments(call, key, arguments) };
    }
    let (local_sorts, mut launch) = plan_local_sorts(call, key)?;
    let resident = launch.blocks;
    if !has_gaps(&shape) || shape.count <= resident || 4 * shape.longest > local_size {
        // Every row is a local sort, and short rows with no gaps between them can share one.
        let fitting = if has_gaps(&shape) { 1 } else { local_size / shape.longest };
        let rows_per_block = shape.count.div_ceil(resident).min(fitting);
        arguments.rows_per_block = rows_per_block as u32;
        launch.blocks = shape.count.div_ceil(rows_per_block);
    } else {
        // SAFETY: as the caller promised.
        return unsafe { sort_padded_rows(call, key, arguments) };
    }
    // SAFETY: the caller vouches for the buffers, and each local sort lies within a segment or covers whole ones.
    unsafe { call.launch(&local_sorts, launch, &arguments) }
}

/// The kernel, and a launch that fills the card.
fn plan_local_sorts(call: &Call, key: Type) -> Result<(Kernel<SortArguments>, Launch)> {
    let kernel = call.kernel(kernels::sort_local(key))?;
    let launch = Launch { shared: SORT_LOCAL_BYTES, pdl: true, ..Launch::new(0, SORT_THREADS) };
    let blocks = kernel.resident_blocks(launch)?.into();
    Ok((kernel, Launch { blocks, ..launch }))
}

/// Splits the segments that are too long for a block, and then launches the local sorts. The LSD sort may do the work
/// of both.
///
/// # Safety
///
/// As for [`launch_sort`].
unsafe fn sort_long_segments(call: &mut Call, key: Type, mut arguments: SortArguments) -> Result<()> {
    let (local_sorts, local_launch) = plan_local_sorts(call, key)?;
    arguments.shape = flatten(call, arguments.shape)?;
    let (shape, value_bytes) = (arguments.shape, arguments.value_bytes);
    let kernel = call.kernel(kernels::sort_split(key))?;
    // Neighbouring tiles write to the same cache lines, so different blocks should scatter them at the same time. That
    // does not matter if L2 holds the whole output, and then a block takes several in a row.
    let total = most_items(&shape);
    let fits_l2 = total * (key.bytes as u64 + u64::from(value_bytes)) <= u64::from(call.device().l2_bytes) * 2 / 3;
    let default =
        SortPolicy { chunks_per_block: 1, items: SORT_TILE_ITEMS, tiles_per_move: if fits_l2 { 4 } else { 1 } };
    let policy = call.policy(Size::of(&shape, key.bytes), default);

    // The same shared memory holds a tile's keys and then each word of its values. A thread has 4 items, or a multiple
    // of 8.
    let word = (key.bytes as u32).max(value_bytes.min(8));
    let room = (kernel.max_shared() - SORT_SCATTER_BYTES) / (SORT_THREADS * word);
    let items = policy.items.min(room).min(if key.bytes == 8 { SORT_TILE_WIDE_ITEMS } else { SORT_TILE_ITEMS });
    arguments.tile = SORT_THREADS * (items / 8 * 8).max(4);
    let shared = SORT_SCATTER_BYTES + arguments.tile * word;
    let mut launch = Launch { shared, cooperative: true, pdl: true, ..Launch::new(0, SORT_THREADS) };
    // The LSD sort runs as the same grid. Keys of one byte take a single level, and so have none.
    let lsd_sort = (key.bytes > 1).then(|| call.kernel(kernels::sort_lsd(key))).transpose()?;
    launch.blocks = total.div_ceil(SORT_GRAIN).min(SORT_THREADS.into());
    for kernel in lsd_sort.iter().chain([&kernel]) {
        launch.blocks = launch.blocks.min(kernel.resident_blocks(launch)?.into());
    }
    // A group of chunks is counted in 32 bits.
    Error::check_limit("the items of a sort", total, launch.blocks << 28)?;
    arguments.chunks = launch.blocks as u32 * policy.chunks_per_block;
    arguments.scatter_size = arguments.tile * policy.tiles_per_move;

    let extent = extent(&shape);
    arguments.keys.alternate = call.scratch(extent as usize * key.bytes)?;
    arguments.values.alternate = call.scratch(extent as usize * value_bytes as usize)?;
    arguments.lists.barrier = call.state("sort", size_of::<u32>())?;
    let (lsd, counts_bytes) =
        if lsd_sort.is_some() { plan_lsd(call, launch.blocks, &mut arguments)? } else { (Lsd::Never, 0) };
    if lsd == Lsd::Always {
        arguments.lists.targets = call.scratch(counts_bytes as usize)?;
    } else {
        allocate_lists(call, key, (extent, launch.blocks), counts_bytes, &mut arguments)?;
        let blocks = (2 * total).div_ceil(SORT_GRAIN).min(local_launch.blocks);
        // SAFETY: the caller vouches for the buffers, the alternate buffers are as long, and the lists fit any work.
        // Each local sort lies within a segment or covers whole ones.
        unsafe {
            call.launch(&kernel, launch, &arguments)?;
            call.launch(&local_sorts, Launch { blocks, ..local_launch }, &arguments)?;
        }
    }
    let Some(lsd_sort) = lsd_sort.filter(|_| lsd != Lsd::Never) else { return Ok(()) };
    // SAFETY: the same goes for the buffers, and there is room for the tile counts of so many blocks.
    unsafe { call.launch(&lsd_sort, launch, &arguments) }
}

/// Short rows share a block only if nothing lies between them, so this sorts a copy without the gaps.
///
/// # Safety
///
/// As for [`launch_sort`].
unsafe fn sort_padded_rows(call: &mut Call, key: Type, arguments: SortArguments) -> Result<()> {
    let (padded, total) = (flatten(call, arguments.shape)?, most_items(&arguments.shape));
    let kernel = call.kernel(kernels::sort_copy_rows())?;
    let copy = |call: &Call, bytes: u32, from: Address, to: Address, packs: bool| {
        let (item_words, word_bytes) = (bytes.div_ceil(8), bytes.min(8));
        let words = if from == 0 { 0 } else { total * u64::from(item_words) };
        let arguments = CopyRowsArguments { shape: padded, from, to, item_words, word_bytes, packs: packs.into() };
        // SAFETY: one side is the caller's rows, and the other is scratch for all their items.
        unsafe { call.launch(&kernel, Launch::new(words.div_ceil(256), 256), &arguments) }
    };

    let columns = [(arguments.keys, key.bytes as u32), (arguments.values, arguments.value_bytes)];
    let mut packed = [SortBuffers::default(); 2];
    for ((buffers, bytes), packed) in columns.into_iter().zip(&mut packed) {
        packed.output = call.scratch(total as usize * bytes as usize)?;
        packed.input = if buffers.input == 0 { 0 } else { packed.output };
        copy(call, bytes, buffers.input, packed.output, true)?;
    }
    let shape = match padded.kind {
        SHAPE_ROWS => Shape { stride: padded.longest, ..padded },
        _ => Shape { kind: SHAPE_SEGMENTS, longest: total, stride: 0, ragged: Default::default(), ..padded },
    };
    // SAFETY: the scratch holds the rows without their gaps.
    unsafe { launch_sort(call, key, SortArguments { shape, keys: packed[0], values: packed[1], ..arguments })? };
    let mut columns = columns.into_iter().zip(packed);
    columns.try_for_each(|((buffers, bytes), packed)| copy(call, bytes, packed.output, buffers.output, false))
}
