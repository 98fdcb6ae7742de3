//! The public transpose.

use super::launch::transpose;
use crate::{Buffer, Element, Gpu, Input, Result, Writable};

impl Gpu {
    /// Swaps the rows and the columns of a matrix, or of each in a batch.
    ///
    /// [`rows`](crate::rows) are one matrix. An [`axis`](crate::axis) is `outer` matrices, and becomes
    /// `[outer][inner][length]`: its segments are then the rows of the result, which more algorithms take.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, axis, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[1, 2, 3, 4, 5, 6, 7, 8])?;
    /// assert_eq!(gpu.download(&gpu.transpose(rows(&items, 4))?)?, [1, 5, 2, 6, 3, 7, 4, 8]);
    /// assert_eq!(gpu.download(&gpu.transpose(axis(&items, 2, 2, 2))?)?, [1, 3, 2, 4, 5, 7, 6, 8]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for any other shape, rows with padding included.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    pub fn transpose<T: Element>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        let mut results = self.uninit(input.parts().0.items())?;
        self.transpose_into(input, &mut results)?;
        Ok(results)
    }

    /// [`transpose`](Self::transpose) into a buffer as long as the input's.
    pub fn transpose_into<T: Element>(&self, input: impl Input<T>, results: &mut impl Writable<T>) -> Result<()> {
        transpose(self, size_of::<T>(), input.parts(), results)
    }
}
