//! Plans and launches `device/reduce/axis.cuh`, the reduction along a middle axis.

use crate::Result;
use crate::algorithms::common::axis::{BoxSize, COALESCED_COLUMNS, MAX_BOX_ROWS, divisor, even_piece};
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::call::Call;
use crate::runtime::abi::{AXIS_REDUCE_BATCH, AXIS_REDUCE_SHARES, AXIS_THREADS, AxisArguments, MonoidArguments};
use crate::runtime::{Kernel, Launch};
use crate::types::shape::Axis;

const BATCH: u64 = AXIS_REDUCE_BATCH as u64;
/// With so many rows, a share spends most of its time on them and not on being combined.
const SHARE_ROWS: u64 = 4 * BATCH;

/// # Safety
///
/// The axis must fit the items, and the outputs must hold one for each of its lines.
pub(super) unsafe fn reduce_axis(call: &mut Call, axis: Axis, monoid: Monoid, buffers: MonoidArguments) -> Result<()> {
    if axis.outer == 0 || axis.inner == 0 {
        return Ok(());
    }
    let kernel = call.kernel(monoid.reduce_axis_kernel())?;
    let (launch, arguments) = plan_axis(call, &kernel, axis, monoid.reduce_widths().total)?;
    // SAFETY: the caller vouches for the buffers, a box's shares fit a block, and each part has room for its totals.
    unsafe { call.launch(&kernel, launch, &AxisArguments { monoid: buffers, ..arguments }) }
}

/// The shares of a block. Large totals get fewer, so that they fit its shared memory and its threads' registers.
pub(crate) fn block_shares(total_bytes: usize) -> u32 {
    (AXIS_REDUCE_SHARES / (total_bytes.div_ceil(16) as u32).next_power_of_two()).max(AXIS_THREADS)
}

/// For a kernel that runs `reduce_lines` with [`block_shares`]. The axis must have a line.
pub(crate) fn plan_axis<A>(
    call: &mut Call,
    kernel: &Kernel<A>,
    axis: Axis,
    total_bytes: usize,
) -> Result<(Launch, AxisArguments)> {
    let ([outer, length, inner], shares) = (axis.sizes(), u64::from(block_shares(total_bytes)));

    // Lines get shares by their length. Few columns get more, as a warp then reads several rows that lie together.
    let narrowest = even_piece(inner, COALESCED_COLUMNS);
    let coalescing = length.div_ceil(BATCH).min(u64::from(WARP_SIZE) / narrowest);
    let depth = length.div_ceil(SHARE_ROWS).max(coalescing).clamp(1, shares / narrowest);
    let width = even_piece(inner, shares / depth);
    let whole_lines = BoxSize { slabs: shares / (depth * width), rows: length.max(1), width };
    let (mut launch, mut grid) = axis.grid(whole_lines);

    // Long lines are split until the card is full. They have the most shares, and so the narrowest boxes.
    let stacks = launch.blocks;
    let parts = (u64::from(kernel.resident_blocks(launch)?) / stacks).min(length / (depth * SHARE_ROWS));
    let parts = parts.max(length.div_ceil(MAX_BOX_ROWS));
    let (mut partials, mut tickets) = (0, 0);
    if parts > 1 {
        (launch, grid) = axis.grid(BoxSize { slabs: 1, rows: length.div_ceil(parts), width });
        partials = call.scratch((launch.blocks * width) as usize * total_bytes)?;
        tickets = call.state("axis tickets", (outer * u64::from(grid.strips)) as usize * size_of::<u32>())?;
    }
    Ok((launch, AxisArguments { grid, depth: divisor(depth), partials, tickets, ..Default::default() }))
}
