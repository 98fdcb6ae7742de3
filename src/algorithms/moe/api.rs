//! The public forms of expert routing.

use super::launch::route;
use super::options::Routing;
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

impl Gpu {
    /// Chooses each token's experts from its row of at most 512 logits, and weighs them.
    ///
    /// The smaller index wins a tie, among groups as among experts. A token's experts are always k different ones: a NaN
    /// counts as the best, and shows in the weights.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, Routing, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.0f32, 2.0, 1.0, 2.0])?;
    /// let routes = gpu.route(rows(&logits, 4), Routing::softmax(2).renormalized())?;
    /// assert_eq!(gpu.download(&routes.experts)?, [1, 3]);
    /// assert_eq!(gpu.download(&routes.weights)?, [0.5, 0.5]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn route<T: Float>(&self, logits: impl Input<T>, routing: Routing) -> Result<Routes> {
        let (items, segmentation) = logits.parts();
        routing.check(segmentation.longest(items.items()))?;
        let len = segmentation.count(items.items())? * routing.k;
        let mut routes = Routes { weights: self.uninit(len)?, experts: self.uninit(len)? };
        self.route_into(logits, routing, &mut routes.weights, &mut routes.experts)?;
        Ok(routes)
    }

    /// [`route`](Self::route) into buffers of k items for each token.
    pub fn route_into<T: Float>(
        &self,
        logits: impl Input<T>,
        routing: Routing,
        weights: &mut impl Writable<f32>,
        experts: &mut impl Writable<u32>,
    ) -> Result<()> {
        route(self, logits, None, routing, weights, experts)
    }

    /// [`route_into`](Self::route_into) with a bias for each expert. It is added to the scores that choose groups and
    /// experts, but not to the weights.
    pub fn route_biased_into<T: Float>(
        &self,
        logits: impl Input<T>,
        bias: &impl Readable<f32>,
        routing: Routing,
        weights: &mut impl Writable<f32>,
        experts: &mut impl Writable<u32>,
    ) -> Result<()> {
        route(self, logits, Some(bias), routing, weights, experts)
    }
}
