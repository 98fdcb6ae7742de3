//! The calls that have PyTorch's names.

use pyo3::prelude::*;
use warpkit::{Op, Order, Rank, TopK, bf16, f16};

use crate::array::{Array, Axis};
use crate::call::{Call, Object};
use crate::dtype::{Item, dispatch};
use crate::error::{Error, Result};
use crate::queue::Queue;

#[pyfunction]
pub fn topk(
    queue: &Bound<Queue>,
    input: Object,
    axis: Axis,
    options: (usize, bool, bool),
    values: Object,
    indices: Object,
) -> Result {
    let mut call = Call::new(queue);
    let (input, values, indices) = (call.padded_input("input", input)?, call.output(values)?, call.output(indices)?);
    let (k, largest, sorted) = options;
    let mut options = TopK::largest(k);
    (options.smallest, options.sorted) = (!largest, sorted);
    call.run(|gpu| {
        let indices = &mut indices.items_as::<i64, u64>()?;
        dispatch!(input as T: Element => {
            gpu.top_k_into(input.lines(&input.items::<T>()?, axis)?, options, &mut values.items::<T>()?, indices)
        })
    })
}

#[pyfunction]
pub fn kthvalue(
    queue: &Bound<Queue>,
    input: Object,
    axis: Axis,
    rank: usize,
    values: Object,
    indices: Object,
) -> Result {
    let mut call = Call::new(queue);
    let (input, values, indices) = (call.padded_input("input", input)?, call.output(values)?, call.output(indices)?);
    call.run(|gpu| {
        let (ranks, indices) = (&[Rank::FromLeast(rank)], &mut indices.items::<i64>()?);
        dispatch!(input as T: Element => {
            gpu.kth_value_into(input.lines(&input.items::<T>()?, axis)?, ranks, &mut values.items::<T>()?, indices)
        })
    })
}

/// Without `values`, the sorted keys go to the library's pool and are dropped.
#[pyfunction]
pub fn sort(
    queue: &Bound<Queue>,
    input: Object,
    axis: Axis,
    descending: bool,
    values: Option<Object>,
    indices: Object,
) -> Result {
    let mut call = Call::new(queue);
    let (input, indices) = (call.input("input", input)?, call.output(indices)?);
    let values = values.map(|values| call.output(values)).transpose()?;
    let order = if descending { Order::DESCENDING } else { Order::ASCENDING };
    call.run(|gpu| {
        let indices = &mut indices.items_as::<i64, u64>()?;
        dispatch!(input as T: Element => {
            let items = input.items::<T>()?;
            let lines = input.lines(&items, axis)?;
            match values {
                Some(values) => gpu.argsort_into(lines, order, &mut values.items::<T>()?, indices),
                None => gpu.argsort_into(lines, order, &mut gpu.uninit::<T>(input.layout.span)?, indices),
            }
        })
    })
}

/// Evaluates `$call` with the items of `$input` and of `$output`, if the library can add the one into the other.
macro_rules! sums {
    ($input:ident, $output:ident, |$items:ident, $sums:ident| $call:expr) => {
        sums!($input, $output, |$items, $sums| $call,
            u8 => i64 as u64, u8 => i32 as u32, u8 => u64 as u64, u8 => u32 as u32, u32 => i64 as u64, u32 => u64 as u64,
            u64 => i64 as u64, i32 => i64 as i64, f16 => f32 as f32, bf16 => f32 as f32, f32 => f64 as f64)
    };
    ($input:ident, $output:ident, |$items:ident, $sums:ident| $call:expr, $($from:ty => $to:ty as $bits:ty),*) => {{
        let counted = if $input.dtype == "bool" { Array { dtype: u8::NAME, ..$input } } else { $input };
        match (counted.dtype, $output.dtype) {
            $((<$from>::NAME, <$to>::NAME) => {
                let ($items, $sums) = (&counted.items::<$from>()?, &mut $output.items_as::<$to, $bits>()?);
                Ok($call?)
            })*
            (from, to) if from == to => dispatch!(counted as T: Element => {
                let ($items, $sums) = (&counted.items::<T>()?, &mut $output.items::<T>()?);
                $call
            }),
            _ => Err(no_conversion($input, $output)),
        }
    }};
}

