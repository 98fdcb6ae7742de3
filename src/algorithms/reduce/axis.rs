//! Plans and launches `device/reduce/axis.cuh`, the reduction along a middle axis.

use crate::algorithms::common::axis::{BoxSize, Neighbours, divisor, even_piece};
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::sizes::{VECTOR_BYTES, WARP_SIZE};
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    AXIS_QUAD_LOADS, AXIS_REDUCE_LOADS, AXIS_REDUCE_THREADS, AXIS_SHORT_ROWS, AXIS_SHORT_THREADS, AxisArguments,
    MonoidArguments,
};
use crate::types::shape::Axis;
use crate::{Result, kernels};

/// The most rows in a box, which the kernel counts in 32 bits.
const MAX_BOX_ROWS: u64 = 1 << 30;
/// Rows of up to this many columns are never cut, so that a box's items lie in long runs of memory.
const COALESCED_COLUMNS: u64 = 128;
/// Short lines take long to combine, so they make do with whole sectors of four-byte items.
const SECTOR_ITEMS: u64 = 8;
/// With so many batches of rows, a share spends most of its time on them and not on being combined.
const SHARE_BATCHES: u64 = 4;
/// So many blocks keep a multiprocessor busy, and more would only leave more parts to combine.
const FULL_BLOCKS: u64 = 2;

/// How a kernel reads its lines.
struct Reading {
    /// A thread's loads in flight.
    loads: u32,
    threads: u32,
    /// The neighbours in one item.
    numbers: u64,
    /// Whether that item is as wide as a load can be.
    is_vector: bool,
}

/// # Safety
///
/// The axis must fit the items, and the outputs must hold one for each of its lines.
pub(super) unsafe fn reduce_axis(call: &mut Call, axis: Axis, monoid: Monoid, buffers: MonoidArguments) -> Result<()> {
    if axis.outer == 0 || axis.inner == 0 {
        return Ok(());
    }
    let total_bytes = monoid.reduce_widths().total;
    let (entry, buffers, (launch, arguments)) = match Neighbours::of(4, axis, monoid, buffers) {
        Some(Neighbours { axis, buffers, are_aligned }) => {
            let family = if are_aligned { kernels::reduce_axis_quads } else { kernels::reduce_axis_unaligned };
            let is_vector = 4 * monoid.item.bytes as u64 == VECTOR_BYTES;
            let quads = Reading { loads: AXIS_QUAD_LOADS, threads: AXIS_SHORT_THREADS, numbers: 4, is_vector };
            (family(monoid.item), buffers, plan(call, axis, 4 * total_bytes, quads)?)
        }
        None => (monoid.reduce_axis_kernel(), buffers, plan_axis(call, axis, total_bytes)?),
    };
    let kernel = call.kernel(entry)?;
    // SAFETY: the caller vouches for the buffers, a box's shares fit a block, and each part has room for its totals.
    unsafe { call.launch(&kernel, launch, &AxisArguments { monoid: buffers, ..arguments }) }
}

/// The loads that a thread has in flight, and a block's most threads. Large totals get fewer, so that they fit its
/// shared memory and its threads' registers.
pub(crate) fn loads_and_threads(total_bytes: usize) -> (u32, u32) {
    let loads = (AXIS_REDUCE_LOADS / (total_bytes.div_ceil(16) as u32).next_power_of_two()).max(AXIS_SHORT_ROWS);
    (loads, if loads > AXIS_SHORT_ROWS { AXIS_REDUCE_THREADS } else { AXIS_SHORT_THREADS })
}

/// For a kernel that runs `reduce_lines` with [`loads_and_threads`]. The axis must have a line.
pub(crate) fn plan_axis(call: &mut Call, axis: Axis, total_bytes: usize) -> Result<(Launch, AxisArguments)> {
    let (loads, threads) = loads_and_threads(total_bytes);
    plan(call, axis, total_bytes, Reading { loads, threads, numbers: 1, is_vector: false })
}

fn plan(call: &mut Call, axis: Axis, total_bytes: usize, reading: Reading) -> Result<(Launch, AxisArguments)> {
    let ([outer, length, inner], Reading { loads, threads, numbers, is_vector }) = (axis.sizes(), reading);
    // If a row is only a vector or two, a share for each batch of rows would leave a warp's loads scattered.
    let is_narrow = is_vector && inner <= 2 && length <= u64::from(2 * loads);
    let has_short_lines = is_narrow || length <= u64::from(loads / 2);
    let (threads, batch) = if has_short_lines { (AXIS_SHORT_THREADS, AXIS_SHORT_ROWS) } else { (threads, loads) };
    let (shares, batch) = (u64::from(threads * loads / batch), u64::from(batch));

    // Lines get shares by their length. Few columns get more, as a warp then reads several rows that lie together.
    let narrowest = even_piece(inner, COALESCED_COLUMNS / numbers);
    let together = if has_short_lines && !is_narrow { SECTOR_ITEMS } else { WARP_SIZE.into() };
    let coalescing = length.div_ceil(batch).min(together / numbers / narrowest);
    // Too few items to fill the card get shorter shares.
    let multiprocessors = u64::from(call.device().multiprocessors);
    let batches_to_fill = (outer * length * inner).div_ceil(multiprocessors * shares * batch);
    let share_batches = 1 << batches_to_fill.clamp(1, SHARE_BATCHES).ilog2();
    let depth = length.div_ceil(share_batches * batch).max(coalescing).clamp(1, shares / narrowest);
    let width = even_piece(inner, shares / depth);
    let whole_lines = BoxSize { slabs: shares / (depth * width), rows: length.max(1), width };
    let (mut launch, mut grid) = axis.grid(whole_lines, threads);

    // Long lines are split until the card is full. Then a box is one slab, and each thread has at most one column.
    let stacks = launch.blocks;
    let parts = (FULL_BLOCKS * multiprocessors / stacks).min(length / (depth * batch));
    let parts = if length > 2 * depth * SHARE_BATCHES * batch { parts.max(length.div_ceil(MAX_BOX_ROWS)) } else { 1 };
    let (mut partials, mut tickets) = (0, 0);
    if parts > 1 {
        (launch, grid) = axis.grid(BoxSize { slabs: 1, rows: length.div_ceil(parts), width }, threads);
        // Room for one more would let the card deal the blocks out unevenly.
        launch.shared = call.device().shared_per_block / (FULL_BLOCKS as u32 + 1);
        partials = call.scratch((launch.blocks * width) as usize * total_bytes)?;
        tickets = call.state("axis tickets", grid.stacks as usize * size_of::<u32>())?;
    }
    let folds_warps = !has_short_lines && depth * width == shares && width < WARP_SIZE.into();
    let (depth, has_short_lines, folds_warps) = (divisor(depth), has_short_lines.into(), folds_warps.into());
    Ok((launch, AxisArguments { grid, depth, has_short_lines, folds_warps, partials, tickets, ..Default::default() }))
}
