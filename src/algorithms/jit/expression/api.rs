//! The public methods that run an expression.

use super::expr::Expr;
use super::formula::{Operand, Source};
use super::launch::{Fused, Output};
use super::reduce_each::reduce_each;
use crate::types::buffer::Write;
use crate::types::shape::Segmentation;
use crate::{Buffer, Element, Gpu, InOut, Op, Result, Scan, Shaped, Writable};

/// An [`Expr`] as a whole, or a [`Shaped`] one. It is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an expression",
    label = "not an `Expr`, whole or in a shape",
    note = "pass an `Expr` by value, as in `Expr::of(&buffer) * 2.0` or `rows(Expr::of(&buffer), columns)`"
)]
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
        (&self.buffer, self.segmentation)
    }
}

impl Gpu {
    /// Computes an expression for each item, in one kernel. Places that no segment covers are zero.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[-1f32, 2.0])?;
    /// let x = Expr::of(&items);
    /// assert_eq!(gpu.download(&gpu.transform(x.gt(0.0).select(x, 0.25 * x))?)?, [-0.25, 2.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::WrongLength`] if the expression's buffers differ in length, or if a [`per_row`](Expr::per_row) or
    ///   [`per_column`](Expr::per_column) buffer does not have one value for each.
    /// - [`Error::InvalidArgument`] for more than 64 operations, 8 buffers or 64 scalars; if neither a buffer nor
    ///   [`with_len`](Expr::with_len) gives it a length; or for `per_column` in segments.
    /// - [`Error::TooLarge`] for a length above 2⁴⁴.
    /// - [`Error::NoCompiler`] without NVRTC.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::NoCompiler`]: crate::Error::NoCompiler
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    /// [`Error::WrongLength`]: crate::Error::WrongLength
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
        let (expr, segmentation) = input.parts();
        Fused::new(self, &expr.formula, segmentation, T::TYPE, Output::Items(results))?.transform()
    }

    /// [`transform`](Self::transform), with each result in the place of the item that `change` is given.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (x, mut y) = (gpu.upload(&[1f32, 2.0])?, gpu.upload(&[10f32, 20.0])?);
    /// gpu.transform_in_place(&mut y, |y| y + Expr::of(&x) * 0.5)?;
    /// assert_eq!(gpu.download(&y)?, [10.5, 21.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`transform`](Self::transform).
    pub fn transform_in_place<'a, T: Element>(
        &self,
        mut items: impl InOut<T>,
        change: impl FnOnce(Expr<'a, T>) -> Expr<'a, T>,
    ) -> Result<()> {
        let expr = change(Expr::leaf(|formula| formula.add_operand(Operand::Replaced).map(Source::Items)));
        let (items, segmentation) = items.parts_mut();
        Fused::new(self, &expr.formula, segmentation, T::TYPE, Output::InPlace(items))?.transform()
    }

    /// [`reduce`](Self::reduce) over an expression's values, which are never stored.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu, Op};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (x, y) = (gpu.upload(&[1f32, 2.0])?, gpu.upload(&[3f32, 4.0])?);
    /// assert_eq!(gpu.download(&gpu.transform_reduce(Expr::of(&x) * Expr::of(&y), Op::Sum)?)?, [11.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`transform`](Self::transform) and of [`reduce`](Self::reduce).
    pub fn transform_reduce<'a, T: Element>(&self, input: impl ExprInput<'a, T>, op: Op) -> Result<Buffer<T>> {
        let (expr, segmentation) = input.parts();
        let mut results = self.uninit(segmentation.count(expr.formula.length(None)?)?)?;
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
        let (expr, segmentation) = input.parts();
        Fused::new(self, &expr.formula, segmentation, T::TYPE, Output::Totals(results))?.reduce(op)
    }

    /// Several reductions in one pass: each field of a [zipped](Expr::zip) expression, by its own operator. Each gives
    /// a buffer of one item for each segment.
    ///
    /// Floats give the same bits on every run. They may round differently from those of
    /// [`transform_reduce`](Self::transform_reduce), and a minimum or a maximum may be any one of the zeros or NaNs
    /// that tie for it.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu, Op, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[1f32, 3.0, 5.0, 0.0, 8.0, 2.0])?;
    /// let x = Expr::of(&items);
    /// let [least, greatest] = gpu.transform_reduce_each(rows(Expr::zip([x, x]), 3), [Op::Min, Op::Max])?;
    /// let (least, greatest) = (Expr::per_row(&least), Expr::per_row(&greatest));
    /// let scaled = gpu.transform(rows((x - least) / (greatest - least), 3))?;
    /// assert_eq!(gpu.download(&scaled)?, [0.0, 0.5, 1.0, 0.0, 1.0, 0.25]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::TooLarge`] for more than 12 fields.
    /// - Those of [`transform_reduce`](Self::transform_reduce).
    ///
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn transform_reduce_each<'a, T: Element, const N: usize>(
        &self,
        input: impl ExprInput<'a, [T; N]>,
        ops: [Op; N],
    ) -> Result<[Buffer<T>; N]> {
        let (expr, segmentation) = input.parts();
        let count = segmentation.count(expr.formula.length(None)?)?;
        let results: Vec<_> = (0..N).map(|_| self.uninit(count)).collect::<Result<_>>()?;
        let mut results: [Buffer<T>; N] = results.try_into().expect("there is a buffer for each field");
        self.transform_reduce_each_into(input, ops, results.each_mut())?;
        Ok(results)
    }

    /// [`transform_reduce_each`](Self::transform_reduce_each) into a buffer for each field, of one item for each
    /// segment.
    pub fn transform_reduce_each_into<'a, T: Element, const N: usize>(
        &self,
        input: impl ExprInput<'a, [T; N]>,
        ops: [Op; N],
        results: [&mut impl Writable<T>; N],
    ) -> Result<()> {
        let (expr, segmentation) = input.parts();
        let mut results = results.map(|results| results as &mut dyn Write);
        reduce_each(self, (&expr.formula, segmentation), T::TYPE, &ops, &mut results)
    }

    /// [`scan`](Self::scan) over an expression's values. They are never stored, except in scratch for an
    /// [`axis`](crate::axis).
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu, Op, Scan};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[3, -1, 4, 5])?;
    /// let is_positive = Expr::of(&items).gt(0).cast::<u32>();
    /// assert_eq!(gpu.download(&gpu.transform_scan(is_positive, Scan::exclusive(Op::Sum))?)?, [0, 1, 1, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`transform`](Self::transform) and of [`scan`](Self::scan).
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
        let (expr, segmentation) = input.parts();
        let fused = Fused::new(self, &expr.formula, segmentation, T::TYPE, Output::Items(results))?;
        fused.scan(scan.into().erased())
    }

    fn for_each_value<T: Element>(&self, (expr, segmentation): (&Expr<T>, Segmentation)) -> Result<Buffer<T>> {
        self.one_for_each_of(expr.formula.length(None)?, segmentation)
    }
}
