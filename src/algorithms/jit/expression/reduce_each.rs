//! Launches `device/jit/reduce_each.cuh`, which reduces each field of a zipped expression.

use std::fmt;

use super::bound::Bound;
use super::formula::Formula;
use super::source::Declaration;
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::sizes::{VECTOR_BYTES, Widths};
use crate::algorithms::reduce::axis::{loads_and_threads, plan_axis};
use crate::algorithms::reduce::strategy::{Strategy, UNROLLED_LOADS};
use crate::runtime::abi::{MAX_REDUCED_FIELDS, ReduceEachArguments};
use crate::types::buffer::Write;
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Op, Result};

/// A thread has several vectors in flight, and a large block leaves it 64 registers. So one vector takes at most so
/// many bytes from all of the buffers, and gives at most so many of fields.
const MOST_LOADED_BYTES: usize = 32;
const MOST_COMPUTED_BYTES: usize = 64;

/// The formula has a field of type `item`, and there is a buffer of results, for each of the `ops`.
pub(super) fn reduce_each<'a>(
    gpu: &'a Gpu,
    (formula, segmentation): (&'a Formula<'a>, Segmentation<'a>),
    item: Type,
    ops: &[Op],
    results: &'a mut [&mut dyn Write],
) -> Result<()> {
    Error::check_limit("the number of reductions", ops.len() as u64, MAX_REDUCED_FIELDS.into())?;
    let mut call = gpu.call()?;
    let (shape, axis) = call.shape_or_axis(segmentation, formula.length(None)?)?;
    let input = Bound::new(&mut call, formula, item, (shape, axis), None)?;
    let mut arguments = ReduceEachArguments { items: input.arguments, ..Default::default() };
    for (field, (&op, results)) in ops.iter().zip(results).enumerate() {
        Error::check_length("results", results.items(), shape.count as usize)?;
        arguments.identities[field] = Monoid::new(op, item, item)?.arguments().identity;
        arguments.results[field] = call.write(*results)?;
    }
    if shape.count == 0 {
        return Ok(());
    }

    let total = ops.len() * item.total().bytes;
    let fitting = (MOST_LOADED_BYTES / formula.bytes_read().max(1)).min(MOST_COMPUTED_BYTES / (ops.len() * item.bytes));
    let at_once = formula.vector_items(item.bytes).min(1 << fitting.max(1).ilog2());
    // The headers' operators have the names of the variants.
    let monoid = fmt::from_fn(|f| {
        write!(f, "EachField<{}, {at_once}", item.name)?;
        ops.iter().try_for_each(|op| write!(f, ", {op:?}")).and_then(|()| f.write_str(">"))
    });
    let declaration = |max_threads| Declaration { name: "reduce_each", header: "jit/reduce_each", max_threads };
    let (kernel, launch);
    if let Some(axis) = axis {
        let (loads, threads) = loads_and_threads(total);
        let body = format_args!("reduce_each_along_axis<{}, {monoid}, {loads}>", input.type_name());
        kernel = input.kernel(&call, declaration(threads), 2 * loads as usize, body)?;
        (launch, arguments.axis) = plan_axis(&mut call, axis, total)?;
    } else {
        let strategy = Strategy::commutative(&shape);
        let body = format_args!("reduce_each<Formula, {monoid}, {}>", strategy as u32);
        let copies = UNROLLED_LOADS * at_once;
        kernel = input.kernel(&call, declaration(strategy.most_threads()), copies, body)?;
        let widths = Widths { item: VECTOR_BYTES as usize / at_once, total };
        (launch, arguments.items.monoid.plan) = strategy.plan(&mut call, &kernel, shape, widths)?;
    }
    // SAFETY: the formula's buffers fit the shape, each field has a result for each segment, and the plan brings its
    // own memory.
    unsafe { call.launch(&kernel, launch, &arguments) }
}
