//! The type of an expression, and its leaves.

use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{any, fmt};

use super::formula::{Formula, Limit, Operand, Place, Scalar, Source};
use super::function::Function;
use crate::algorithms::common::sizes::VECTOR_BYTES;
use crate::types::op::bits_of;
use crate::{AnyIndex, Element, Readable};

/// A value of type `T` for each item, computed from buffers, scalars and the item's place.
///
/// Build one with Rust's operators and the methods below, and run it with [`Gpu::transform`](crate::Gpu::transform),
/// [`transform_reduce`](crate::Gpu::transform_reduce) or [`transform_scan`](crate::Gpu::transform_scan), whole or cut
/// into [`rows`](crate::rows) like a buffer. NVRTC compiles one kernel for each form of expression, whatever its
/// scalars. An expression can also stand in for a buffer wherever a call takes an [`AnyInput`](crate::AnyInput).
///
#[doc = gpu_example!()]
/// use warpkit::{Expr, Gpu, Op, rows};
///
/// let gpu = Gpu::new(0)?;
/// let logits = gpu.upload(&[1f32, 2.0, 3.0, 0.0, 0.0, 0.0])?;
/// let best = gpu.reduce(rows(&logits, 3), Op::Max)?;
/// let weights = ((Expr::of(&logits) - Expr::per_row(&best)) / 0.8).exp();
/// let totals = gpu.transform_reduce(rows(weights, 3), Op::Sum)?;
/// let probabilities = gpu.transform(rows(weights / Expr::per_row(&totals), 3))?;
/// assert_eq!(gpu.download(&probabilities)?[3..], [1.0 / 3.0; 3]);
/// # Ok::<(), warpkit::Error>(())
/// ```
///
/// Operands have one type, as in Rust:
///
/// ```compile_fail
/// let sum = warpkit::Expr::scalar(1f32) + warpkit::Expr::scalar(1f64);
/// ```
///
/// Integers wrap, shifts take their count modulo the width, `x / 0` is 0 and `x % 0` is `x`. Each operation on floats
/// rounds once, and those on `f16` and `bf16` go through `f32`. An expression has at most 64 distinct operations, 8
/// buffers and 64 scalars.
#[derive(Clone, Copy)]
#[must_use]
pub struct Expr<'a, T> {
    pub(crate) formula: Formula<'a>,
    value: PhantomData<T>,
}

/// What an expression needs and allows, from [`Expr::needs`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// The items that a thread of a transform moves at once.
    pub vector_items: usize,
    /// The alignment in bytes at which every buffer is moved in vectors. Any other works, item by item.
    pub alignment: usize,
    /// The shared memory in bytes for each item of a scan, or of a reduction by segments. Other kernels stage nothing.
    pub shared_per_item: usize,
}

mod sealed {
    /// An element type, or `bool`.
    pub trait Value: Copy {
        /// Behind a second reference, so that a step of a formula holds one word and not two.
        const NAME: &'static &'static str;
    }

    impl<T: crate::Element> Value for T {
        const NAME: &'static &'static str = &T::TYPE.name;
    }

    impl Value for bool {
        const NAME: &'static &'static str = &"bool";
    }
}
pub(super) use sealed::Value;

impl<'a, T: Element> Expr<'a, T> {
    /// The items of a buffer. All such buffers of an expression must have one length.
    pub fn of(buffer: &'a impl Readable<T>) -> Self {
        Self::leaf(|formula| formula.add_operand(Operand::Items(buffer, size_of::<T>())).map(Source::Items))
    }

    /// The value for the item's row or segment, from a buffer that has one for each. A whole buffer is one row, so this
    /// also reads a scalar that is on the device.
    pub fn per_row(values: &'a impl Readable<T>) -> Self {
        Self::leaf(|formula| formula.add_operand(Operand::PerRow(values)).map(Source::PerRow))
    }

    /// The value for the item's [`column`](Expr::column), from a buffer that has one for each.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu, Op, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (matrix, vector) = (gpu.upload(&[1, 2, 3, 4])?, gpu.upload(&[10, 1])?);
    /// let products = rows(Expr::of(&matrix) * Expr::per_column(&vector), 2);
    /// assert_eq!(gpu.download(&gpu.transform_reduce(products, Op::Sum)?)?, [12, 34]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// [`segments`](crate::segments) have no number of columns, so the call refuses them. There,
    /// [`gather`](Self::gather) by the column.
    pub fn per_column(values: &'a impl Readable<T>) -> Self {
        Self::function(Function::Gather, &[&Self::table(Operand::PerColumn(values)), &Expr::column().formula])
    }

