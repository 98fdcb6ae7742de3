//! The calls that have PyTorch's names. They are quick enough that Python's share would be most of their time, so they
//! work out their results' shapes here.

use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpkit::{Gpu, Op, Order, Rank, TopK, bf16, f16};

use crate::array::Array;
use crate::axis::{Axis, integer};
use crate::call::{Call, Object};
use crate::caller::{Caller, one_of};
use crate::dtype::{Item, dispatch};
use crate::error::{Error, Result};

type Results = Result<Vec<Py<PyAny>>>;

/// Both sides of a call.
struct Primitive<'py> {
    py: Python<'py>,
    caller: Caller,
    call: Call<'py>,
}

impl<'py> Primitive<'py> {
    fn new(name: &str, first: Object<'_, 'py>) -> Result<Self> {
        let (py, caller) = (first.py(), Caller::new(name, first, true)?);
        Ok(Self { py, call: Call::new(&caller.queue(py)?), caller })
    }

    /// Borrows `input` by [`Call::input`] or [`Call::padded_input`], and finds its axis by [`Axis::one`] or [`Axis::several`].
    fn along(
        input: Object<'_, 'py>,
        borrow: fn(&mut Call<'py>, &'static str, Object) -> Result<Array>,
        axis: fn(Vec<usize>, Object) -> Result<Axis>,
        dim: Object,
    ) -> Result<(Self, Array, Axis)> {
        let mut this = Self::new("input", input)?;
        let input = borrow(&mut this.call, "input", input)?;
        let axis = axis(this.call.last_shape(), dim)?;
        Ok((this, input, axis))
    }

    fn output(&mut self, out: Option<Object>, shape: &[usize], dtype: &str) -> Result<Array> {
        // DLPack tells sooner than Python whether `out` fits. If it does not, the caller's side says why.
        if let Some(out) = out {
            let array = self.caller.take(out).and_then(|()| self.call.output(out))?;
            if array.dtype == dtype && self.call.last_shape() == shape {
                return Ok(array);
            }
        }
        let shape = PyTuple::new(self.py, shape)?;
        self.call.output(self.caller.output(out, &shape, dtype)?.bind(self.py))
    }

    /// Items of `dtype`, and their indices.
    fn selection(&mut self, out: Option<Object>, shape: &[usize], dtype: &str) -> Result<(Array, Array)> {
        let values = self.output(one_of(out, 0, 2)?.as_ref(), shape, dtype)?;
        Ok((values, self.output(one_of(out, 1, 2)?.as_ref(), shape, i64::NAME)?))
    }

    fn run(self, work: impl FnOnce(&Gpu) -> Result + Send) -> Results {
        self.call.run(work).and_then(|()| self.caller.finish(self.py))
    }
}

#[pyfunction]
pub fn topk(input: Object, k: Object, dim: Object, largest: bool, sorted: bool, out: Option<Object>) -> Results {
    let (mut call, input, axis) = Primitive::along(input, Call::padded_input, Axis::one, dim)?;
    let k = integer("k", k, axis.along.is_empty().into()..=axis.length() as i64)? as usize;
    let (values, indices) = call.selection(out, &axis.resized(k), input.dtype)?;
    let mut options = TopK::largest(k);
    (options.smallest, options.sorted) = (!largest, sorted);
    call.run(|gpu| {
        let indices = &mut indices.items_as::<i64, u64>()?;
        dispatch!(input as T: Element => {
            gpu.top_k_into(input.lines(&input.items::<T>()?, &axis)?, options, &mut values.items::<T>()?, indices)
        })
    })
}

#[pyfunction]
pub fn kthvalue(input: Object, k: Object, dim: Object, keepdim: bool, out: Option<Object>) -> Results {
    let (mut call, input, axis) = Primitive::along(input, Call::padded_input, Axis::one, dim)?;
    let ranks = &[Rank::FromLeast(integer("k", k, 1..=axis.length() as i64)? as usize - 1)];
    let (values, indices) = call.selection(out, &axis.reduced(keepdim), input.dtype)?;
    call.run(|gpu| {
        let indices = &mut indices.items::<i64>()?;
        dispatch!(input as T: Element => {
            gpu.kth_value_into(input.lines(&input.items::<T>()?, &axis)?, ranks, &mut values.items::<T>()?, indices)
        })
    })
}

