//! A checked scatter-reduce, as both of its strategies take it.

use std::fmt::Arguments;

use crate::Result;
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::elementwise::launch::launch_sequence;
use crate::algorithms::jit::{Declaration, Items};
use crate::call::Call;
use crate::runtime::Kernel;
use crate::runtime::abi::{SCATTER_REDUCE_THREADS, ScatterReduceArguments, Shape};
use crate::types::element::Type;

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
    /// The kernel `reduce_<name><Monoid, Result, more…>`, of the header of that name.
    pub fn kernel(&self, header: &'static str, more: Arguments) -> Result<Kernel<ScatterReduceArguments>> {
        let name = header.trim_start_matches("scatter_reduce/");
        let (monoid, result) = (self.monoid.scan_type(), self.monoid.result_type());
        let declaration = Declaration { name, header, max_threads: SCATTER_REDUCE_THREADS };
        self.call.fused_kernel(declaration, &[], format_args!("reduce_{name}<{monoid}, {result}{more}>"))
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

    /// Gives every group the identity.
    pub fn clear_results(&self) -> Result<()> {
        let (address, bytes) = (self.arguments.monoid.results, self.monoid.result.bytes);
        // SAFETY: the shape is that of the results.
        unsafe { launch_sequence(&self.call, self.results, address, bytes, (self.monoid.result_identity(), 0)) }
    }
}
