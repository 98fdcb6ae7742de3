//! The one idea of shape: how a buffer is cut into the segments that an algorithm treats separately.

use crate::types::buffer::{Of, Read, Write};
use crate::types::element::Kind;
use crate::{AnyIndex, Error, Index, Readable, Result, Writable};

/// A buffer and a way to cut it, from [`rows`], [`strided_rows`], [`ragged_rows`], [`segments`], [`first`] or
/// [`axis`].
#[derive(Clone, Copy)]
pub struct Shaped<'a, B> {
    pub(crate) buffer: B,
    pub(crate) segmentation: Segmentation<'a>,
}

/// Cuts a buffer into rows of `columns` items. Its length must be a multiple of that.
pub fn rows<B>(buffer: B, columns: usize) -> Shaped<'static, B> {
    strided_rows(buffer, columns, columns)
}

/// Cuts a buffer into rows of `columns` items that start `stride` items apart.
///
/// What lies between the rows is neither read nor written. The buffer may end anywhere in the last row's padding.
pub fn strided_rows<B>(buffer: B, columns: usize, stride: usize) -> Shaped<'static, B> {
    Shaped { buffer, segmentation: Segmentation::Rows { columns, stride } }
}

/// Cuts a padded matrix into rows of `columns` items, of which row `i` uses only the first `lengths[i]`.
///
/// The lengths stay on the device, which clamps each to its row: a negative one counts as 0. The padding is neither
/// read nor written.
///
#[doc = gpu_example!()]
/// use warpkit::{Gpu, Op, ragged_rows};
///
/// let gpu = Gpu::new(0)?;
/// let (scores, lengths) = (gpu.upload(&[1, 2, 99, 3, 4, 5])?, gpu.upload(&[2i32, 3])?);
/// let sums = gpu.reduce(ragged_rows(&scores, 3, &lengths), Op::Sum)?;
/// assert_eq!(gpu.download(&sums)?, [3, 12]);
/// # Ok::<(), warpkit::Error>(())
/// ```
///
/// # Errors
///
/// The algorithm that takes it returns [`Error::BadRows`] unless the buffer's length is a multiple of `columns`, and
/// [`Error::WrongLength`] unless there is a length for each row.
pub fn ragged_rows<B, I: AnyIndex>(buffer: B, columns: usize, lengths: &impl Readable<I>) -> Shaped<'_, B> {
    Shaped { buffer, segmentation: Segmentation::RaggedRows { columns, lengths: Bounds::new(lengths), starts: None } }
}

/// [`ragged_rows`] with padding at both ends: row `i` uses `lengths[i]` items from column `starts[i]` on.
///
/// A start is clamped to its row, and a length to what is left of it. Indices in results count from the start.
///
#[doc = gpu_example!()]
/// use warpkit::{Gpu, ragged_rows_from};
///
/// let gpu = Gpu::new(0)?;
/// let scores = gpu.upload(&[9, 1, 2, 9, 9, 4])?;
/// let (starts, lengths) = (gpu.upload(&[1i32, 2])?, gpu.upload(&[2i32, 1])?);
/// let best = gpu.argmax(ragged_rows_from(&scores, 3, &starts, &lengths))?;
/// assert_eq!(gpu.download(&best)?, [1, 0]);
/// # Ok::<(), warpkit::Error>(())
/// ```
///
/// # Errors
///
/// Those of [`ragged_rows`]. There must be a start for each row too.
pub fn ragged_rows_from<'a, B, I: AnyIndex>(
    buffer: B,
    columns: usize,
    starts: &'a impl Readable<I>,
    lengths: &'a impl Readable<I>,
) -> Shaped<'a, B> {
    let (lengths, starts) = (Bounds::new(lengths), Some(starts as &dyn Read));
    Shaped { buffer, segmentation: Segmentation::RaggedRows { columns, lengths, starts } }
}

