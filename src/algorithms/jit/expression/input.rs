//! Arguments that may be a buffer or an expression.

use bytemuck::Pod;

use super::expr::Expr;
use super::formula::Formula;
use crate::types::buffer::{Of, Read};
use crate::types::shape::{Parts, Segmentation};
use crate::{Buffer, Error, Gpu, Result, Shaped};

/// An [`Input`](crate::Input), or an [`Expr`] in its place: whole, or in a shape as a buffer would be. It is sealed.
///
/// NVRTC compiles the expression into the algorithm's kernel on first use, so its values are never stored. Only
/// top-k, the k-th value and a scatter-reduce into many groups store them, in scratch. The call may then also return the
/// errors of [`Gpu::transform`](crate::Gpu::transform). An expression without [`Expr::of`] needs
/// [`with_len`](Expr::with_len).
///
#[doc = gpu_example!()]
/// use warpkit::{Bins, Expr, Gpu, first};
///
/// let gpu = Gpu::new(0)?;
/// let (ages, count) = (gpu.upload(&[4u32, 25, 29, 13])?, gpu.upload(&[3u32])?);
/// let decades = first(Expr::of(&ages) / 10, &count);
/// assert_eq!(gpu.download(&gpu.histogram(decades, Bins::integers(3))?)?, [1, 0, 2]);
/// # Ok::<(), warpkit::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an input on the device",
    label = "not a reference to a device buffer, nor an `Expr`",
    note = "pass `&buffer`, an `Expr` by value, or either in a shape such as `first(&buffer, &count)`",
    note = "`gpu.upload(&items)?` copies a slice of the host to the device"
)]
pub trait AnyInput<T>: sealed::AnyParts + Of<T> {}

/// A [`Readable`](crate::Readable) buffer, or an [`Expr`] in its place, where another argument gives the shape. It is
/// sealed.
///
/// The expression is compiled as that of an [`AnyInput`] is. It needs no length of its own.
///
#[doc = gpu_example!()]
/// use warpkit::{Expr, Gpu, Op};
///
/// let gpu = Gpu::new(0)?;
/// let (shops, prices) = (gpu.upload(&[7u32, 7, 2])?, gpu.upload(&[1f32, 2.0, 4.0])?);
/// let with_tax = Expr::of(&prices) * 1.5;
/// assert_eq!(gpu.download(&gpu.reduce_by_key(&shops, &with_tax, Op::Sum)?.totals)?[..2], [4.5, 6.0]);
/// # Ok::<(), warpkit::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer or an expression of `{T}` on the device",
    label = "not a device buffer or an `Expr` of `{T}`",
    note = "pass a reference to a `Buffer`, to another `Readable` buffer, or to an `Expr`",
    note = "`gpu.upload(&items)?` copies a slice of the host to the device"
)]
pub trait AnyReadable<T>: sealed::AnyItems + Of<T> {}

pub(crate) use sealed::Items;
mod sealed {
    use super::*;

    pub trait AnyParts {
        fn any_parts(&self) -> AnyColumn<'_>;
    }

    pub trait AnyItems {
        fn any_items(&self) -> Items<'_>;
    }

    /// Where an algorithm's items come from.
    #[derive(Clone, Copy)]
    pub enum Items<'a> {
        Stored(&'a dyn Read),
        Computed(&'a Formula<'a>),
    }
}

/// Items and their segmentation, without their type.
pub(crate) type AnyColumn<'a> = (Items<'a>, Segmentation<'a>);

impl<T> Of<T> for Expr<'_, T> {}

#[diagnostic::do_not_recommend]
impl<T, I: sealed::AnyParts + Of<T>> AnyInput<T> for I {}

impl<I: Parts> sealed::AnyParts for I {
    fn any_parts(&self) -> AnyColumn<'_> {
        let (items, segmentation) = self.parts();
        (Items::Stored(items), segmentation)
    }
}

impl<T> sealed::AnyParts for Expr<'_, T> {
    fn any_parts(&self) -> AnyColumn<'_> {
        (Items::Computed(&self.formula), Segmentation::Whole)
    }
}

impl<T> sealed::AnyParts for Shaped<'_, Expr<'_, T>> {
    fn any_parts(&self) -> AnyColumn<'_> {
        (Items::Computed(&self.buffer.formula), self.segmentation)
    }
}

#[diagnostic::do_not_recommend]
impl<T, B: sealed::AnyItems + Of<T>> AnyReadable<T> for B {}

impl<B: Read> sealed::AnyItems for B {
    fn any_items(&self) -> Items<'_> {
        Items::Stored(self)
    }
}

impl<T> sealed::AnyItems for Expr<'_, T> {
    fn any_items(&self) -> Items<'_> {
        Items::Computed(&self.formula)
    }
}

impl<'a> Items<'a> {
    pub(crate) fn count(self) -> Result<usize> {
        match self {
            Self::Stored(items) => Ok(items.items()),
            Self::Computed(formula) => formula.length(None),
        }
    }

    /// Refuses any other number of items. An expression with no length of its own fits every one.
    pub(crate) fn check_count(self, what: &'static str, len: usize) -> Result<()> {
        match self {
            Self::Stored(items) => Error::check_length(what, items.items(), len),
            Self::Computed(formula) => formula.check_length(what, len),
        }
    }

    /// The formula that gives these items. That of a buffer reads unsigned integers of so many bytes.
    pub(crate) fn formula(self, bytes: usize) -> Formula<'a> {
        match self {
            Self::Stored(items) => Formula::of_bits(items, bytes),
            Self::Computed(formula) => *formula,
        }
    }
}

impl Gpu {
    /// As [`one_for_each_item`](Self::one_for_each_item), where the items may be computed.
    pub(crate) fn one_for_each_value<R: Pod>(&self, (items, segmentation): AnyColumn) -> Result<Buffer<R>> {
        self.one_for_each_of(items.count()?, segmentation)
    }
}
