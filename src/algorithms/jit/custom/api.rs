//! The public reductions and scans by an [`Operator`].

use bytemuck::Pod;

use super::launch::Start;
use super::operator::Operator;
use crate::algorithms::common::mapping::Mapping;
use crate::{AnyInput, Buffer, Gpu, InOut, Result, Scan, Writable};

impl Gpu {
    /// [`reduce`](Self::reduce) by an [`Operator`].
    ///
    /// The input may be an [expression](AnyInput). For an operator on a struct, [`zip`](crate::Expr::zip) its fields,
    /// and let `T` be their array.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Operator, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let source = "u32 join(u32 earlier, u32 later) { return later ? later : earlier; }";
    /// // SAFETY: it touches no memory, and ends.
    /// let last_nonzero = unsafe { Operator::<u32>::new("u32", "join", source) };
    /// let items = gpu.upload(&[5, 7, 0, 9, 0, 0])?;
    /// assert_eq!(gpu.download(&gpu.reduce_with(rows(&items, 3), &last_nonzero)?)?, [7, 9]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::Compile`] if the source does not compile, or if its type has another size or alignment than `T`.
    /// - [`Error::InvalidArgument`] if `T` has no size or is aligned to more than 16 bytes, and [`Error::TooLarge`] if
    ///   it has more than 128 bytes.
    /// - [`Error::NoCompiler`] without NVRTC.
    /// - Those of [`transform`](Self::transform), for an expression.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::Compile`]: crate::Error::Compile
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::NoCompiler`]: crate::Error::NoCompiler
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn reduce_with<T: Pod>(&self, input: impl AnyInput<T>, op: &Operator<T>) -> Result<Buffer<T>> {
        let (items, segmentation) = input.any_parts();
        let mut results = self.uninit(segmentation.count(items.count()?)?)?;
        self.reduce_with_into(input, op, &mut results)?;
        Ok(results)
    }

    /// [`reduce_with`](Self::reduce_with) into a buffer of one item for each segment.
    pub fn reduce_with_into<T: Pod>(
        &self,
        input: impl AnyInput<T>,
        op: &Operator<T>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        op.reduce(self, input.any_parts(), results)
    }

    /// [`scan`](Self::scan) by an [`Operator`]: `&op` for an inclusive one, or `Scan::exclusive(&op)`.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Operator};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let source = "u32 join(u32 earlier, u32 later) { return later ? later : earlier; }";
    /// // SAFETY: it touches no memory, and ends.
    /// let fill_forward = unsafe { Operator::<u32>::new("u32", "join", source) };
    /// let items = gpu.upload(&[5, 0, 0, 9, 0])?;
    /// assert_eq!(gpu.download(&gpu.scan_with(&items, &fill_forward)?)?, [5, 5, 5, 9, 9]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`reduce_with`](Self::reduce_with).
    pub fn scan_with<'a, T: Pod>(
        &self,
        input: impl AnyInput<T>,
        scan: impl Into<Scan<T, &'a Operator<T>>>,
    ) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_value(input.any_parts())?;
        self.scan_with_into(input, scan, &mut results)?;
        Ok(results)
    }

    /// [`scan_with`](Self::scan_with) into a buffer as long as the input's.
    pub fn scan_with_into<'a, T: Pod>(
        &self,
        input: impl AnyInput<T>,
        scan: impl Into<Scan<T, &'a Operator<T>>>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        let Scan { op, exclusive, initial } = scan.into();
        op.scan(self, input.any_parts(), Start { exclusive, initial }, results)
    }

    /// [`scan_with`](Self::scan_with), with each result in the place of its item.
    pub fn scan_with_in_place<'a, T: Pod>(
        &self,
        mut items: impl InOut<T>,
        scan: impl Into<Scan<T, &'a Operator<T>>>,
    ) -> Result<()> {
        let Scan { op, exclusive, initial } = scan.into();
        op.scan_in_place(Mapping::in_place(self, items.parts_mut())?, Start { exclusive, initial })
    }
}
