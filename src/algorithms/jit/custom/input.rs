//! The two kinds of input of an operator's kernels: `StoredInput` and `ComputedInput` in the headers.

use std::fmt;

use super::function::Function;
use crate::Result;
use crate::algorithms::common::sizes::items_at_once;
use crate::algorithms::jit::{Formula, Named};
use crate::algorithms::reduce::strategy::UNROLLED_LOADS;
use crate::call::Call;
use crate::runtime::Kernel;
use crate::runtime::abi::{Address, CustomArguments, ExpressionArguments, FusedCustomArguments, Mirrored};

pub(super) trait OperatorInput {
    type Arguments: Mirrored;

    /// [`Function::kernel`] for a template of `device/jit/custom.cuh`, with this input.
    fn kernel(
        &self,
        function: &Function,
        call: &Call,
        template: &str,
        threads: u32,
        more: fmt::Arguments,
    ) -> Result<Kernel<Self::Arguments>>;

    /// Adds the items to a kernel's other arguments.
    fn arguments(self, custom: CustomArguments) -> Self::Arguments;
}

pub(super) struct Stored(pub Address);

impl OperatorInput for Stored {
    type Arguments = CustomArguments;

    fn kernel(
        &self,
        function: &Function,
        call: &Call,
        template: &str,
        threads: u32,
        more: fmt::Arguments,
    ) -> Result<Kernel<CustomArguments>> {
        function.kernel(call, "jit/custom", template, threads, more)
    }

    fn arguments(self, custom: CustomArguments) -> CustomArguments {
        CustomArguments { items: self.0, ..custom }
    }
}

/// A formula, and what binding it gave.
pub(super) struct Computed<'a>(pub &'a Formula<'a>, pub ExpressionArguments);

impl OperatorInput for Computed<'_> {
    type Arguments = FusedCustomArguments;

    fn kernel(
        &self,
        function: &Function,
        call: &Call,
        template: &str,
        threads: u32,
        more: fmt::Arguments,
    ) -> Result<Kernel<FusedCustomArguments>> {
        // The reduction of rows has the most.
        let copies = UNROLLED_LOADS * items_at_once(function.item_bytes()) as usize;
        let formula = Named { name: "Formula", formula: self.0, copies };
        let more = format_args!("{more}, warpkit::detail::ComputedInput<warpkit::detail::Formula>");
        function.kernel_with(Some(formula), call, "jit/custom_input", template, threads, more)
    }

    fn arguments(self, custom: CustomArguments) -> FusedCustomArguments {
        FusedCustomArguments { items: self.1, custom }
    }
}
