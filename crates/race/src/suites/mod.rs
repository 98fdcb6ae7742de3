//! The cases of the race, one file for each family of algorithms.

pub mod columns;
mod compiled;
mod experts;
mod logits;
pub mod merge;
mod offsets;
mod pipelines;
mod reduce_scan;
mod sampling;
mod serving;
mod softmax;
mod sort;
mod top_k;

use anyhow::Result;

use crate::race::Race;

pub fn run(race: &Race) -> Result<()> {
    sort::run(race)?;
    merge::run(race)?;
    reduce_scan::run(race)?;
    softmax::run(race)?;
    columns::run(race)?;
    compiled::run(race)?;
    pipelines::run(race)?;
    top_k::run(race)?;
    sampling::run(race)?;
    experts::run(race)?;
    serving::run(race)
}
