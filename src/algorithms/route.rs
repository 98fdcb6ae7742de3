//! From a router's logits to each token's experts, in one launch.

use crate::runtime::Launch;
use crate::runtime::abi::{MAX_EXPERTS, ROUTE_WARPS, RouteArguments, SHAPE_ROWS};
use crate::types::buffer::Read;
use crate::types::element::sealed::Typed;
use crate::{Buffer, Error, Float, Gpu, Input, Readable, Result, Writable, kernels};

/// A warp has a lane for each chosen expert, and at least one for each group.
const LANES: u32 = 32;

/// How [`Gpu::route`] scores, chooses and weighs experts.
///
/// ```
/// use warpkit::Routing;
///
/// let mixtral = Routing::softmax(2).renormalized();
/// let deepseek_v3 = Routing::sigmoid(8).groups(8, 4).group_by_best_two().renormalized().scale(2.5);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Routing {
    /// Experts for each token: 1 to 32.
    pub k: usize,
    /// Whether a score is its logit's sigmoid, and not the row's softmax.
    pub sigmoid: bool,
    /// The experts form this many equal groups of neighbours: 1 to 32.
    pub groups: usize,
    /// Experts are chosen from this many of the best groups.
    pub kept_groups: usize,
    /// Whether a group is as good as the sum of its best two scores, and not as its best one.
    pub group_by_best_two: bool,
    /// Whether the chosen scores are divided by their sum.
    pub renormalized: bool,
    /// Multiplies the weights, last.
    pub scale: f32,
}

impl Routing {
    /// The best `k` experts, weighed by the softmax of the whole row.
    pub fn softmax(k: usize) -> Self {
        Self { k, sigmoid: false, groups: 1, kept_groups: 1, group_by_best_two: false, renormalized: false, scale: 1.0 }
    }

    /// The best `k` experts, each weighed by its logit's sigmoid.
    pub fn sigmoid(k: usize) -> Self {
        Self { sigmoid: true, ..Self::softmax(k) }
    }

    /// Sets [`groups`](#structfield.groups) and [`kept_groups`](#structfield.kept_groups).
    #[must_use]
    pub fn groups(self, groups: usize, kept_groups: usize) -> Self {
        Self { groups, kept_groups, ..self }
    }

    /// Sets [`group_by_best_two`](#structfield.group_by_best_two).
    #[must_use]
    pub fn group_by_best_two(self) -> Self {
        Self { group_by_best_two: true, ..self }
    }

    /// Sets [`renormalized`](#structfield.renormalized).
    #[must_use]
    pub fn renormalized(self) -> Self {
        Self { renormalized: true, ..self }
    }

    /// Sets [`scale`](#structfield.scale).
    #[must_use]
    pub fn scale(self, scale: f32) -> Self {
        Self { scale, ..self }
    }

    pub(crate) fn check(&self, experts: usize) -> Result<()> {
        Error::check_limit("the number of experts", experts as u64, MAX_EXPERTS.into())?;
        Error::check_limit("the number of groups", self.groups as u64, LANES.into())?;
        Error::check((1..=self.groups).contains(&self.kept_groups), "kept_groups", "from 1 to the number of groups")?;
        Error::check(experts.is_multiple_of(self.groups), "the number of experts", "a multiple of the groups")?;
        let size = experts / self.groups;
        Error::check(size >= 2 || !self.group_by_best_two, "a group", "two experts or more, to have a best two")?;
        Error::check(self.k > 0, "k", "at least 1")?;
        Error::check_limit("k", self.k as u64, (size * self.kept_groups).min(LANES as usize) as u64)?;
        Error::check(self.scale.is_finite(), "scale", "a finite number")
    }
}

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
        let (items, cut) = logits.parts();
        routing.check(cut.longest(items.items()))?;
        let len = cut.count(items.items())? * routing.k;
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

fn route<T: Float>(
    gpu: &Gpu,
    logits: impl Input<T>,
    bias: Option<&dyn Read>,
    routing: Routing,
    weights: &mut impl Writable<f32>,
    experts: &mut impl Writable<u32>,
) -> Result<()> {
    let ((logits, cut), mut call) = (logits.parts(), gpu.call()?);
    let shape = call.shape(cut, logits.items())?;
    let (rows, columns) = (shape.count as usize, shape.longest as usize);
    Error::check(shape.kind == SHAPE_ROWS, "a router's logits", "whole or in rows")?;
    routing.check(columns)?;
    Error::check_length("the bias", bias.map_or(columns, Read::items), columns)?;
    Error::check_length("weights", weights.items(), rows * routing.k)?;
    Error::check_length("experts", experts.items(), rows * routing.k)?;

    let arguments = RouteArguments {
        order: f32::TYPE.order(false),
        logits: call.read(logits)?,
        bias: bias.map_or(Ok(0), |bias| call.read(bias))?,
        weights: call.write(weights)?,
        experts: call.write(experts)?,
        rows: shape.count,
        stride: shape.stride,
        columns: columns as u32,
        k: routing.k as u32,
        groups: routing.groups as u32,
        kept_groups: routing.kept_groups as u32,
        ranks_by_pair: routing.group_by_best_two.into(),
        ranks_by_logit: (bias.is_none() && !routing.group_by_best_two).into(),
        sigmoid: routing.sigmoid.into(),
        renormalizes: routing.renormalized.into(),
        scale: routing.scale,
    };
    let kernel = call.kernel(kernels::route(T::TYPE))?;
    let launch = Launch { pdl: true, ..Launch::new(shape.count.div_ceil(ROUTE_WARPS.into()), ROUTE_WARPS * LANES) };
    // SAFETY: the lengths are checked above, and the kept groups hold at least k experts.
    unsafe { call.launch(&kernel, launch, &arguments) }
}
