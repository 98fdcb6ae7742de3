//! A formula that has been checked against a shape, and the kernel that stores its values.

use std::fmt;

use super::formula::Formula;
use super::input::Items;
use super::source::{Declaration, Named};
use crate::Result;
use crate::algorithms::common::sizes::{has_gaps, most_items};
use crate::call::Call;
use crate::runtime::abi::{self, Address, ExpressionArguments, Mirrored, Shape};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{Size, TransformPolicy};
use crate::types::element::Type;
use crate::types::shape::Axis;

const MAX_THREADS: u32 = 1024;

/// A formula whose values, or their fields, are of type `item`. The call holds its buffers.
pub(super) struct Bound<'a> {
    pub formula: &'a Formula<'a>,
    pub item: Type,
    pub shape: Shape,
    pub axis: Option<Axis>,
    pub arguments: ExpressionArguments,
}

impl<'a> Bound<'a> {
    /// The shape and the axis are those of [`Call::shape_or_axis`] for the formula's length. `replaced` are the items
    /// of an in-place transform.
    pub fn new(
        call: &mut Call<'a>,
        formula: &'a Formula<'a>,
        item: Type,
        (shape, axis): (Shape, Option<Axis>),
        replaced: Option<Address>,
    ) -> Result<Self> {
        let mut arguments = formula.bind_in_place(call, &shape, replaced.map(|items| (items, item)))?;
        arguments.inner = axis.map_or(0, |axis| axis.inner as u64);
        Ok(Self { formula, item, shape, axis, arguments })
    }

    /// What a kernel's body calls the formula.
    pub fn type_name(&self) -> &'static str {
        if self.axis.is_some() { "AlongAxis<Formula>" } else { "Formula" }
    }

    /// The kernel that runs `body`, whose loops hold so many `copies` of the formula.
    pub fn kernel<A: Mirrored>(
        &self,
        call: &Call,
        declaration: Declaration,
        copies: usize,
        body: fmt::Arguments,
    ) -> Result<Kernel<A>> {
        call.fused_kernel(declaration, &[Some(Named { name: "Formula", formula: self.formula, copies })], body)
    }

    /// # Safety
    ///
    /// The call must hold `results`, which must be as long as the formula.
    pub unsafe fn transform(mut self, call: &Call, results: Address) -> Result<()> {
        let vector_items = self.formula.vector_items(self.item.bytes);
        let copies = (abi::TRANSFORM_BATCH as usize + 1) * vector_items;
        let declaration = Declaration { name: "transform", header: "jit/expression", max_threads: MAX_THREADS };
        let kernel =
            self.kernel(call, declaration, copies, format_args!("transform<{}, {vector_items}>", self.type_name()))?;
        // The block that keeps the most threads resident, given the registers that this expression takes.
        let resident = |threads| kernel.resident_blocks(Launch::new(1, threads));
        let mut best = (0, 0);
        for threads in [256, 128, 512, MAX_THREADS] {
            let candidate = (threads * resident(threads)?, threads);
            best = if candidate.0 > best.0 { candidate } else { best };
        }
        let default = TransformPolicy { threads: best.1, waves: 1024 };
        let TransformPolicy { threads, waves } = call.policy(Size::of(&self.shape, self.item.bytes), default);

        // Where rows have gaps, each may end in a vector that is only partly full.
        let short_vectors = if has_gaps(&self.shape) { self.shape.count } else { 0 };
        let vectors = most_items(&self.shape).div_ceil(vector_items as u64) + short_vectors;
        let blocks = vectors.div_ceil((threads * abi::TRANSFORM_BATCH).into()).min((waves * resident(threads)?).into());
        self.arguments.monoid.results = results;
        // SAFETY: the caller vouches for the results. A formula reads its buffers only at the item, at its row or at an
        // index that it checks.
        unsafe { call.launch(&kernel, Launch::new(blocks, threads), &self.arguments) }
    }

    /// Stores the formula's `len` values in scratch, for kernels that cannot compute them.
    pub fn store(self, call: &mut Call, len: usize) -> Result<Address> {
        let values = call.scratch(len * self.item.bytes)?;
        // SAFETY: the scratch has room for each value.
        unsafe { self.transform(call, values) }.map(|()| values)
    }
}

impl<'a> Call<'a> {
    /// Where the items are in memory: in their buffer, or in scratch once this has launched their expression. The shape
    /// and the axis are those of [`shape_or_axis`](Self::shape_or_axis) for these items.
    pub(crate) fn in_memory(&mut self, items: Items<'a>, item: Type, shape: (Shape, Option<Axis>)) -> Result<Address> {
        match items {
            Items::Stored(items) => self.read(items),
            Items::Computed(formula) => Bound::new(self, formula, item, shape, None)?.store(self, items.count()?),
        }
    }
}
