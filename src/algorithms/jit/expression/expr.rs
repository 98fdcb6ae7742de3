//! The type of an expression, and its leaves.

use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

use super::formula::{Formula, Operand, Place, Scalar, Source};
use super::function::Function;
use crate::algorithms::common::sizes::VECTOR_BYTES;
use crate::types::op::bits_of;
use crate::{Element, Readable};

/// A value of type `T` for each item, computed from buffers, scalars and the item's place.
///
/// Build one with Rust's operators and the methods below, and run it with [`Gpu::transform`](crate::Gpu::transform),
/// [`transform_reduce`](crate::Gpu::transform_reduce) or [`transform_scan`](crate::Gpu::transform_scan), whole or cut
/// into [`rows`](crate::rows) like a buffer. NVRTC compiles one kernel for each form of expression, whatever its
/// scalars.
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
    pub(super) formula: Formula<'a>,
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

    /// The same value for every item. A plain number converts to this.
    pub fn scalar(value: T) -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let scalar =
            Scalar { id: NonZeroU64::MIN.saturating_add(IDS.fetch_add(1, Ordering::Relaxed)), bits: bits_of(value) };
        Self::leaf(|formula| formula.add_scalar(scalar).map(Source::Scalar))
    }

    /// What its kernels need and allow.
    pub fn needs(&self) -> Needs {
        let widths =
            self.formula.operands.iter().map(|operand| if let Operand::Items(_, bytes) = operand { bytes } else { 0 });
        let alignment = VECTOR_BYTES as usize;
        Needs {
            vector_items: alignment / widths.fold(size_of::<T>(), usize::max),
            alignment,
            shared_per_item: size_of::<T>(),
        }
    }
}

impl Expr<'_, u64> {
    /// The item's index in the buffers.
    pub fn index() -> Self {
        Self::leaf(|_| Some(Source::Place(Place::Index)))
    }

    /// The number of the item's row or segment.
    pub fn row() -> Self {
        Self::leaf(|_| Some(Source::Place(Place::Row)))
    }

    /// The item's index within its row or segment.
    pub fn column() -> Self {
        Self::leaf(|_| Some(Source::Place(Place::Column)))
    }
}

impl<'a, T: Value> Expr<'a, T> {
    /// Gives a length to an expression that reads no buffer of items. It takes the place of one of the 8 buffers.
    pub fn with_len(mut self, len: usize) -> Self {
        self.formula.is_too_large |= self.formula.add_operand(Operand::Length(len)).is_none();
        self
    }

    /// Converts as `as` does: a float saturates at an integer's limits, a NaN becomes 0, and `true` becomes 1.
    pub fn cast<U: Element>(self) -> Expr<'a, U> {
        Expr::function(Function::Cast, &[&self.formula])
    }

    pub(super) fn leaf(source: impl FnOnce(&mut Formula<'a>) -> Option<Source>) -> Self {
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

impl<T: Value> fmt::Debug for Expr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Expr<{}>({} steps)", T::NAME, self.formula.steps.iter().count())
    }
}
