//! Checks, plans and launches a transpose.

use crate::algorithms::common::axis::{BoxSize, divisor, even_piece};
use crate::call::Call;
use crate::runtime::abi::{Address, TRANSPOSE_THREADS, TRANSPOSE_TILE, TRANSPOSE_TILE_BYTES, TransposeArguments};
use crate::types::buffer::{Read, Write};
use crate::types::element::sealed::Typed;
use crate::types::shape::{Axis, Segmentation};
use crate::{Error, Gpu, Result, kernels};

pub(super) fn transpose(
    gpu: &Gpu,
    bytes: usize,
    (items, segmentation): (&dyn Read, Segmentation),
    results: &mut dyn Write,
) -> Result<()> {
    let count = segmentation.count(items.items())?;
    let axis = match segmentation {
        Segmentation::Axis(axis) => axis,
        Segmentation::Rows { columns, stride } if columns == stride => Axis { outer: 1, length: count, inner: columns },
        _ => {
            let (what, expected) = ("the shape of a transpose", "`rows` without padding, or an `axis`");
            return Err(Error::InvalidArgument { what, expected });
        }
    };
    Error::check_length("results", results.items(), items.items())?;
    let mut call = gpu.call()?;
    let (items, results) = (call.read(items)?, call.write(results)?);
    // SAFETY: the axis fits the items, and the results are as many.
    unsafe { launch_transpose(&call, axis, bytes, items, results) }
}

/// Scratch for as many items of `bytes` as the axis has.
pub(crate) fn scratch_for_rows(call: &mut Call, axis: Axis, bytes: usize) -> Result<Address> {
    call.scratch(axis.outer * axis.inner * axis.length * bytes)
}

/// A copy in scratch, whose rows are the lines of the axis.
///
/// # Safety
///
/// As for [`launch_transpose`].
pub(crate) unsafe fn lines_to_rows(call: &mut Call, axis: Axis, bytes: usize, items: Address) -> Result<Address> {
    let rows = scratch_for_rows(call, axis, bytes)?;
    // SAFETY: the caller vouches for the items, and the scratch holds as many.
    unsafe { launch_transpose(call, axis, bytes, items, rows) }.map(|()| rows)
}

/// The way back: each of the `rows` becomes a line of `results`, which `axis` describes.
///
/// # Safety
///
/// As for [`launch_transpose`].
pub(crate) unsafe fn rows_to_lines(
    call: &Call,
    axis: Axis,
    bytes: usize,
    rows: Address,
    results: Address,
) -> Result<()> {
    // SAFETY: as the caller promised.
    unsafe { launch_transpose(call, Axis { length: axis.inner, inner: axis.length, ..axis }, bytes, rows, results) }
}

/// # Safety
///
/// `call` must hold the buffers, and the axis must fit them. An item has 1, 2, 4, 8 or 16 `bytes`, and is aligned to
/// that or to 8.
unsafe fn launch_transpose(call: &Call, axis: Axis, bytes: usize, items: Address, results: Address) -> Result<()> {
    if axis.sizes().contains(&0) {
        return Ok(());
    }
    let word = [u8::TYPE, u16::TYPE, u32::TYPE, u64::TYPE].into_iter().find(|word| word.bytes == bytes);
    let kernel = call.kernel(word.map_or(kernels::transpose_two_words(), kernels::transpose))?;

    let tile = u64::from(TRANSPOSE_TILE.min(TRANSPOSE_TILE_BYTES / bytes as u32));
    let regular = regular_box(axis, tile);
    let size = regular.unwrap_or_else(|| fitted_box(axis, tile));
    let (launch, grid) = axis.grid(size, TRANSPOSE_THREADS);
    let (height, is_regular) = (divisor(size.rows), regular.is_some().into());
    // SAFETY: the caller vouches for the buffers, and a box fits a tile.
    unsafe { call.launch(&kernel, launch, &TransposeArguments { grid, height, items, results, is_regular }) }
}

/// A box whose sides divide the block's threads, which is quicker, unless such boxes would be over a third empty.
fn regular_box(axis: Axis, tile: u64) -> Option<BoxSize> {
    let ([_, length, inner], most_side) = (axis.sizes(), u64::from(TRANSPOSE_THREADS));
    let width = inner.next_power_of_two().min((tile / length.next_power_of_two()).max(square_side(tile)));
    let rows = tile / width;
    let is_filled = 2 * length.next_multiple_of(rows) * inner.next_multiple_of(width) <= 3 * length * inner;
    let has_short_offsets = length.max(inner) * most_side <= u32::MAX.into();
    (rows.max(width) <= most_side && is_filled && has_short_offsets).then_some(BoxSize { slabs: 1, rows, width })
}

/// A box that is about square. If the matrix is smaller than that one way it grows the other, and then takes several.
fn fitted_box(axis: Axis, tile: u64) -> BoxSize {
    let [_, length, inner] = axis.sizes();
    let width = even_piece(inner, (tile / length).max(square_side(tile)));
    let rows = even_piece(length, tile / width);
    BoxSize { slabs: if [rows, width] == [length, inner] { tile / (rows * width) } else { 1 }, rows, width }
}

fn square_side(tile: u64) -> u64 {
    1 << (tile.ilog2() / 2)
}