/// Cuts a buffer into segments: number `i` runs from `offsets[i]` to `offsets[i + 1]`.
///
/// Offsets should not decrease. They stay on the device, which clamps them to the buffer, so bad ones give
/// unspecified results but touch no other memory. Items outside every segment are neither read nor written.
///
/// They are `u32`, `u64`, or `i32` or `i64` as in Arrow and cuSPARSE. A negative one counts as 0, which costs
/// signed offsets one more small launch and a copy in scratch.
///
#[doc = gpu_example!()]
/// use warpkit::{Gpu, Op, segments};
///
/// let gpu = Gpu::new(0)?;
/// let (items, offsets) = (gpu.upload(&[1, 2, 3, 4])?, gpu.upload(&[0i32, 3, 3, 4])?);
/// assert_eq!(gpu.download(&gpu.reduce(segments(&items, &offsets), Op::Sum)?)?, [6, 0, 4]);
/// # Ok::<(), warpkit::Error>(())
/// ```
pub fn segments<B, I: AnyIndex>(buffer: B, offsets: &impl Readable<I>) -> Shaped<'_, B> {
    Shaped { buffer, segmentation: Segmentation::Segments(Bounds::new(offsets)) }
}

/// The first `count[0]` items of a buffer, or all if it has fewer. The rest are neither read nor written.
///
/// The count is a buffer of one item, so that one call's count is the next one's length with no trip to the host.
pub fn first<B, I: Index>(buffer: B, count: &impl Readable<I>) -> Shaped<'_, B> {
    Shaped { buffer, segmentation: Segmentation::First(Bounds::new(count)) }
}

/// Views a buffer as an array of `[outer][length][inner]` items, whose segments are the lines along its middle axis.
///
/// For one dimension of a contiguous tensor, `outer` is the product of the dimensions before it, and `inner` of those
/// after it. Results keep the array's layout: one for each segment makes `[outer][inner]`, and k for each make
/// `[outer][k][inner]`. Indices count along the axis. If `length` is 0, there are still `outer * inner` empty segments.
///
/// Reductions and scans by an [`Op`](crate::Op), argmin and argmax, the softmax calls, the radix sorts, top-k, the k-th
/// value, the transforms of an [`Expr`](crate::Expr) and [`transpose`](crate::Gpu::transpose) take this shape.
///
#[doc = gpu_example!()]
/// use warpkit::{Gpu, Op, axis};
///
/// let gpu = Gpu::new(0)?;
/// // The columns of a matrix of three rows.
/// let matrix = gpu.upload(&[1, 60, 3, 40, 2, 50])?;
/// let columns = axis(&matrix, 1, 3, 2);
/// assert_eq!(gpu.download(&gpu.reduce(columns, Op::Sum)?)?, [6, 150]);
/// assert_eq!(gpu.download(&gpu.scan(columns, Op::Sum)?)?, [1, 60, 4, 100, 6, 150]);
/// assert_eq!(gpu.download(&gpu.top_k(columns, 2)?.values)?, [3, 60, 2, 50]);
/// # Ok::<(), warpkit::Error>(())
/// ```
///
/// # Errors
///
/// Any other algorithm returns [`Error::InvalidArgument`]. Those above return [`Error::WrongLength`] unless the buffer
/// has exactly `outer * length * inner` items, and [`Error::TooLarge`] for more than `isize::MAX` segments.
pub fn axis<B>(buffer: B, outer: usize, length: usize, inner: usize) -> Shaped<'static, B> {
    Shaped { buffer, segmentation: Segmentation::Axis(Axis { outer, length, inner }) }
}

/// What an algorithm reads: `&buffer` as a whole, a [`Shaped`] one, or a reference to a [`Selected`](crate::Selected).
///
/// It is sealed, for every `T`:
///
/// ```compile_fail,E0277
/// struct Wide([u64; 2]);
/// impl warpkit::Input<Wide> for &warpkit::Buffer<u8> {}
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an input on the device",
    label = "not a reference to a device buffer",
    note = "pass `&buffer`, or a shape such as `rows(&buffer, columns)`",
    note = "`gpu.upload(&items)?` copies a slice of the host to the device",
    note = "an `Expr` goes to `transform`, `transform_reduce`, `transform_scan` or a call that takes an `AnyInput`"
)]
pub trait Input<T>: sealed::Parts + Of<T> {}