/// Without values, the sorted keys go to the library's pool and are dropped.
#[pyfunction]
pub fn sort(input: Object, dim: Object, descending: bool, with_values: bool, out: Option<Object>) -> Results {
    let (mut call, input, axis) = Primitive::along(input, Call::input, Axis::one, dim)?;
    let (values, indices) = match with_values {
        true => call.selection(out, &axis.shape, input.dtype).map(|(values, indices)| (Some(values), indices))?,
        false => (None, call.output(out, &axis.shape, i64::NAME)?),
    };
    let order = if descending { Order::DESCENDING } else { Order::ASCENDING };
    call.run(|gpu| {
        let indices = &mut indices.items_as::<i64, u64>()?;
        dispatch!(input as T: Element => {
            let items = input.items::<T>()?;
            let lines = input.lines(&items, &axis)?;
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

fn type_of_sums(input: Array, dtype: Option<&str>) -> &str {
    dtype.unwrap_or(if input.dtype.contains("float") { input.dtype } else { i64::NAME })
}

#[pyfunction]
pub fn cumsum(input: Object, dim: Object, dtype: Option<&str>, out: Option<Object>) -> Results {
    let (mut call, input, axis) = Primitive::along(input, Call::input, Axis::one, dim)?;
    let out = call.output(out, &axis.shape, type_of_sums(input, dtype))?;
    call.run(|gpu| sums!(input, out, |items, sums| gpu.scan_into(input.lines(items, &axis)?, Op::Sum, sums)))
}

#[pyfunction]
pub fn sum(input: Object, dim: Object, keepdim: bool, dtype: Option<&str>, out: Option<Object>) -> Results {
    let (mut call, input, axis) = Primitive::along(input, Call::padded_input, Axis::several, dim)?;
    let out = call.output(out, &axis.reduced(keepdim), type_of_sums(input, dtype))?;
    call.run(|gpu| sums!(input, out, |items, sums| gpu.reduce_into(input.lines(items, &axis)?, Op::Sum, sums)))
}

#[pyfunction]
pub fn argmax(input: Object, dim: Object, keepdim: bool, out: Option<Object>) -> Results {
    let axis = if dim.is_none() { Axis::several } else { Axis::one };
    let (mut call, input, axis) = Primitive::along(input, Call::padded_input, axis, dim)?;
    if axis.length() == 0 {
        return Err(Error::of_value("argmax needs at least one item to choose from".into()));
    }
    let out = call.output(out, &axis.reduced(keepdim), i64::NAME)?;
    call.run(|gpu| {
        let indices = &mut out.items_as::<i64, u64>()?;
        dispatch!(input as T: Element => gpu.argmax_into(input.lines(&input.items::<T>()?, &axis)?, indices))
    })
}

#[pyfunction]
pub fn softmax(input: Object, dim: Object, log: bool, dtype: Option<&str>, out: Option<Object>) -> Results {
    let (mut call, input, axis) = Primitive::along(input, Call::input, Axis::one, dim)?;
    let out = call.output(out, &axis.shape, dtype.unwrap_or(input.dtype))?;
    call.run(|gpu| {
        dispatch!(input as T: Float => {
            let items = input.items::<T>()?;
            let lines = input.lines(&items, &axis)?;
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
pub fn logsumexp(input: Object, dim: Object, keepdim: bool, out: Option<Object>) -> Results {
    let (mut call, input, axis) = Primitive::along(input, Call::padded_input, Axis::several, dim)?;
    let out = call.output(out, &axis.reduced(keepdim), input.dtype)?;
    call.run(|gpu| {
        dispatch!(input as T: Float => {
            gpu.log_sum_exp_into(input.lines(&input.items::<T>()?, &axis)?, &mut out.items::<T>()?)
        })
    })
}

#[pyfunction]
pub fn searchsorted(sorted: Object, input: Object, right: bool, dtype: &str, out: Option<Object>) -> Results {
    let mut call = Primitive::new("sorted_sequence", sorted)?;
    call.caller.check("input", input)?;
    let (sorted, shape) = (call.call.input("sorted_sequence", sorted)?, call.call.last_shape());
    if shape.len() != 1 {
        let shape = PyTuple::new(call.py, shape)?;
        return Err(Error::of_value(format!("sorted_sequence must have one dimension, but has the shape {shape}")));
    }
    if dtype == i32::NAME && i32::try_from(sorted.layout.span).is_err() {
        return Err(Error::of_value("sorted_sequence is too long for results of int32".into()));
    }
    let input = call.call.input("input", input)?;
    let out = call.output(out, &call.call.last_shape(), dtype)?;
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
