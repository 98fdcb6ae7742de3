//! Compiles and launches the kernels of an [`Operator`].

use std::fmt::Display;

use bytemuck::Pod;

use super::input::{Computed, OperatorInput, Stored};
use super::operator::Operator;
use crate::algorithms::common::mapping::Mapping;
use crate::algorithms::common::sizes::{VECTOR_BYTES, Widths};
use crate::algorithms::common::tiles::{Tiled, plan_tiles};
use crate::algorithms::jit::{AnyColumn, Items};
use crate::algorithms::reduce::strategy::Strategy;
use crate::algorithms::scan::running_sum::plan_running_sum;
use crate::call::Call;
use crate::runtime::abi::{
    Address, CUSTOM_WORDS, CustomArguments, MOST_INLINED_FIELDS, SHAPE_ROWS, Shape, TILE_MAX_THREADS,
};
use crate::types::buffer::Write;
use crate::{Error, Gpu, Result};

const MAX_THREADS: u32 = 1024;

/// How a scan starts each segment.
pub(super) struct Start<T> {
    pub exclusive: bool,
    pub initial: Option<T>,
}

impl<T: Pod> Operator<T> {
    /// Without an identity, a total is an item and a 32-bit flag. That of a large type is whole words either way.
    fn widths(&self) -> Widths {
        let item = size_of::<T>();
        let flagged = (item.next_multiple_of(4) + 4).next_multiple_of(align_of::<T>());
        let plain = if item > MOST_INLINED_FIELDS as usize { item.next_multiple_of(4) } else { item };
        Widths { item, total: if self.identity.is_some() { plain } else { flagged } }
    }

    pub(super) fn reduce(&self, gpu: &Gpu, (items, segmentation): AnyColumn, results: &mut dyn Write) -> Result<()> {
        let mut call = gpu.call()?;
        let shape = call.shape(segmentation, items.count()?)?;
        Error::check_length("results", results.items(), shape.count as usize)?;
        let results = call.write(results)?;
        match items {
            Items::Stored(items) => self.reduce_from(Stored(call.read(items)?), call, shape, results),
            Items::Computed(formula) => {
                self.reduce_from(Computed(formula, formula.bind(&mut call, &shape)?), call, shape, results)
            }
        }
    }

    pub(super) fn scan(
        &self,
        gpu: &Gpu,
        (items, segmentation): AnyColumn,
        start: Start<T>,
        results: &mut dyn Write,
    ) -> Result<()> {
        let len = items.count()?;
        Error::check_length("results", results.items(), len)?;
        let mut call = gpu.call()?;
        let (shape, results) = (call.shape(segmentation, len)?, call.write(results)?);
        match items {
            Items::Stored(items) => self.scan_from(Stored(call.read(items)?), call, shape, start, results),
            Items::Computed(formula) => {
                self.scan_from(Computed(formula, formula.bind(&mut call, &shape)?), call, shape, start, results)
            }
        }
    }

    pub(super) fn scan_in_place(
        &self,
        Mapping { call, shape, items, results }: Mapping,
        start: Start<T>,
    ) -> Result<()> {
        self.scan_from(Stored(items), call, shape, start, results)
    }

    fn reduce_from(&self, input: impl OperatorInput, mut call: Call, shape: Shape, results: Address) -> Result<()> {
        let strategy = if self.is_commutative { Strategy::commutative(&shape) } else { Strategy::Tiles };
        let more = format_args!("{}, {}", self.identity.is_some(), strategy as u32);
        let kernel = input.kernel(&self.function, &call, "custom_reduce", strategy.most_threads(), more)?;
        if shape.count == 0 {
            return Ok(());
        }
        let (launch, plan) = strategy.plan(&mut call, &kernel, shape, self.widths())?;
        let arguments = CustomArguments { plan, results, identity: words(self.identity), ..Default::default() };
        // SAFETY: the shape fits the items, there is a result for each segment, and the operator's maker vouched for
        // it.
        unsafe { call.launch(&kernel, launch, &input.arguments(arguments)) }
    }

    fn scan_from(
        &self,
        input: impl OperatorInput,
        mut call: Call,
        shape: Shape,
        Start { exclusive, initial }: Start<T>,
        results: Address,
    ) -> Result<()> {
        let kernel = |call: &Call, template, threads, more: &dyn Display| {
            input.kernel(&self.function, call, template, threads, format_args!("{more}"))
        };
        let is_whole = shape.kind == SHAPE_ROWS && shape.count == 1;
        let (kernel, launch, plan) = if shape.count == 0 {
            return Ok(());
        } else if is_whole && self.identity.is_some() && VECTOR_BYTES.is_multiple_of(size_of::<T>() as u64) {
            let with_slots = |call: &Call, slots| kernel(call, "custom_running_sum", MAX_THREADS, &slots);
            plan_running_sum(&mut call, shape, size_of::<T>(), with_slots)?
        } else {
            let kernel = kernel(&call, "custom_scan", TILE_MAX_THREADS, &self.identity.is_some())?;
            let (launch, plan) = plan_tiles(&mut call, &kernel, shape, self.widths(), Tiled::Scan)?;
            (kernel, launch, plan)
        };
        let (has_initial, exclusive) = (initial.is_some().into(), exclusive.into());
        let (identity, initial) = (words(self.identity), words(initial));
        let arguments = CustomArguments { plan, items: 0, results, identity, initial, has_initial, exclusive };
        // SAFETY: the shape fits the items, the results are as many, and the maker of the operator vouched for it.
        unsafe { call.launch(&kernel, launch, &input.arguments(arguments)) }
    }
}

/// The bytes of `value`, padded with zeros.
fn words<T: Pod>(value: Option<T>) -> [u64; CUSTOM_WORDS as usize] {
    let mut words = [0; _];
    let bytes: &[u8] = bytemuck::cast_slice(value.as_slice());
    bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}
