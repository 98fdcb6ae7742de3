//! The public forms of softmax.

use super::launch::{log_sum_exp, softmax};
use crate::algorithms::common::mapping::Mapping;
use crate::runtime::abi::{SOFTMAX_LOG, SOFTMAX_PLAIN};
use crate::{Buffer, Float, Gpu, Holds, InOut, Input, Result, Writable};

impl Gpu {
    /// Turns each segment into probabilities, laid out as the items are. Places that no segment covers are zero.
    ///
    /// The arithmetic is `f32`, and no finite item overflows it. An item of −∞ gets probability 0. A segment that holds
    /// a NaN or +∞, or nothing but −∞, becomes all NaN.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[900.0f32, 900.0, 0.0, f32::NEG_INFINITY])?;
    /// assert_eq!(gpu.download(&gpu.softmax(rows(&logits, 2))?)?, [0.5, 0.5, 1.0, 0.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) for results of `f64`.
    /// - [Those of any call](crate#errors).
    pub fn softmax<T: Float>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item::<T>(input.parts())?;
        self.softmax_into(input, &mut results)?;
        Ok(results)
    }

    /// [`softmax`](Self::softmax) into a buffer as long as the input's, of the same type or of `f32`.
    pub fn softmax_into<T: Float, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        softmax(Mapping::apart_or_axis(self, input.parts(), results)?, T::TYPE, R::TYPE, SOFTMAX_PLAIN)
    }

    /// [`softmax`](Self::softmax), with each result in the place of its item.
    pub fn softmax_in_place<T: Float>(&self, mut items: impl InOut<T>) -> Result<()> {
        softmax(Mapping::in_place_or_axis(self, items.parts_mut())?, T::TYPE, T::TYPE, SOFTMAX_PLAIN)
    }

    /// The logarithm of [`softmax`](Self::softmax), which stays accurate where that underflows.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.0f32, -200.0])?;
    /// assert_eq!(gpu.download(&gpu.softmax(&logits)?)?, [1.0, 0.0]);
    /// assert_eq!(gpu.download(&gpu.log_softmax(&logits)?)?, [0.0, -200.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) for results of `f64`.
    /// - [Those of any call](crate#errors).
    pub fn log_softmax<T: Float>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item::<T>(input.parts())?;
        self.log_softmax_into(input, &mut results)?;
        Ok(results)
    }

    /// [`log_softmax`](Self::log_softmax) into a buffer as long as the input's, of the same type or of `f32`.
    pub fn log_softmax_into<T: Float, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        softmax(Mapping::apart_or_axis(self, input.parts(), results)?, T::TYPE, R::TYPE, SOFTMAX_LOG)
    }

    /// [`log_softmax`](Self::log_softmax), with each result in the place of its item.
    pub fn log_softmax_in_place<T: Float>(&self, mut items: impl InOut<T>) -> Result<()> {
        softmax(Mapping::in_place_or_axis(self, items.parts_mut())?, T::TYPE, T::TYPE, SOFTMAX_LOG)
    }

    /// The logarithm of the sum of each segment's exponentials, without overflow. An empty segment gives −∞.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[900.0f32, 900.0])?;
    /// let total = gpu.download(&gpu.log_sum_exp(&logits)?)?[0];
    /// assert!((total - (900.0 + 2f32.ln())).abs() < 1e-3);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) for results of `f64`.
    /// - [Those of any call](crate#errors).
    pub fn log_sum_exp<T: Float>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_segment::<T>(input.parts())?;
        self.log_sum_exp_into(input, &mut results)?;
        Ok(results)
    }

    /// [`log_sum_exp`](Self::log_sum_exp) into a buffer of one item for each segment, of the same type or of `f32`.
    pub fn log_sum_exp_into<T: Float, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        log_sum_exp(self, (T::TYPE, R::TYPE), input.parts(), results)
    }
}
