//! The rows of the race, one file for each family of algorithms.

mod top_k;

use anyhow::Result;

use crate::Race;

pub fn run(race: &Race) -> Result<()> {
    top_k::run(race)
}