/// What an algorithm changes in place: `&mut buffer` as a whole, or a [`Shaped`] one. It is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be changed in place on the device",
    label = "not a mutable reference to a device buffer",
    note = "pass `&mut buffer`, or a shape such as `rows(&mut buffer, columns)`"
)]
pub trait InOut<T>: sealed::PartsMut + Of<T> {}

pub(crate) use sealed::{Axis, Bounds, Parts, PartsMut, Segmentation};
mod sealed {
    use super::*;

    pub trait Parts {
        fn parts(&self) -> (&dyn Read, Segmentation<'_>);
    }

    pub trait PartsMut {
        fn parts_mut(&mut self) -> (&mut dyn Write, Segmentation<'_>);
    }

    #[derive(Clone, Copy)]
    pub enum Segmentation<'a> {
        Whole,
        Rows {
            columns: usize,
            stride: usize,
        },
        /// The starts have the type of the lengths.
        RaggedRows {
            columns: usize,
            lengths: Bounds<'a>,
            starts: Option<&'a dyn Read>,
        },
        Segments(Bounds<'a>),
        First(Bounds<'a>),
        Axis(Axis),
    }

    /// An array of `[outer][length][inner]` items. Its segments are called lines.
    #[derive(Clone, Copy)]
    pub struct Axis {
        pub(crate) outer: usize,
        pub(crate) length: usize,
        pub(crate) inner: usize,
    }

    /// Offsets, lengths, a count or other indices on the device.
    #[derive(Clone, Copy)]
    pub struct Bounds<'a> {
        pub(crate) buffer: &'a dyn Read,
        pub(crate) wide: bool,
        pub(crate) is_signed: bool,
    }
}

impl<'a> Bounds<'a> {
    pub(crate) fn new<I: AnyIndex>(buffer: &'a impl Readable<I>) -> Self {
        Self { buffer, wide: size_of::<I>() == 8, is_signed: I::TYPE.kind == Kind::Signed }
    }
}

impl Segmentation<'_> {
    /// How many segments this makes of `len` items, or why it does not fit them.
    pub(crate) fn count(self, len: usize) -> Result<usize> {
        match self {
            Segmentation::Whole => Ok(1),
            Segmentation::First(count) => Error::check_length("the count", count.buffer.items(), 1).map(|()| 1),
            Segmentation::Segments(offsets) => Ok(offsets.buffer.items().saturating_sub(1)),
            Segmentation::RaggedRows { columns, lengths, starts } => {
                let rows = Segmentation::Rows { columns, stride: columns }.count(len)?;
                Error::check_length("the rows' lengths", lengths.buffer.items(), rows)?;
                Error::check_length("the rows' starts", starts.map_or(rows, Read::items), rows).map(|()| rows)
            }
            Segmentation::Axis(Axis { outer, length, inner }) => {
                let lines = outer.saturating_mul(inner);
                Error::check_length("the buffer of an axis", len, lines.saturating_mul(length))?;
                Error::check_limit("the number of an axis's segments", lines as u64, isize::MAX as u64).map(|()| lines)
            }
            Segmentation::Rows { columns, stride } if columns <= stride && len == 0 => Ok(0),
            Segmentation::Rows { columns, stride }
                if columns <= stride && stride > 0 && (len - 1) % stride + 1 >= columns =>
            {
                Ok(len.div_ceil(stride))
            }
            Segmentation::Rows { columns, stride } => Err(Error::BadRows { len, columns, stride }),
        }
    }

