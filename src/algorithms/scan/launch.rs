//! Launches a scan by a built-in operator.

use super::axis::scan_axis;
use super::rows::plan_scan_rows;
use super::running_sum::plan_running_sum;
use super::tiles::plan_scan_tiles;
use crate::algorithms::common::column::Column;
use crate::algorithms::common::flat_segments::{launch_row_offsets, rows_of_lengths};
use crate::algorithms::common::mapping::Mapping;
use crate::algorithms::common::monoid::Monoid;
use crate::runtime::abi::{MonoidArguments, RowOffsetsArguments, SHAPE_ROWS};
use crate::types::buffer::Write;
use crate::types::element::Type;
use crate::types::shape::Axis;
use crate::{Error, Gpu, Result, Scan};

pub(super) fn scan((mapping, axis): (Mapping, Option<Axis>), item: Type, result: Type, scan: Scan<u64>) -> Result<()> {
    let Mapping { mut call, shape, items, results } = mapping;
    let monoid = Monoid::new(scan.op, item, result)?;
    let arguments = MonoidArguments { items, results, ..monoid.scan_arguments(scan) };
    if let Some(axis) = axis {
        // SAFETY: the axis fits the items, and the results are as many.
        return unsafe { scan_axis(&mut call, axis, monoid, arguments) };
    }
    if shape.count == 0 {
        return Ok(());
    }
    let (kernel, launch, plan) = if monoid.has_running_sum() && shape.kind == SHAPE_ROWS && shape.count == 1 {
        plan_running_sum(&mut call, shape, result.bytes, |call, slots| call.kernel(monoid.running_sum_kernel(slots)))?
    } else if let Some((launch, plan)) = plan_scan_rows(&call, shape, result.bytes) {
        (call.kernel(monoid.scan_rows_kernel())?, launch, plan)
    } else {
        let kernel = call.kernel(monoid.scan_kernel())?;
        let (launch, plan) = plan_scan_tiles(&mut call, &kernel, shape, monoid.scan_widths())?;
        (kernel, launch, plan)
    };
    // SAFETY: the shape fits the items, and the results are as many.
    unsafe { call.launch(&kernel, launch, &MonoidArguments { plan, ..arguments }) }
}

pub(super) fn offsets<'a>(gpu: &'a Gpu, lengths: Column<'a>, length: Type, offsets: &'a mut dyn Write) -> Result<()> {
    Error::check_length("the offsets", offsets.items(), lengths.0.items() + 1)?;
    let mut call = gpu.call()?;
    let ((column, lengths), offsets) = (call.column(lengths)?, call.write(offsets)?);
    let rows = rows_of_lengths(lengths, length);
    let arguments = RowOffsetsArguments { rows, column, longest: u64::MAX, offsets, ..Default::default() };
    // SAFETY: the column is that of the lengths, and the offsets are one more.
    unsafe { launch_row_offsets(&mut call, arguments) }
}
