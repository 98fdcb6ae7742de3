//! Launches an expression: on its own, or as the input of a reduction or a scan.

use super::bound::Bound;
use super::formula::Formula;
use super::source::Declaration;
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::sizes::items_at_once;
use crate::algorithms::common::tiles::{Tiled, plan_tiles};
use crate::algorithms::reduce::axis::plan_axis;
use crate::algorithms::reduce::strategy::{Strategy, UNROLLED_LOADS};
use crate::algorithms::scan::axis::scan_axis;
use crate::call::Call;
use crate::runtime::abi::{
    self, Address, AxisArguments, ExpressionArguments, FusedAxisArguments, MonoidArguments, WorkPlan,
};
use crate::runtime::{Kernel, Launch};
use crate::types::buffer::Write;
use crate::types::element::Type;
use crate::types::shape::{Axis, Segmentation};
use crate::{Error, Gpu, Op, Result, Scan};

const HEADER: &str = "jit/expression";

pub(super) enum Output<'a> {
    Items(&'a mut dyn Write),
    InPlace(&'a mut dyn Write),
    /// One for each segment.
    Totals(&'a mut dyn Write),
}

/// A call whose buffers have been checked against its shape.
pub(super) struct Fused<'a> {
    call: Call<'a>,
    input: Bound<'a>,
    len: usize,
    results: Address,
}

impl<'a> Fused<'a> {
    pub fn new(
        gpu: &'a Gpu,
        formula: &'a Formula<'a>,
        segmentation: Segmentation<'a>,
        item: Type,
        output: Output<'a>,
    ) -> Result<Self> {
        let (is_in_place, is_total) = (matches!(output, Output::InPlace(_)), matches!(output, Output::Totals(_)));
        let (Output::Items(results) | Output::InPlace(results) | Output::Totals(results)) = output;
        let len = formula.length((!is_total).then(|| results.items()))?;
        let mut call = gpu.call()?;
        let (shape, axis) = call.shape_or_axis(segmentation, len)?;
        Error::check_length("results", results.items(), if is_total { shape.count as usize } else { len })?;

        let results = call.write(results)?;
        let input = Bound::new(&mut call, formula, item, (shape, axis), is_in_place.then_some(results))?;
        Ok(Self { call, input, len, results })
    }

    pub fn transform(self) -> Result<()> {
        // SAFETY: `new` checked that there is a result for each item.
        unsafe { self.input.transform(&self.call, self.results) }
    }

    pub fn reduce(self, op: Op) -> Result<()> {
        let (monoid, shape) = (Monoid::new(op, self.input.item, self.input.item)?, self.input.shape);
        if let Some(axis) = self.input.axis {
            return self.reduce_along(axis, monoid);
        }
        let strategy = Strategy::commutative(&shape);
        let body = format_args!("transform_reduce<Formula, {}, {}>", monoid.reduce_type(), strategy as u32);
        let copies = UNROLLED_LOADS * self.items_at_once();
        let declaration =
            Declaration { name: "transform_reduce", header: HEADER, max_threads: strategy.most_threads() };
        let kernel = self.input.kernel(&self.call, declaration, copies, body)?;
        self.launch(&kernel, monoid.arguments(), |call| strategy.plan(call, &kernel, shape, monoid.reduce_widths()))
    }

    fn reduce_along(self, axis: Axis, monoid: Monoid) -> Result<()> {
        let Self { mut call, input, results, .. } = self;
        if input.shape.count == 0 {
            return Ok(());
        }
        let body = format_args!("transform_reduce_axis<{}, {}>", input.type_name(), monoid.reduce_type());
        let copies = (2 * abi::AXIS_REDUCE_LOADS + 1) as usize;
        let declaration =
            Declaration { name: "transform_reduce", header: "jit/axis", max_threads: abi::AXIS_REDUCE_THREADS };
        let kernel = input.kernel(&call, declaration, copies, body)?;
        let (launch, axis) = plan_axis(&mut call, axis, monoid.reduce_widths().total)?;
        let axis = AxisArguments { monoid: MonoidArguments { results, ..monoid.arguments() }, ..axis };
        // SAFETY: `new` checked each buffer against the axis, and the plan brings its own memory.
        unsafe { call.launch(&kernel, launch, &FusedAxisArguments { items: input.arguments, axis }) }
    }

    pub fn scan(mut self, scan: Scan<u64>) -> Result<()> {
        let (monoid, shape) = (Monoid::new(scan.op, self.input.item, self.input.item)?, self.input.shape);
        if let Some(axis) = self.input.axis {
            // That scan takes its items from memory.
            let items = self.input.store(&mut self.call, self.len)?;
            let buffers = MonoidArguments { items, results: self.results, ..monoid.scan_arguments(scan) };
            // SAFETY: the axis fits the stored items, and the results are as many.
            return unsafe { scan_axis(&mut self.call, axis, monoid, buffers) };
        }
        let body = format_args!("transform_scan<Formula, {}>", monoid.scan_type());
        let declaration = Declaration { name: "transform_scan", header: HEADER, max_threads: abi::TILE_MAX_THREADS };
        let kernel = self.input.kernel(&self.call, declaration, 3 * self.items_at_once(), body)?;
        let plan = |call: &mut Call| plan_tiles(call, &kernel, shape, monoid.scan_widths(), Tiled::Scan);
        self.launch(&kernel, monoid.scan_arguments(scan), plan)
    }

    fn items_at_once(&self) -> usize {
        items_at_once(self.input.item.bytes) as usize
    }

    fn launch(
        mut self,
        kernel: &Kernel<ExpressionArguments>,
        monoid: MonoidArguments,
        plan: impl FnOnce(&mut Call) -> Result<(Launch, WorkPlan)>,
    ) -> Result<()> {
        if self.input.shape.count == 0 {
            return Ok(());
        }
        let (launch, plan) = plan(&mut self.call)?;
        self.input.arguments.monoid = MonoidArguments { plan, results: self.results, ..monoid };
        // SAFETY: `new` checked each buffer against the shape, and a formula reads them only at the item, at its row
        // or at an index that it checks.
        unsafe { self.call.launch(kernel, launch, &self.input.arguments) }
    }
}
