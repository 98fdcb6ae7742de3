//! The public forms of expert routing.

use super::launch::RoutePlan;
use super::options::{Router, Routing};
use crate::types::buffer::Read;
use crate::types::shape::Segmentation;
use crate::{Buffer, Float, Gpu, Input, Readable, Result, Writable};

/// What [`Gpu::route`] returns: k experts for each token, best first, one token after another.
#[derive(Debug)]
#[non_exhaustive]
pub struct Routes {
    /// What to multiply each expert's output by.
    pub weights: Buffer<f32>,
    /// The experts' numbers.
    pub experts: Buffer<u32>,
}

impl Routes {
    pub(crate) fn uninit(
        gpu: &Gpu,
        (logits, segmentation): (&dyn Read, Segmentation),
        routing: Routing,
    ) -> Result<Self> {
        routing.check(segmentation.longest(logits.items()))?;
        let len = segmentation.count(logits.items())? * routing.k;
        Ok(Self { weights: gpu.uninit(len)?, experts: gpu.uninit(len)? })
    }
}

impl Gpu {
    /// Chooses each token's experts from its row of at most 2,048 logits, and weighs them.
    ///
    /// The smaller index wins a tie, among groups as among experts. A token's experts are always k different ones: a
    /// NaN counts as the best, and shows in the weights. `router` is a [`Routing`], or a [`Router`] with a bias or a count
    /// of live tokens.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Routing, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.0f32, 2.0, 1.0, 2.0])?;
    /// let routes = gpu.route(rows(&logits, 4), Routing::softmax(2).renormalized())?;
    /// assert_eq!(gpu.download(&routes.experts)?, [1, 3]);
    /// assert_eq!(gpu.download(&routes.weights)?, [0.5, 0.5]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::TooLarge`] for more than 2,048 experts or 32 groups, or a k above 64 or above the experts of the
    ///   kept groups.
    /// - [`Error::InvalidArgument`] for a k of 0, groups that do not divide the experts, `kept_groups` outside 1 to
    ///   `groups`, `group_by_best_two` with groups of one, or a scale that is not finite; or for
    ///   [`segments`](crate::segments) or [`first`](crate::first).
    /// - [`Error::WrongLength`] unless a bias has an item for each expert.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::WrongLength`]: crate::Error::WrongLength
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    pub fn route<'a, T: Float>(&self, logits: impl Input<T>, router: impl Into<Router<'a>>) -> Result<Routes> {
        let router = router.into();
        let mut routes = Routes::uninit(self, logits.parts(), router.routing)?;
        self.route_into(logits, router, &mut routes.weights, &mut routes.experts)?;
        Ok(routes)
    }

    /// [`route`](Self::route) into buffers of k items for each token.
    pub fn route_into<'a, T: Float>(
        &self,
        logits: impl Input<T>,
        router: impl Into<Router<'a>>,
        weights: &mut impl Writable<f32>,
        experts: &mut impl Writable<u32>,
    ) -> Result<()> {
        let mut call = self.call()?;
        RoutePlan::new(&mut call, (T::TYPE, logits.parts()), router.into(), weights, experts)?.prepare(&call)?(&call)
    }

    /// [`route_into`](Self::route_into) with a [bias](Router::bias) for each expert.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Routing};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (logits, bias) = (gpu.upload(&[0.0f32, 1.0])?, gpu.upload(&[0.5f32, 0.0])?);
    /// let (mut weights, mut experts) = (gpu.zeros(1)?, gpu.zeros(1)?);
    /// gpu.route_biased_into(&logits, &bias, Routing::sigmoid(1), &mut weights, &mut experts)?;
    /// assert_eq!((gpu.download(&experts)?, gpu.download(&weights)?), (vec![0], vec![0.5]));
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`route`](Self::route).
    pub fn route_biased_into<T: Float>(
        &self,
        logits: impl Input<T>,
        bias: &impl Readable<f32>,
        routing: Routing,
        weights: &mut impl Writable<f32>,
        experts: &mut impl Writable<u32>,
    ) -> Result<()> {
        self.route_into(logits, Router::new(routing).bias(bias), weights, experts)
    }
}