fn no_conversion(input: Array, output: Array) -> Error {
    let (from, to) = (input.dtype, output.dtype);
    Error::of_type(format!("this call cannot turn {from} into {to}: convert the input first, or pass another dtype"))
}

#[pyfunction]
pub fn cumsum(queue: &Bound<Queue>, input: Object, axis: Axis, out: Object) -> Result {
    let mut call = Call::new(queue);
    let (input, out) = (call.input("input", input)?, call.output(out)?);
    call.run(|gpu| sums!(input, out, |items, sums| gpu.scan_into(input.lines(items, axis)?, Op::Sum, sums)))
}

#[pyfunction]
pub fn sum(queue: &Bound<Queue>, input: Object, axis: Axis, out: Object) -> Result {
    let mut call = Call::new(queue);
    let (input, out) = (call.padded_input("input", input)?, call.output(out)?);
    call.run(|gpu| sums!(input, out, |items, sums| gpu.reduce_into(input.lines(items, axis)?, Op::Sum, sums)))
}

#[pyfunction]
pub fn argmax(queue: &Bound<Queue>, input: Object, axis: Axis, out: Object) -> Result {
    let mut call = Call::new(queue);
    let (input, out) = (call.padded_input("input", input)?, call.output(out)?);
    call.run(|gpu| {
        let indices = &mut out.items_as::<i64, u64>()?;
        dispatch!(input as T: Element => gpu.argmax_into(input.lines(&input.items::<T>()?, axis)?, indices))
    })
}

#[pyfunction]
pub fn softmax(queue: &Bound<Queue>, input: Object, axis: Axis, log: bool, out: Object) -> Result {
    let mut call = Call::new(queue);
    let (input, out) = (call.input("input", input)?, call.output(out)?);
    call.run(|gpu| {
        dispatch!(input as T: Float => {
            let items = input.items::<T>()?;
            let lines = input.lines(&items, axis)?;
            match (out.dtype, log) {
                (f32::NAME, false) => gpu.softmax_into(lines, &mut out.items::<f32>()?),
                (f32::NAME, true) => gpu.log_softmax_into(lines, &mut out.items::<f32>()?),
                (other, _) if other != T::NAME => return Err(no_conversion(input, out)),
                (_, false) => gpu.softmax_into(lines, &mut out.items::<T>()?),
                (_, true) => gpu.log_softmax_into(lines, &mut out.items::<T>()?),
            }
        })
    })
}

#[pyfunction]
pub fn logsumexp(queue: &Bound<Queue>, input: Object, axis: Axis, out: Object) -> Result {
    let mut call = Call::new(queue);
    let (input, out) = (call.padded_input("input", input)?, call.output(out)?);
    call.run(|gpu| {
        dispatch!(input as T: Float => {
            gpu.log_sum_exp_into(input.lines(&input.items::<T>()?, axis)?, &mut out.items::<T>()?)
        })
    })
}

#[pyfunction]
pub fn searchsorted(queue: &Bound<Queue>, sorted: Object, input: Object, right: bool, out: Object) -> Result {
    let mut call = Call::new(queue);
    let (sorted, input, out) = (call.input("sorted_sequence", sorted)?, call.input("input", input)?, call.output(out)?);
    if out.dtype == i32::NAME && i32::try_from(sorted.layout.span).is_err() {
        return Err(Error::of_value("sorted_sequence is too long for results of int32".into()));
    }
    call.run(|gpu| {
        dispatch!(sorted as T: Element => {
            let (sorted, queries, order) = (&sorted.items::<T>()?, &input.items::<T>()?, Order::ASCENDING);
            match (out.dtype, right) {
                (i32::NAME, false) => gpu.lower_bound_into(sorted, queries, order, &mut out.items_as::<i32, u32>()?),
                (i32::NAME, true) => gpu.upper_bound_into(sorted, queries, order, &mut out.items_as::<i32, u32>()?),
                (_, false) => gpu.lower_bound_into(sorted, queries, order, &mut out.items_as::<i64, u64>()?),
                (_, true) => gpu.upper_bound_into(sorted, queries, order, &mut out.items_as::<i64, u64>()?),
            }
        })
    })
}
