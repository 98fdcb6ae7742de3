//! The public histogram.

use super::bins::Bins;
use super::launch::histogram;
use crate::{AnyInput, Buffer, Element, Error, Gpu, Result, Writable};

impl Gpu {
    /// How many items each bin has. NaNs and items outside the bins are skipped. The input is a whole buffer or an
    /// [expression](AnyInput), or the [`first`](crate::first) items of one.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Bins, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[0.0, 0.5, 1.0, 7.0, f32::NAN])?;
    /// assert_eq!(gpu.download(&gpu.histogram(&items, Bins::even(2, 0.0..=1.0))?)?, [1, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments, no bins, integer bins over floats, or an even range that is
    ///   not finite and rising or is too narrow for `f64` to tell its edges apart.
    /// - [`Error::TooLarge`] for 2³¹ bins or more, or a buffer of more than 2³² − 2 items.
    /// - Those of [`transform`](Self::transform), for an expression.
    /// - [Those of any call](crate#errors).
    pub fn histogram<T: Element>(&self, input: impl AnyInput<T>, bins: Bins<T>) -> Result<Buffer<u32>> {
        let mut counts = self.uninit(bins.checked_count()?)?;
        self.histogram_into(input, bins, &mut counts).map(|()| counts)
    }

    /// [`histogram`](Self::histogram) into a buffer of one item for each bin, whose old values do not matter.
    pub fn histogram_into<T: Element>(
        &self,
        input: impl AnyInput<T>,
        bins: Bins<T>,
        counts: &mut impl Writable<u32>,
    ) -> Result<()> {
        Error::check_length("the counts", counts.items(), bins.checked_count()?)?;
        histogram(self, input.any_parts(), T::TYPE, bins.edges, counts)
    }
}