    /// Whether every item is sure to be in a segment.
    pub(crate) fn covers_all(self) -> bool {
        matches!(self, Segmentation::Whole | Segmentation::Axis(_))
            || matches!(self, Segmentation::Rows { columns, stride } if columns == stride)
    }

    /// Whether the segments are rows of one length, which the host knows.
    pub(crate) fn has_equal_rows(self) -> bool {
        matches!(self, Segmentation::Whole | Segmentation::Rows { .. })
    }

    pub(crate) fn check_equal_rows(self, what: &'static str) -> Result<()> {
        self.check_not_axis()?;
        Error::check(self.has_equal_rows(), what, "whole or in equal rows, not ragged rows, segments or `first`")
    }

    pub(crate) fn check_column(self) -> Result<()> {
        self.check_not_axis()?;
        let is_column = matches!(self, Segmentation::Whole | Segmentation::First(_));
        Error::check(is_column, "a column", "a whole buffer or its `first` items, not rows or segments")
    }

    /// [`Call::shape`](crate::call::Call::shape) makes this check for every algorithm that does not ask for an axis.
    pub(crate) fn check_not_axis(self) -> Result<()> {
        let expected = "other than an `axis` for this algorithm: `transpose` turns an axis into rows";
        Error::check(!matches!(self, Segmentation::Axis(_)), "the shape", expected)
    }

    /// Refuses indices too narrow to count a segment's items, with `none` to spare.
    pub(crate) fn check_indices_reach(self, len: usize, none: u64) -> Result<()> {
        Error::check_limit("a segment's length, with 32-bit indices,", self.longest(len) as u64, none)
    }

    /// The most items that one segment of `len` items can hold.
    pub(crate) fn longest(self, len: usize) -> usize {
        match self {
            Segmentation::Rows { columns, .. } | Segmentation::RaggedRows { columns, .. } => columns,
            Segmentation::Axis(axis) => axis.length,
            _ => len,
        }
    }
}

impl<T, B: Of<T>> Of<T> for &B {}
impl<T, B: Of<T>> Of<T> for &mut B {}
impl<T, B: Of<T>> Of<T> for Shaped<'_, B> {}

// `Readable` implies `Read`, but only naming it lets other references be inputs too. So it is with `Write` below.
impl<T, B: Readable<T> + Read> Input<T> for &B {}
impl<B: Read> sealed::Parts for &B {
    fn parts(&self) -> (&dyn Read, Segmentation<'_>) {
        (*self, Segmentation::Whole)
    }
}

impl<T, B: Readable<T>> Input<T> for Shaped<'_, &B> {}
impl<B: Read> sealed::Parts for Shaped<'_, &B> {
    fn parts(&self) -> (&dyn Read, Segmentation<'_>) {
        (self.buffer, self.segmentation)
    }
}

impl<T, B: Writable<T> + Write> InOut<T> for &mut B {}
impl<B: Write> sealed::PartsMut for &mut B {
    fn parts_mut(&mut self) -> (&mut dyn Write, Segmentation<'_>) {
        (*self, Segmentation::Whole)
    }
}

impl<T, B: Writable<T>> InOut<T> for Shaped<'_, &mut B> {}
impl<B: Write> sealed::PartsMut for Shaped<'_, &mut B> {
    fn parts_mut(&mut self) -> (&mut dyn Write, Segmentation<'_>) {
        (self.buffer, self.segmentation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_buffer_may_end_in_the_last_rows_padding_but_not_in_the_row() {
        let count = |len, columns, stride| Segmentation::Rows { columns, stride }.count(len).ok();
        assert_eq!([0, 3, 5, 8, 9, 10].map(|len| count(len, 3, 5)), [0, 1, 1, 2, 2, 2].map(Some));
        assert_eq!([1, 2, 6, 7].map(|len| count(len, 3, 5)), [None; 4]);
        assert_eq!((count(0, 0, 0), count(4, 0, 0), count(12, 4, 3)), (Some(0), None, None));
    }
}