    /// `items[index]`, or `fill` if the index is negative, out of range or [`Index::NONE`](crate::Index::NONE).
    ///
    /// The buffer may have any length. The expression's is that of the indices.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (prices, parts) = (gpu.upload(&[5f32, 7.0])?, gpu.upload(&[1i32, -1, 0, 2])?);
    /// let price = Expr::gather(&prices, Expr::of(&parts), 0.0);
    /// assert_eq!(gpu.download(&gpu.transform(price * 2.0)?)?, [14.0, 0.0, 10.0, 0.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn gather<I: AnyIndex>(items: &'a impl Readable<T>, index: Expr<'a, I>, fill: impl Into<Self>) -> Self {
        Self::function(Function::Gather, &[&Self::table(Operand::Table(items)), &index.formula, &fill.into().formula])
    }

    /// The same value for every item. A plain number converts to this.
    pub fn scalar(value: T) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let scalar =
            Scalar { id: NonZeroU64::MIN.saturating_add(IDS.fetch_add(1, Ordering::Relaxed)), bits: bits_of(value) };
        Self::leaf(|formula| formula.add_scalar(scalar).map(Source::Scalar))
    }

    /// The same bits as another type of the same size, as `f32::to_bits` and `f32::from_bits` give them.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let depths = gpu.upload(&[1f32, 8.0])?;
    /// assert_eq!(gpu.download(&gpu.transform(Expr::of(&depths).bit_cast::<u32>() >> 23)?)?, [127, 130]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// Another size does not compile:
    ///
    /// ```compile_fail,E0080
    /// let wider = warpkit::Expr::scalar(1f32).bit_cast::<u64>();
    /// ```
    pub fn bit_cast<U: Element>(self) -> Expr<'a, U> {
        const { assert!(size_of::<T>() == size_of::<U>(), "`bit_cast` needs a type of the same size") };
        Expr::function(Function::BitCast, &[&self.formula])
    }

    /// What its kernels need and allow.
    pub fn needs(&self) -> Needs {
        Needs {
            vector_items: self.formula.vector_items(size_of::<T>()),
            alignment: VECTOR_BYTES as usize,
            shared_per_item: size_of::<T>(),
        }
    }

    fn table(operand: Operand<'a>) -> Formula<'a> {
        Self::leaf(|formula| formula.add_operand(operand).map(Source::Table)).formula
    }
}

impl<'a> Expr<'a, bool> {
    /// Whether a bit of a bitmap is set. Each byte's lowest bit comes first, as in Arrow.
    ///
    /// It is false if the index is negative, out of range or [`Index::NONE`](crate::Index::NONE). For each item's own
    /// bit, pass [`Expr::index`].
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu, Op};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (prices, validity) = (gpu.upload(&[5, 99, 9])?, gpu.upload(&[0b101u8])?);
    /// let price = Expr::bit(&validity, Expr::index()).select(Expr::of(&prices), 0);
    /// assert_eq!(gpu.download(&gpu.transform_reduce(price, Op::Sum)?)?, [14]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn bit<I: AnyIndex>(bitmap: &'a impl Readable<u8>, index: Expr<'a, I>) -> Self {
        Self::function(Function::Bit, &[&Expr::<u8>::table(Operand::Table(bitmap)), &index.formula])
    }
}

impl<'a, T: Element, const N: usize> Expr<'a, [T; N]> {
    /// Several values for each item, as an array. What they have in common is loaded and computed once.
    ///
    /// It has no operators of its own. It can be the items of a [`select`](crate::Gpu::select), the input of an
    /// [`Operator`](crate::Operator) on a struct of `N` fields, or that of
    /// [`transform_reduce_each`](crate::Gpu::transform_reduce_each).
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (xs, ys) = (gpu.upload(&[1, -2, 3])?, gpu.upload(&[10, 20, 30])?);
    /// let (x, y) = (Expr::of(&xs), Expr::of(&ys));
    /// let points = gpu.select(Expr::zip([x, y + x]), x.gt(0))?;
    /// assert_eq!(gpu.download(&points.items)?[..2], [[1, 11], [3, 33]]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// The values share one expression's limits, and each counts as an operation. An empty array does not compile.
    pub fn zip(values: [Expr<'a, T>; N]) -> Self {
        const { assert!(N > 0, "`zip` needs at least one expression") };
        let zip = |arguments: &[&Formula<'a>]| Formula::function(Function::Zip, T::NAME, arguments);
        let formula = values[1..].iter().fold(zip(&[&values[0].formula]), |all, next| zip(&[&all, &next.formula]));
        Self { formula, value: PhantomData }
    }
}

impl Expr<'_, u64> {
    /// The item's index in the buffers.
    pub fn index() -> Self {
        Self::leaf(|_| Ok(Source::Place(Place::Index)))
    }

    /// The number of the item's row or segment. The lines of an [`axis`](crate::axis) count as `[outer][inner]`.
    pub fn row() -> Self {
        Self::leaf(|_| Ok(Source::Place(Place::Row)))
    }

    /// The item's index within its row or segment, or along an [`axis`](crate::axis).
    pub fn column() -> Self {
        Self::leaf(|_| Ok(Source::Place(Place::Column)))
    }
}

impl<'a, T: Value> Expr<'a, T> {
    /// Gives a length to an expression that reads no buffer of items. It takes the place of one of the 8 buffers.
    pub fn with_len(self, len: usize) -> Self {
        Self { formula: self.formula.extended(|formula| formula.add_operand(Operand::Length(len))), ..self }
    }

    /// Converts as `as` does: a float saturates at an integer's limits, a NaN becomes 0, and `true` becomes 1.
    pub fn cast<U: Element>(self) -> Expr<'a, U> {
        Expr::function(Function::Cast, &[&self.formula])
    }

    pub(super) fn leaf(source: impl FnOnce(&mut Formula<'a>) -> Result<Source, Limit>) -> Self {
        Self { formula: Formula::leaf(T::NAME, source), value: PhantomData }
    }

    pub(super) fn function(function: Function, arguments: &[&Formula<'a>]) -> Self {
        Self { formula: Formula::function(function, T::NAME, arguments), value: PhantomData }
    }
}

impl<T: Element> From<T> for Expr<'_, T> {
    fn from(value: T) -> Self {
        Self::scalar(value)
    }
}

impl<T> fmt::Debug for Expr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr<{}>({} steps)", any::type_name::<T>(), self.formula.steps.iter().count())
    }
}
