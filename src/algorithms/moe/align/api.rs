//! The public forms of alignment.

use super::launch::{align, describe, route_and_align};
use super::options::Alignment;
use super::results::Aligned;
use crate::algorithms::moe::route::launch::RoutePlan;
use crate::algorithms::moe::{Router, Routes};
use crate::runtime::abi::AlignArguments;
use crate::{AnyIndex, Float, Gpu, Input, Readable, Result, Writable};

impl Gpu {
    /// Orders routes by expert, with each expert's padded to whole blocks. `experts` has each route's expert.
    ///
    /// It is stable, so the results are the same on every run. A route whose expert is out of range, as −1 and
    /// [`Index::NONE`](crate::Index::NONE) are, is dropped.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::Gpu;
    /// use warpkit::moe::Alignment;
    ///
    /// let gpu = Gpu::new(0)?;
    /// let aligned = gpu.align(&gpu.upload(&[2, 0, 2, -1, 2])?, Alignment::new(3, 2))?;
    /// assert_eq!(gpu.download(&aligned.routes)?, [1, 5, 0, 2, 4, 5, 5, 5]);
    /// assert_eq!(gpu.download(&aligned.block_experts)?, [0, 2, 2, u32::MAX]);
    /// assert_eq!(gpu.download(&aligned.offsets)?, [0, 2, 2, 6]);
    /// assert_eq!(gpu.download(&aligned.places)?, [2, 0, 3, u32::MAX, 4]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - Those of [`Alignment::capacity`].
    /// - [`Error::InvalidArgument`] for an empty expert map, and [`Error::TooLarge`] for one of 2³¹ items or more.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    #[doc(alias = "moe_align_block_size")]
    pub fn align<I: AnyIndex>(&self, experts: &impl Readable<I>, alignment: Alignment) -> Result<Aligned> {
        let mut aligned = Aligned::uninit(self, experts.items(), alignment)?;
        self.align_into(experts, alignment, &mut aligned).map(|()| aligned)
    }

    /// [`align`](Self::align) into buffers of the lengths that [`Aligned::zeros`] gives them.
    pub fn align_into<I: AnyIndex>(
        &self,
        experts: &impl Readable<I>,
        alignment: Alignment,
        aligned: &mut Aligned<impl Writable<u32>>,
    ) -> Result<()> {
        let mut call = self.call()?;
        let arguments = describe(&mut call, experts.items(), alignment, aligned)?;
        let arguments =
            AlignArguments { ids: call.read(experts)?, wide_ids: (size_of::<I>() == 8).into(), ..arguments };
        // SAFETY: there is an id for each route.
        unsafe { align(&mut call, arguments, |_| Ok(())) }
    }

    /// [`route`](Self::route) and then [`align`](Self::align), with the same results. For a decode batch that is one
    /// launch: up to 512 routes and 8,192 places, from aligned rows of up to 1,024 experts with a k of up to 32.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::moe::{Alignment, Routing};
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.0f32, 0.0, 0.0, 9.0, 0.0, 9.0, 0.0, 0.0])?;
    /// let (routes, aligned) = gpu.route_and_align(rows(&logits, 4), Routing::softmax(1), Alignment::new(4, 1))?;
    /// assert_eq!(gpu.download(&routes.experts)?, [3, 1]);
    /// assert_eq!(gpu.download(&aligned.routes)?, [1, 0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of both.
    pub fn route_and_align<'a, T: Float>(
        &self,
        logits: impl Input<T>,
        router: impl Into<Router<'a>>,
        alignment: Alignment,
    ) -> Result<(Routes, Aligned)> {
        let router = router.into();
        let mut routes = Routes::uninit(self, logits.parts(), router.routing)?;
        let mut aligned = Aligned::uninit(self, routes.experts.len(), alignment)?;
        self.route_and_align_into(logits, router, alignment, &mut routes.weights, &mut routes.experts, &mut aligned)?;
        Ok((routes, aligned))
    }

    /// [`route_and_align`](Self::route_and_align) into the buffers of [`route_into`](Self::route_into) and
    /// [`align_into`](Self::align_into).
    pub fn route_and_align_into<'a, T: Float>(
        &self,
        logits: impl Input<T>,
        router: impl Into<Router<'a>>,
        alignment: Alignment,
        weights: &mut impl Writable<f32>,
        experts: &mut impl Writable<u32>,
        aligned: &mut Aligned<impl Writable<u32>>,
    ) -> Result<()> {
        let (routes, mut call) = (experts.items(), self.call()?);
        let routing = RoutePlan::new(&mut call, (T::TYPE, logits.parts()), router.into(), weights, experts)?;
        let alignment = describe(&mut call, routes, alignment, aligned)?;
        // SAFETY: the plan has checked that there are so many routes.
        unsafe { route_and_align(&mut call, &routing, alignment) }
    }
}
