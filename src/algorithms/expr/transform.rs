//! Runs an expression: on its own, or as the input of a reduction or a scan.

use std::fmt;
use std::io::Cursor;

use super::formula::{Formula, Operand, Source};
use super::source::Declaration;
use super::{Expr, Needs};
use crate::algorithms::fold::{Strategy, Tiled, most_items, plan_tiles};
use crate::algorithms::monoid::Monoid;
use crate::call::Call;
use crate::runtime::abi::{self, Address, ExpressionArguments, Mirrored, MonoidArguments, Shape, WorkPlan};
use crate::runtime::{Kernel, Launch, MAX_CACHE_KEY};
use crate::tuning::{Size, TransformPolicy};
use crate::types::buffer::Write;
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Buffer, Element, Error, Gpu, InOut, Op, Result, Scan, Shaped, Writable};

const MAX_THREADS: u32 = 1024;
/// Beyond any buffer, and far from overflowing a count of items.
const MAX_LENGTH: u64 = 1 << 44;

/// An [`Expr`] as a whole, or a [`Shaped`] one. It is sealed.
pub trait ExprInput<'a, T>: sealed::Parts<'a, T> {}

mod sealed {
    use super::*;

    pub trait Parts<'a, T> {
        fn parts(&self) -> (&Expr<'a, T>, Segmentation<'_>);
    }
}

impl<'a, T> ExprInput<'a, T> for Expr<'a, T> {}
impl<'a, T> sealed::Parts<'a, T> for Expr<'a, T> {
    fn parts(&self) -> (&Expr<'a, T>, Segmentation<'_>) {
        (self, Segmentation::Whole)
    }
}

impl<'a, T> ExprInput<'a, T> for Shaped<'_, Expr<'a, T>> {}
impl<'a, T> sealed::Parts<'a, T> for Shaped<'_, Expr<'a, T>> {
    fn parts(&self) -> (&Expr<'a, T>, Segmentation<'_>) {
        (&self.buffer, self.cut)
    }
}

impl Gpu {
    /// Computes an expression for each item, in one kernel. Places that no segment covers are zero.
    ///
    /// ```no_run
    /// use warpkit::{Expr, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[-1f32, 2.0])?;
    /// let x = Expr::of(&items);
    /// assert_eq!(gpu.download(&gpu.transform(x.gt(0.0).select(x, 0.25 * x))?)?, [-0.25, 2.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn transform<'a, T: Element>(&self, input: impl ExprInput<'a, T>) -> Result<Buffer<T>> {
        let mut results = self.for_each_value(input.parts())?;
        self.transform_into(input, &mut results)?;
        Ok(results)
    }

    /// [`transform`](Self::transform) into a buffer as long as the expression. Places that no segment covers are not
    /// written.
    pub fn transform_into<'a, T: Element>(
        &self,
        input: impl ExprInput<'a, T>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        let (expr, cut) = input.parts();
        Fused::new(self, &expr.formula, cut, T::TYPE, Output::Items(results))?.transform(expr.needs())
    }

    /// [`transform`](Self::transform), with each result in the place of the item that `change` is given.
    ///
    /// ```no_run
    /// # let gpu = warpkit::Gpu::new(0)?;
    /// let (x, mut y) = (gpu.upload(&[1f32, 2.0])?, gpu.upload(&[10f32, 20.0])?);
    /// gpu.transform_in_place(&mut y, |y| y + warpkit::Expr::of(&x) * 0.5)?;
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn transform_in_place<'a, T: Element>(
        &self,
        mut items: impl InOut<T>,
        change: impl FnOnce(Expr<'a, T>) -> Expr<'a, T>,
    ) -> Result<()> {
        let expr = change(Expr::leaf(|formula| formula.add_operand(Operand::Replaced).map(Source::Items)));
        let (items, cut) = items.parts_mut();
        Fused::new(self, &expr.formula, cut, T::TYPE, Output::InPlace(items))?.transform(expr.needs())
    }

    /// [`reduce`](Self::reduce) over an expression's values, which are never stored.
    ///
    /// ```no_run
    /// use warpkit::{Expr, Gpu, Op};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (x, y) = (gpu.upload(&[1f32, 2.0])?, gpu.upload(&[3f32, 4.0])?);
    /// assert_eq!(gpu.download(&gpu.transform_reduce(Expr::of(&x) * Expr::of(&y), Op::Sum)?)?, [11.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn transform_reduce<'a, T: Element>(&self, input: impl ExprInput<'a, T>, op: Op) -> Result<Buffer<T>> {
        let (expr, cut) = input.parts();
        let mut results = self.uninit(cut.count(expr.formula.length(None)?)?)?;
        self.transform_reduce_into(input, op, &mut results)?;
        Ok(results)
    }

    /// [`transform_reduce`](Self::transform_reduce) into a buffer of one item for each segment.
    pub fn transform_reduce_into<'a, T: Element>(
        &self,
        input: impl ExprInput<'a, T>,
        op: Op,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        let (expr, cut) = input.parts();
        Fused::new(self, &expr.formula, cut, T::TYPE, Output::Totals(results))?.reduce(op)
    }

    /// [`scan`](Self::scan) over an expression's values, which are never stored.
    pub fn transform_scan<'a, T: Element>(
        &self,
        input: impl ExprInput<'a, T>,
        scan: impl Into<Scan<T>>,
    ) -> Result<Buffer<T>> {
        let mut results = self.for_each_value(input.parts())?;
        self.transform_scan_into(input, scan, &mut results)?;
        Ok(results)
    }

    /// [`transform_scan`](Self::transform_scan) into a buffer as long as the expression.
    pub fn transform_scan_into<'a, T: Element>(
        &self,
        input: impl ExprInput<'a, T>,
        scan: impl Into<Scan<T>>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        let (expr, cut) = input.parts();
        let fused = Fused::new(self, &expr.formula, cut, T::TYPE, Output::Items(results))?;
        fused.scan(scan.into().erased())
    }

    fn for_each_value<T: Element>(&self, (expr, cut): (&Expr<T>, Segmentation)) -> Result<Buffer<T>> {
        let len = expr.formula.length(None)?;
        if cut.covers_all() { self.uninit(len) } else { self.zeros(len) }
    }
}

