//! Filters, groupings and histograms against CUB.

use anyhow::Result;
use warpkit::{Bins, Keep, Op};

use crate::case::Values;
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

pub fn run(race: &Race) -> Result<()> {
    for (power, ratio, histogram_ratio) in [(20, 1.2, 1.2), (26, 1.3, 2.0)] {
        let length = 1 << power;
        for percent in [1, 50] {
            select(race, format!("select/f32/2^{power}/keep{percent}"), length, percent, Target::Peer(ratio))?;
        }
        for run in [4, 1000] {
            runs(race, format!("run_length/u32/2^{power}/run{run}"), length, run, false, Target::Peer(ratio))?;
            runs(race, format!("sum_by_key/u32_f32/2^{power}/run{run}"), length, run, true, Target::Peer(ratio))?;
        }
        for bins in [256, 4096] {
            let name = format!("histogram/u32/2^{power}/bins{bins}");
            let (spread, target) = (Values::Below(bins), Target::Peer(histogram_ratio));
            histogram(race, name.clone(), length, spread, (bins, Bins::integers(bins)), target.clone())?;
            histogram(
                race,
                format!("{name}/even"),
                length,
                spread,
                (bins, Bins::even(bins, 0.0..=bins as f64)),
                target,
            )?;
            let no_cliff = Target::Within(1.2, name.clone());
            histogram(
                race,
                format!("{name}/crowded"),
                length,
                Values::Below(1),
                (bins, Bins::integers(bins)),
                no_cliff,
            )?;
        }
    }
    // More bins than shared memory holds.
    let (bins, name) = (100_000, "histogram/u32/2^24/bins100000");
    histogram(race, name.into(), 1 << 24, Values::Below(bins), (bins, Bins::integers(bins)), Target::Peer(1.0))?;
    let no_cliff = Target::Within(2.0, name.into());
    histogram(race, format!("{name}/crowded"), 1 << 24, Values::Below(3), (bins, Bins::integers(bins)), no_cliff)
}

pub fn select(race: &Race, name: String, length: usize, percent: usize, target: Target) -> Result<()> {
    race.case(name, target, (5 * length, 4 * length * percent / 100), |case| {
        let items = case.input::<f32>(Values::Normal, 1, length)?;
        let is_kept = case.gpu.download(&case.input::<u32>(Values::Percent(percent), 1, length)?.view(0))?;
        let flags = case.upload(&Vec::from_iter(is_kept.iter().map(|&flag| flag as u8)))?;
        let [mut ours, theirs] = [case.gpu.zeros::<f32>(length)?, case.gpu.zeros(length)?];
        let [mut our_count, their_count] = [case.gpu.zeros::<u32>(1)?, case.gpu.zeros(1)?];
        case.ours(|gpu, call| {
            gpu.select_into(&items.view(call), Keep::flags(&flags.view(call)), &mut ours, &mut our_count)
        })?;
        let buffers = |call| [items.address(call), flags.address(call), address(&theirs), 0, address(&their_count)];
        case.peer("CUB", "columns::select_f32", |call| Problem::new(&buffers(call), 1, length))?;
        case.check_same(&our_count, &their_count)?;
        case.check_same(&ours, &theirs)
    })
}

/// The length of each run, or the sum of its values.
pub fn runs(race: &Race, name: String, length: usize, run: usize, sums: bool, target: Target) -> Result<()> {
    let (peer, reads) =
        if sums { ("columns::sum_by_key_u32_f32", 8 * length) } else { ("columns::run_length_u32", 4 * length) };
    race.case(name, target, (reads, 8 * length / run), |case| {
        let (keys, values) =
            (case.input::<u32>(Values::Runs(run), 1, length)?, case.input::<f32>(Values::Percent(50), 1, length)?);
        let numbers = || case.gpu.zeros::<u32>(length);
        let [mut our_keys, mut our_lengths, their_keys, their_lengths] =
            [numbers()?, numbers()?, numbers()?, numbers()?];
        let [mut our_sums, their_sums] = [case.gpu.zeros::<f32>(length)?, case.gpu.zeros(length)?];
        let [mut our_count, their_count] = [case.gpu.zeros::<u32>(1)?, case.gpu.zeros(1)?];
        case.ours(|gpu, call| {
            let (keys, values) = (keys.view(call), values.view(call));
            if sums {
                gpu.reduce_by_key_into(&keys, &values, Op::Sum, &mut our_keys, &mut our_sums, &mut our_count)
            } else {
                gpu.run_lengths_into(&keys, &mut our_keys, &mut our_lengths, &mut our_count)
            }
        })?;
        let totals = if sums { address(&their_sums) } else { address(&their_lengths) };
        let buffers =
            |call| [keys.address(call), values.address(call), address(&their_keys), totals, address(&their_count)];
        case.peer("CUB", peer, |call| Problem::new(&buffers(call), 1, length))?;
        case.check_same(&our_count, &their_count)?;
        case.check_same(&our_keys, &their_keys)?;
        case.check_same(&our_lengths, &their_lengths)?;
        case.check_same(&our_sums, &their_sums)
    })
}

pub fn histogram(
    race: &Race,
    name: String,
    length: usize,
    values: Values,
    (count, bins): (usize, Bins<u32>),
    target: Target,
) -> Result<()> {
    race.case(name, target, (4 * length, 4 * count), |case| {
        let items = case.input::<u32>(values, 1, length)?;
        let [mut ours, theirs] = [case.gpu.zeros::<u32>(count)?, case.gpu.zeros(count)?];
        case.ours(|gpu, call| gpu.histogram_into(&items.view(call), bins, &mut ours))?;
        let problem = |call| Problem::new(&[items.address(call), 0, address(&theirs)], 1, length).parameter(count);
        case.peer("CUB", "columns::histogram_u32", problem)?;
        case.check_same(&ours, &theirs)
    })
}
