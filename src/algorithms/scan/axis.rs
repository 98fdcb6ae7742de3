//! Plans and launches `device/scan/axis.cuh`, the scan along a middle axis.

use crate::Result;
use crate::algorithms::common::axis::{BoxSize, COALESCED_COLUMNS, MAX_BOX_ROWS, divisor, even_piece};
use crate::algorithms::common::monoid::Monoid;
use crate::call::Call;
use crate::runtime::abi::{AXIS_SCAN_TILE, AXIS_THREADS, AxisArguments, MonoidArguments};
use crate::types::shape::Axis;

const TILE: u64 = AXIS_SCAN_TILE as u64;

/// # Safety
///
/// The axis must fit the items, and the results must be as many.
pub(crate) unsafe fn scan_axis(call: &mut Call, axis: Axis, monoid: Monoid, buffers: MonoidArguments) -> Result<()> {
    let [outer, length, inner] = axis.sizes();
    if axis.sizes().contains(&0) {
        return Ok(());
    }
    let (kernel, item_bytes) = (call.kernel(monoid.scan_axis_kernel())?, monoid.item.bytes as u64);

    // Narrow boxes make for many blocks with whole lines, which are read only once. Short lines fill a tile by number.
    let is_cut_finer = inner > COALESCED_COLUMNS && item_bytes >= 4;
    let narrowest = even_piece(inner, if is_cut_finer { COALESCED_COLUMNS / 2 } else { COALESCED_COLUMNS });
    let tile_rows = length.min(TILE / narrowest);
    let width = if tile_rows < length { narrowest } else { even_piece(inner, TILE / length) };
    let slabs = if tile_rows < length { 1 } else { outer.min(TILE / (length * width)) };
    let depth = (u64::from(AXIS_THREADS) / (slabs * width)).clamp(1, tile_rows);
    let (launch, _) = axis.grid(BoxSize { slabs, rows: length, width });

    // Parts cost a second read of the items, so lines stay whole while their blocks keep most of the memory system busy.
    let tiles = length.div_ceil(tile_rows);
    let is_starved = launch.blocks * item_bytes < 3 * u64::from(call.device().multiprocessors);
    let parts =
        if is_starved { (u64::from(kernel.resident_blocks(launch)?) / launch.blocks).min(tiles / 2) } else { 1 };
    let rows = (tiles.div_ceil(parts.max(1)) * tile_rows).min(MAX_BOX_ROWS);
    let (launch, grid) = axis.grid(BoxSize { slabs, rows, width });

    let (depth, tile_rows) = (divisor(depth), tile_rows as u32);
    let mut arguments = AxisArguments { monoid: buffers, grid, depth, tile_rows, ..Default::default() };
    if grid.parts > 1 {
        arguments.partials = call.scratch((launch.blocks * width) as usize * monoid.scan_widths().total)?;
        // SAFETY: the caller vouches for the items, and each part has room for its totals.
        unsafe { call.launch(&kernel, launch, &AxisArguments { totals_only: 1, ..arguments })? };
    }
    // SAFETY: the caller vouches for the buffers, and a box's first rows fit a tile.
    unsafe { call.launch(&kernel, launch, &arguments) }
}
