//! Launches an expression: on its own, or as the input of a reduction or a scan.

use std::fmt;

use super::formula::Formula;
use super::source::{Declaration, Named};
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::sizes::{has_gaps, items_at_once, most_items};
use crate::algorithms::common::tiles::{Tiled, plan_tiles};
use crate::algorithms::reduce::strategy::Strategy;
use crate::call::Call;
use crate::runtime::abi::{self, ExpressionArguments, MonoidArguments, Shape, WorkPlan};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{Size, TransformPolicy};
use crate::types::buffer::Write;
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Op, Result, Scan};

const MAX_THREADS: u32 = 1024;

pub(super) enum Output<'a> {
    Items(&'a mut dyn Write),
    InPlace(&'a mut dyn Write),
    /// One for each segment.
    Totals(&'a mut dyn Write),
}

/// A call whose buffers have been checked against its shape.
pub(super) struct Fused<'a> {
    call: Call<'a>,
    formula: &'a Formula<'a>,
    item: Type,
    shape: Shape,
    arguments: ExpressionArguments,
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
        let shape = call.shape(segmentation, len)?;
        Error::check_length("results", results.items(), if is_total { shape.count as usize } else { len })?;

        let results = call.write(results)?;
        let mut arguments = formula.bind_in_place(&mut call, &shape, is_in_place.then_some((results, item)))?;
        arguments.monoid.results = results;
        Ok(Self { call, formula, item, shape, arguments })
    }

    pub fn transform(self) -> Result<()> {
        let vector_items = self.formula.vector_items(self.item.bytes);
        let copies = (abi::TRANSFORM_BATCH as usize + 1) * vector_items;
        let kernel =
            self.kernel("transform", MAX_THREADS, copies, format_args!("transform<Formula, {vector_items}>"))?;
        // The block that keeps the most threads resident, given the registers that this expression takes.
        let resident = |threads| kernel.resident_blocks(Launch::new(1, threads));
        let mut best = (0, 0);
        for threads in [256, 128, 512, MAX_THREADS] {
            let candidate = (threads * resident(threads)?, threads);
            best = if candidate.0 > best.0 { candidate } else { best };
        }
        let default = TransformPolicy { threads: best.1, waves: 1024 };
        let TransformPolicy { threads, waves } = self.call.policy(Size::of(&self.shape, self.item.bytes), default);

        // Where rows have gaps, each may end in a vector that is only partly full.
        let short_vectors = if has_gaps(&self.shape) { self.shape.count } else { 0 };
        let vectors = most_items(&self.shape).div_ceil(vector_items as u64) + short_vectors;
        let blocks = vectors.div_ceil((threads * abi::TRANSFORM_BATCH).into()).min((waves * resident(threads)?).into());
        let plan = WorkPlan { shape: self.shape, ..Default::default() };
        self.launch(&kernel, MonoidArguments::default(), |_| Ok((Launch::new(blocks, threads), plan)))
    }

    pub fn reduce(self, op: Op) -> Result<()> {
        let (monoid, shape) = (Monoid::new(op, self.item, self.item)?, self.shape);
        let strategy = Strategy::commutative(&shape);
        let body = format_args!("transform_reduce<Formula, {}, {}>", monoid.reduce_type(), strategy as u32);
        let copies = (abi::ROW_VECTORS_IN_FLIGHT as usize + 2) * self.items_at_once();
        let kernel = self.kernel("transform_reduce", strategy.most_threads(), copies, body)?;
        self.launch(&kernel, monoid.arguments(), |call| strategy.plan(call, &kernel, shape, monoid.reduce_widths()))
    }

    pub fn scan(self, scan: Scan<u64>) -> Result<()> {
        let (monoid, shape) = (Monoid::new(scan.op, self.item, self.item)?, self.shape);
        let body = format_args!("transform_scan<Formula, {}>", monoid.scan_type());
        let kernel = self.kernel("transform_scan", abi::TILE_MAX_THREADS, 3 * self.items_at_once(), body)?;
        let plan = |call: &mut Call| plan_tiles(call, &kernel, shape, monoid.scan_widths(), Tiled::Scan);
        self.launch(&kernel, monoid.scan_arguments(scan), plan)
    }

    fn items_at_once(&self) -> usize {
        items_at_once(self.item.bytes) as usize
    }

    fn kernel(
        &self,
        name: &'static str,
        max_threads: u32,
        copies: usize,
        body: fmt::Arguments,
    ) -> Result<Kernel<ExpressionArguments>> {
        let formula = Named { name: "Formula", formula: self.formula, copies };
        self.call.fused_kernel(Declaration { name, header: "jit/expression", max_threads }, &[Some(formula)], body)
    }

    fn launch(
        mut self,
        kernel: &Kernel<ExpressionArguments>,
        monoid: MonoidArguments,
        plan: impl FnOnce(&mut Call) -> Result<(Launch, WorkPlan)>,
    ) -> Result<()> {
        if self.shape.count == 0 {
            return Ok(());
        }
        let (launch, plan) = plan(&mut self.call)?;
        self.arguments.monoid = MonoidArguments { plan, results: self.arguments.monoid.results, ..monoid };
        // SAFETY: `new` checked each buffer against the shape, and a formula reads them only at the item, at its row
        // or at an index that it checks.
        unsafe { self.call.launch(kernel, launch, &self.arguments) }
    }
}