impl<'a> Formula<'a> {
    /// The formula's buffers and scalars, for a kernel. `replaced` are the items of an in-place transform.
    pub(super) fn bind(
        &self,
        call: &mut Call<'a>,
        shape: &Shape,
        replaced: Option<(Address, Type)>,
    ) -> Result<ExpressionArguments> {
        let mut arguments = ExpressionArguments::default();
        for (slot, operand) in self.operands.iter().enumerate() {
            arguments.buffers[slot] = match operand {
                Operand::Items(buffer, _) => call.read(buffer)?,
                Operand::PerRow(values) => {
                    Error::check_length("a buffer of values per row", values.items(), shape.count as usize)?;
                    call.read(values)?
                }
                Operand::Replaced => {
                    // The closure may have smuggled its argument out, to a call with other results.
                    let mut uses = self.steps.iter().filter(|step| step.source == Source::Items(slot as u8));
                    let own = replaced.filter(|(_, item)| uses.all(|step| step.type_name == item.name));
                    let (what, expected) = ("the items of an in-place transform", "used only in that transform");
                    own.ok_or(Error::InvalidArgument { what, expected })?.0
                }
                Operand::Length(_) => 0,
            };
        }
        arguments.scalars.iter_mut().zip(self.scalars.iter()).for_each(|(bits, scalar)| *bits = scalar.bits);
        Ok(arguments)
    }

    /// The kernel that runs `body`, which must determine `declaration`.
    pub(super) fn kernel<A: Mirrored>(
        &self,
        call: &Call,
        name: &str,
        declaration: Declaration,
        body: fmt::Arguments,
    ) -> Result<Kernel<A>> {
        let mut cache_key = Cursor::new([0; MAX_CACHE_KEY]);
        let written =
            std::io::Write::write_fmt(&mut cache_key, body).and_then(|()| self.write_cache_key(&mut cache_key));
        written.expect("a cache key has room for the longest formula");
        let cache_key = &cache_key.get_ref()[..cache_key.position() as usize];
        let source = |name: &str, arguments: &str| self.program(name, arguments, declaration, &body.to_string());
        call.generated_kernel(format_args!("{name}_kernel"), cache_key, "", source)
    }

    /// The one length of the buffers of items, and of `results` if there is a result for each.
    pub(super) fn length(&self, results: Option<usize>) -> Result<usize> {
        Error::check(!self.is_too_large, "an expression", "within 64 steps, 8 buffers and 16 scalars")?;
        let mut lengths = self.operands.iter().filter_map(|operand| match operand {
            Operand::Items(buffer, _) => Some(buffer.items()),
            Operand::Length(len) => Some(len),
            Operand::PerRow(_) | Operand::Replaced => None,
        });
        let no_length = Error::InvalidArgument { what: "an expression without buffers", expected: "given `with_len`" };
        let len = lengths.next().or(results).ok_or(no_length)?;
        lengths.try_for_each(|other| Error::check_length("a buffer of the expression", other, len))?;
        Error::check_length("results", results.unwrap_or(len), len)?;
        Error::check_limit("an expression's length", len as u64, MAX_LENGTH).map(|()| len)
    }
}

