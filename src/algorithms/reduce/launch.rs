//! Checks and launches a reduction by a built-in operator.

use super::axis::reduce_axis;
use super::built_in::plan_built_in;
use super::strategy::Strategy;
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::sizes::Widths;
use crate::call::Call;
use crate::runtime::Kernel;
use crate::runtime::abi::{MonoidArguments, Shape};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Op, Result};

/// What a reduction writes for each segment.
pub(super) enum Output<'a> {
    Values(&'a mut dyn Write),
    /// Where the least or the greatest item stands, and the index that means "none".
    Indices(&'a mut dyn Write, u64),
}

pub(super) fn reduce(
    gpu: &Gpu,
    (item, result): (Type, Type),
    (items, segmentation): (&dyn Read, Segmentation),
    op: Op,
    output: Output,
) -> Result<()> {
    let mut call = gpu.call()?;
    let (shape, axis) = call.shape_or_axis(segmentation, items.items())?;
    let monoid = Monoid::new(op, item, result)?;
    let mut arguments = MonoidArguments { items: call.read(items)?, ..monoid.arguments() };
    match output {
        Output::Values(results) => {
            Error::check_length("results", results.items(), shape.count as usize)?;
            arguments.results = call.write(results)?;
        }
        Output::Indices(indices, none) => {
            Error::check_length("indices", indices.items(), shape.count as usize)?;
            segmentation.check_indices_reach(items.items(), none)?;
            (arguments.indices, arguments.wide) = (call.write(indices)?, (none == u64::MAX).into());
        }
    }

    if let Some(axis) = axis {
        // SAFETY: the axis fits the items, and the output holds one for each line.
        return unsafe { reduce_axis(&mut call, axis, monoid, arguments) };
    }
    let kernel = call.kernel(match Strategy::commutative(&shape) {
        Strategy::Rows => monoid.reduce_rows_kernel(),
        _ => monoid.reduce_segments_kernel(),
    })?;
    // SAFETY: the shape fits the items, and the output holds one for each segment.
    unsafe { launch_reduction(&mut call, &kernel, shape, monoid.reduce_widths(), arguments) }
}

/// # Safety
///
/// The kernel must be built in, follow [`Strategy::commutative`] for this shape and have these widths. The arguments
/// must fit the shape.
pub(crate) unsafe fn launch_reduction(
    call: &mut Call,
    kernel: &Kernel<MonoidArguments>,
    shape: Shape,
    widths: Widths,
    arguments: MonoidArguments,
) -> Result<()> {
    if shape.count == 0 {
        return Ok(());
    }
    let (launch, plan) = plan_built_in(call, kernel, shape, widths)?;
    // SAFETY: the caller vouches for the arguments, and the plan brings its own memory.
    unsafe { call.launch(kernel, launch, &MonoidArguments { plan, ..arguments }) }
}
