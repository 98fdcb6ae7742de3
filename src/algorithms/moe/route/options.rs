//! The options of expert routing.

use std::fmt;

use crate::algorithms::common::sizes::WARP_SIZE;
use crate::runtime::abi::{MAX_CHOSEN, MAX_EXPERTS};
use crate::types::buffer::Read;
use crate::{Error, Readable, Result};

/// How [`Gpu::route`](crate::Gpu::route) scores, chooses and weighs experts.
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
    /// Experts for each token: 1 to 64.
    pub k: usize,
    /// Whether a score is its logit's sigmoid, and not the row's softmax.
    pub sigmoid: bool,
    /// The experts form this many equal groups of neighbours: 1 to 32.
    pub groups: usize,
    /// Experts are chosen from this many of the best groups.
    pub kept_groups: usize,
    /// Whether a group is as good as the sum of its best two scores, and not as its best one.
    pub group_by_best_two: bool,
    /// Whether the chosen scores are divided by their sum. Their ratios hold even where the scores themselves underflow.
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
        // Each group needs a lane.
        Error::check_limit("the number of groups", self.groups as u64, WARP_SIZE.into())?;
        Error::check((1..=self.groups).contains(&self.kept_groups), "kept_groups", "from 1 to the number of groups")?;
        Error::check(experts.is_multiple_of(self.groups), "the number of experts", "a multiple of the groups")?;
        let size = experts / self.groups;
        Error::check(size >= 2 || !self.group_by_best_two, "a group", "two experts or more, to have a best two")?;
        Error::check(self.k > 0, "k", "at least 1")?;
        Error::check_limit("k", self.k as u64, (size * self.kept_groups).min(MAX_CHOSEN as usize) as u64)?;
        Error::check(self.scale.is_finite(), "scale", "a finite number")
    }
}

/// A [`Routing`], with the options that are buffers on the device.
#[derive(Clone, Copy)]
pub struct Router<'a> {
    pub(crate) routing: Routing,
    pub(super) bias: Option<&'a dyn Read>,
    pub(super) live_tokens: Option<&'a dyn Read>,
}

impl<'a> Router<'a> {
    /// With no bias, and every token live.
    pub fn new(routing: Routing) -> Self {
        Self { routing, bias: None, live_tokens: None }
    }

    /// A bias for each expert. It is added to the scores that choose groups and experts, but not to the weights.
    #[must_use]
    pub fn bias(self, bias: &'a impl Readable<f32>) -> Self {
        Self { bias: Some(bias), ..self }
    }

    /// Makes the tokens from `count[0]` on padding, as in a graph that was captured for a larger batch. Their experts are
    /// [`Index::NONE`](crate::Index::NONE) and their weights 0, so the later steps drop them.
    #[must_use]
    pub fn live_tokens(self, count: &'a impl Readable<u32>) -> Self {
        Self { live_tokens: Some(count), ..self }
    }
}

impl From<Routing> for Router<'_> {
    fn from(routing: Routing) -> Self {
        Self::new(routing)
    }
}

impl fmt::Debug for Router<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Router").field("routing", &self.routing).finish_non_exhaustive()
    }
}