enum Output<'a> {
    Items(&'a mut dyn Write),
    InPlace(&'a mut dyn Write),
    /// One for each segment.
    Totals(&'a mut dyn Write),
}

/// A call whose buffers have been checked against its shape.
struct Fused<'a> {
    call: Call<'a>,
    formula: &'a Formula<'a>,
    item: Type,
    shape: Shape,
    arguments: ExpressionArguments,
}

impl<'a> Fused<'a> {
    fn new(
        gpu: &'a Gpu,
        formula: &'a Formula<'a>,
        cut: Segmentation<'a>,
        item: Type,
        output: Output<'a>,
    ) -> Result<Self> {
        let (is_in_place, is_total) = (matches!(output, Output::InPlace(_)), matches!(output, Output::Totals(_)));
        let (Output::Items(results) | Output::InPlace(results) | Output::Totals(results)) = output;
        let len = formula.length((!is_total).then(|| results.items()))?;
        let mut call = gpu.call()?;
        let shape = call.shape(cut, len)?;
        Error::check_length("results", results.items(), if is_total { shape.count as usize } else { len })?;

        let results = call.write(results)?;
        let mut arguments = formula.bind(&mut call, &shape, is_in_place.then_some((results, item)))?;
        arguments.monoid.results = results;
        Ok(Self { call, formula, item, shape, arguments })
    }

    fn transform(self, Needs { vector_items, .. }: Needs) -> Result<()> {
        let kernel = self.kernel("transform", MAX_THREADS, format_args!("transform<Formula, {vector_items}>"))?;
        // The block that keeps the most threads resident, given the registers that this expression takes.
        let resident = |threads| kernel.resident_blocks(Launch::new(1, threads));
        let mut best = (0, 0);
        for threads in [256, 128, 512, MAX_THREADS] {
            let candidate = (threads * resident(threads)?, threads);
            best = if candidate.0 > best.0 { candidate } else { best };
        }
        let default = TransformPolicy { threads: best.1, waves: 1024 };
        let TransformPolicy { threads, waves } = self.call.policy(Size::of(&self.shape, self.item.bytes), default);

        let short_vectors = if self.shape.stride > self.shape.longest { self.shape.count } else { 0 };
        let vectors = most_items(&self.shape).div_ceil(vector_items as u64) + short_vectors;
        let blocks = vectors.div_ceil((threads * abi::TRANSFORM_BATCH).into()).min((waves * resident(threads)?).into());
        let plan = WorkPlan { shape: self.shape, ..Default::default() };
        self.launch(&kernel, MonoidArguments::default(), |_| Ok((Launch::new(blocks, threads), plan)))
    }

    fn reduce(self, op: Op) -> Result<()> {
        let (monoid, shape) = (Monoid::new(op, self.item, self.item)?, self.shape);
        let strategy = Strategy::commutative(&shape);
        let body = format_args!("transform_reduce<Formula, {}, {}>", monoid.reduce_type(), strategy as u32);
        let kernel = self.kernel("transform_reduce", strategy.most_threads(), body)?;
        self.launch(&kernel, monoid.arguments(), |call| strategy.plan(call, &kernel, shape, monoid.reduce_widths()))
    }

    fn scan(self, scan: Scan<u64>) -> Result<()> {
        let (monoid, shape) = (Monoid::new(scan.op, self.item, self.item)?, self.shape);
        let body = format_args!("transform_scan<Formula, {}>", monoid.scan_type());
        let kernel = self.kernel("transform_scan", abi::TILE_MAX_THREADS, body)?;
        let plan = |call: &mut Call| plan_tiles(call, &kernel, shape, monoid.scan_widths(), Tiled::Scan);
        self.launch(&kernel, monoid.scan_arguments(scan), plan)
    }

    fn kernel(&self, name: &str, max_threads: u32, body: fmt::Arguments) -> Result<Kernel<ExpressionArguments>> {
        self.formula.kernel(&self.call, name, Declaration { header: "jit/expression", max_threads }, body)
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
        // SAFETY: `new` checked each buffer against the shape, and a formula reads them only at the item or its row.
        unsafe { self.call.launch(kernel, launch, &self.arguments) }
    }
}
