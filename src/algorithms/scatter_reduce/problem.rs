//! A checked scatter-reduce, as all of its strategies take it.

use std::fmt::Arguments;

use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::sizes::items_at_once;
use crate::algorithms::elementwise::launch::launch_sequence;
use crate::algorithms::jit::{Declaration, Items};
use crate::algorithms::radix_sort::launch::launch_sort;
use crate::call::Call;
use crate::runtime::Kernel;
use crate::runtime::abi::{SCATTER_REDUCE_THREADS, ScatterReduceArguments, Shape, SortArguments, SortBuffers};
use crate::types::element::Type;
use crate::{Order, Result};

pub(super) struct Problem<'a> {
    pub call: Call<'a>,
    pub monoid: Monoid,
    pub items: (Items<'a>, Shape),
    /// In each item. More than one come from a zipped expression, which has one column.
    pub fields: u64,
    /// With the unsigned type of their width.
    pub indices: (Items<'a>, Type),
    /// Those of a first launch, less the inputs and what its strategy adds.
    pub arguments: ScatterReduceArguments,
    /// All of the results, as one segment. They may have more groups than an index can name.
    pub results: Shape,
}

impl Problem<'_> {
    /// The kernel `reduce_<name><Monoid, Result, Index, more…>`, of the header of that name.
    pub fn kernel(&self, header: &'static str, more: Arguments) -> Result<Kernel<ScatterReduceArguments>> {
        let name = header.trim_start_matches("scatter_reduce/");
        let (monoid, result, index) = (self.monoid.scatter_type(), self.monoid.result_type(), self.indices.1.name);
        let declaration = Declaration { name, header, max_threads: SCATTER_REDUCE_THREADS };
        self.call.fused_kernel(declaration, &[], format_args!("reduce_{name}<{monoid}, {result}, {index}{more}>"))
    }

    /// Puts the inputs' addresses in the arguments. An expression is stored in scratch, with its fields as columns.
    pub fn store_inputs(&mut self) -> Result<()> {
        let Self { call, arguments, .. } = self;
        let item = Type { bytes: self.monoid.item.bytes * self.fields as usize, ..self.monoid.item };
        arguments.monoid.items = call.in_memory(self.items.0, item, (self.items.1, None))?;
        arguments.monoid.indices =
            call.in_memory(self.indices.0, self.indices.1, (arguments.monoid.plan.shape, None))?;
        arguments.columns *= self.fields;
        arguments.stride *= self.fields;
        Ok(())
    }

    /// Points the stored arguments to sorted indices. Single items move with those. Rows stay where they are, and get
    /// `sources`.
    pub fn sort_by_index(&mut self, order: Order) -> Result<()> {
        let Self { call, monoid, indices: (_, index), arguments, .. } = self;
        let (shape, moves_items) = (arguments.monoid.plan.shape, arguments.stride == 1);
        let (input, value_bytes) =
            if moves_items { (arguments.monoid.items, monoid.item.bytes) } else { (0, size_of::<u32>()) };
        let mut into_scratch = |input, bytes| -> Result<SortBuffers> {
            Ok(SortBuffers { input, alternate: 0, output: call.scratch(shape.longest as usize * bytes)? })
        };
        let (keys, values) = (into_scratch(arguments.monoid.indices, index.bytes)?, into_scratch(input, value_bytes)?);
        arguments.monoid.indices = keys.output;
        *(if moves_items { &mut arguments.monoid.items } else { &mut arguments.sources }) = values.output;

        let value_bytes = value_bytes as u32;
        let sort = SortArguments { shape, keys, values, value_bytes, ..order.arguments(*index)? };
        // SAFETY: the shape is that of the indices, any items are as many, and so is the scratch.
        unsafe { launch_sort(call, *index, sort) }
    }

    /// A vector of items if the rows have whole ones, but no more than make two vectors of totals.
    pub fn columns_at_once(&self) -> u64 {
        let Self { arguments, monoid, .. } = self;
        let vector = items_at_once(monoid.item.bytes).min(2 * items_at_once(monoid.total().bytes));
        if arguments.columns.is_multiple_of(vector) { vector } else { 1 }
    }

    /// Whether every row of the stored items is aligned for so many at once.
    pub fn is_aligned_for(&self, items: u64) -> bool {
        let (arguments, bytes) = (&self.arguments, items * self.monoid.item.bytes as u64);
        arguments.monoid.items.is_multiple_of(bytes) && arguments.stride.is_multiple_of(items)
    }

    /// Whether the items are plain numbers, end to end.
    pub fn has_single_items(&self) -> bool {
        self.arguments.stride == 1 && self.fields == 1
    }

    /// Gives every group the identity.
    pub fn clear_results(&self) -> Result<()> {
        let (address, bytes) = (self.arguments.monoid.results, self.monoid.result.bytes);
        // SAFETY: the shape is that of the results.
        unsafe { launch_sequence(&self.call, self.results, address, bytes, (self.monoid.result_identity(), 0)) }
    }
}
