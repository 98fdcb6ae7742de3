//! Runs the main rows again with the kernels and the limits of older SM targets, which have no clusters and less shared
//! memory. The card is still this one, so those rows show what the features are worth, and no other card's speed.

use anyhow::Result;
use warpkit::{Diagnostics, Gpu};

use crate::results::Target;

pub const TARGETS: [u32; 2] = [80, 89];

/// How the names of the main rows start.
const MAIN_ROWS: [&str; 11] = [
    "sort/uniform/u32/2^2",
    "sum/f32/2^2",
    "scan/f32/2^2",
    "softmax/f32/",
    "top_k/normal/f32/",
    "top_k_indices/normal/f32/",
    "sample_temperature/normal/f32/",
    "sample/normal/f32/",
    "sample_greedy/normal/f32/",
    "verify/",
    "route/softmax/f32/",
];

/// One for each target that is older than the card.
pub struct OtherTargets(Vec<(u32, Gpu)>);

impl OtherTargets {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let (major, minor) = gpu.stream().context().compute_capability()?;
        let older = TARGETS.into_iter().filter(|&target| target < (10 * major + minor) as u32);
        let force = |target| Ok((target, gpu.with_diagnostics(Diagnostics::default().force_target(target))?));
        older.map(force).collect::<Result<_>>().map(Self)
    }

    /// The name, the aim and the `Gpu` of each row that repeats this one.
    pub fn repeats<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (String, Target, &'a Gpu)> {
        let is_main = MAIN_ROWS.iter().any(|start| name.starts_with(start));
        let aim = move || Target::Within(if name.starts_with("top_k") { 1.25 } else { 1.3 }, name.into());
        self.0.iter().filter(move |_| is_main).map(move |(target, gpu)| (name_as(*target, name), aim(), gpu))
    }
}

pub fn name_as(target: u32, name: &str) -> String {
    format!("as_sm_{target}/{name}")
}
