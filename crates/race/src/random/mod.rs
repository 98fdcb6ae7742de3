//! Random cases, to find the cliffs between the suites' rows.

mod draw;
mod segmented;
mod worst;

use anyhow::Result;
use rand::prelude::*;
use warpkit::{Bins, Routing, bf16, f16};

use crate::case::Values;
use crate::race::Race;
use crate::results::Target;
use crate::suites::{columns, merge};
use draw::{Draw, log_uniform};
use segmented::{float_case, general_case};

pub fn run(race: &Race, seed: u64) -> Result<()> {
    println!("{} random cases from --seed {seed}", race.options.cases);
    for case in 0..race.options.cases {
        // Each case has a generator of its own, so that a filter repeats it exactly.
        one_case(race, &mut StdRng::seed_from_u64(seed.wrapping_add(case << 32)))?;
    }
    worst::print(&race.rows.borrow());
    Ok(())
}

fn one_case(race: &Race, rng: &mut StdRng) -> Result<()> {
    let segmented = [
        general_case::<u8>,
        general_case::<u32>,
        general_case::<i32>,
        general_case::<u64>,
        general_case::<f16>,
        general_case::<bf16>,
        general_case::<f32>,
        general_case::<f32>,
        general_case::<f64>,
        float_case::<f32>,
        float_case::<bf16>,
    ];
    segmented.get(rng.random_range(0..segmented.len() + 3)).unwrap_or(&(column_case as _))(race, rng)
}

/// An algorithm on one column, as its suite runs it.
fn column_case(race: &Race, rng: &mut StdRng) -> Result<()> {
    let (len, other_len, values) = (Draw::items(rng), Draw::items(rng), Draw::values::<u32>(rng));
    let (coin, some) = (rng.random(), log_uniform(rng, 1..1 << 18));
    let name = |algorithm: &str, detail: String| format!("{algorithm}/{len}/{detail}");
    let both = format!("{other_len}/{values:?}/{coin}");
    match rng.random_range(0..7) {
        0 => merge::merge(race, name("merge", both), values, [len, other_len], coin),
        1 => merge::lower_bound(race, name("bounds", both), values, [len, other_len], coin),
        2 => merge::sort_by(race, name("sort_by", format!("{values:?}")), values, len),
        3 => columns::select(race, name("select", format!("keep{}", some % 101)), len, some % 101, Target::None),
        4 => columns::runs(
            race,
            name(["run_length", "sum_by_key"][usize::from(coin)], format!("run{some}")),
            len,
            some,
            coin,
            Target::None,
        ),
        5 => {
            let used = if coin { some } else { log_uniform(rng, 1..some + 1) };
            let name = name("histogram", format!("bins{some}/used{used}"));
            columns::histogram(race, name, len, Values::Below(used), (some, Bins::integers(some)), Target::None)
        }
        _ => {
            let (tokens, experts) = (log_uniform(rng, 1..16_385), log_uniform(rng, 8..2049));
            let k = log_uniform(rng, 1..experts.min(64) + 1);
            segmented::route(race, tokens, experts, if coin { Routing::softmax(k) } else { Routing::sigmoid(k) })
        }
    }
}
