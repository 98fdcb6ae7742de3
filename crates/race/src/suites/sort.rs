//! Sorts, against CUB. Both sides are stable, so their results must be the same to the bit.

use anyhow::Result;
use warpkit::{Element, Order, bf16, first, rows, segments};

use crate::case::{Values, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

const SMALL: [u32; 6] = [12, 14, 16, 18, 20, 22];
const LARGE: [u32; 3] = [24, 26, 28];
const HARD: [(Values, &str); 7] = [
    (Values::Zipf, "zipf"),
    (Values::Few, "16-values"),
    (Values::Equal, "equal"),
    (Values::Ascending, "sorted"),
    (Values::Descending, "reversed"),
    (Values::LowEntropy, "low-entropy"),
    (Values::Timestamps, "timestamps"),
];
/// The items of each segmented sort, as a power of two.
const SEGMENTED: u32 = 26;

#[derive(Clone, Copy)]
struct Work {
    values: Values,
    label: &'static str,
    has_values: bool,
    power: u32,
}

impl Work {
    fn name<T>(self) -> String {
        format!("sort/{}/{}{}/2^{}", self.label, name_of::<T>(), if self.has_values { "+u32" } else { "" }, self.power)
    }
}

pub fn run(race: &Race) -> Result<()> {
    for power in SMALL.into_iter().chain(LARGE) {
        let target = |large, small| Target::Peer(if LARGE.contains(&power) { large } else { small });
        let uniform = Work { values: Values::Uniform, label: "uniform", has_values: false, power };
        let normal = Work { values: Values::Normal, label: "normal", ..uniform };
        whole::<u32>(race, uniform, target(1.8, 1.5))?;
        whole::<f32>(race, normal, target(1.4, 1.5))?;
        whole::<u64>(race, uniform, target(2.8, 1.5))?;
        whole::<f64>(race, normal, target(2.0, 1.5))?;
        whole::<u32>(race, Work { has_values: true, ..uniform }, target(1.25, 1.5))?;
        whole::<u64>(race, Work { has_values: true, ..uniform }, target(2.0, 1.5))?;
    }
    for (values, label) in HARD {
        for (has_values, power) in [(false, 20), (false, 26), (true, 26)] {
            let work = Work { values, label, has_values, power };
            if values != Values::Timestamps {
                whole::<u32>(race, work, Target::Peer(0.9))?;
            }
            whole::<u64>(race, work, Target::Peer(0.9))?;
        }
    }
    for (len, ratio) in [(32_768, 1.5), (151_936, 1.5), (1 << 22, 1.2)] {
        logits(race, len, Target::Peer(ratio))?;
    }
    splats(race, 1 << 22, Target::Peer(1.5))?;
    splats(race, (1 << 22) / 100, Target::Within(0.25, format!("sort/splats/{}", 1 << 22)))?;

    whole::<f32>(
        race,
        Work { values: Values::Normal, label: "normal", has_values: true, power: SEGMENTED },
        Target::Peer(0.9),
    )?;
    for length in [8, 128, 4096, 131_072, 1 << 24] {
        let offsets = Vec::from_iter((0..=1 << SEGMENTED).step_by(length));
        segmented(race, format!("sort/rows/{length}"), &offsets, Some(length))?;
        segmented(race, format!("sort/segments/{length}"), &offsets, None)?;
    }
    segmented(race, "sort/segments/power-law".into(), &super::offsets::power_law_offsets(1 << SEGMENTED), None)
}

fn whole<T: Element>(race: &Race, work: Work, target: Target) -> Result<()> {
    let (len, item) = (1 << work.power, name_of::<T>());
    let value_len = if work.has_values { len } else { 0 };
    let bytes = len * size_of::<T>() + 4 * value_len;
    race.case(work.name::<T>(), target, (bytes, bytes), |case| {
        let (keys, values) =
            (case.input::<T>(work.values, 1, len)?, case.input::<u32>(Values::Ascending, 1, value_len)?);
        let outputs = || anyhow::Ok((case.gpu.uninit::<T>(len)?, case.gpu.uninit::<u32>(value_len)?));
        let (mut ours, theirs) = (outputs()?, outputs()?);
        case.ours(|gpu, call| match work.has_values {
            true => {
                gpu.sort_pairs_into(&keys.view(call), &values.view(call), Order::ASCENDING, &mut ours.0, &mut ours.1)
            }
            false => gpu.sort_into(&keys.view(call), Order::ASCENDING, &mut ours.0),
        })?;
        let buffers = |call| [keys.address(call), address(&theirs.0), values.address(call), address(&theirs.1)];
        let function = format!("sort::{}_{item}", if work.has_values { "pairs" } else { "keys" });
        case.peer("CUB", &function, |call| Problem::new(&buffers(call), 1, len).parameter(8 * size_of::<T>()))?;
        case.check_same(&ours.0, &theirs.0).and(case.check_same(&ours.1, &theirs.1))
    })
}

/// An argsort of 16-bit floats. CUB is given the indices for free.
fn logits(race: &Race, len: usize, target: Target) -> Result<()> {
    race.case(format!("sort/argsort/bf16/{len}"), target, (2 * len, 6 * len), |case| {
        let (keys, indices) =
            (case.input::<bf16>(Values::Normal, 1, len)?, case.input::<u32>(Values::Ascending, 1, len)?);
        let outputs = || anyhow::Ok((case.gpu.uninit::<bf16>(len)?, case.gpu.uninit::<u32>(len)?));
        let (mut ours, theirs) = (outputs()?, outputs()?);
        case.ours(|gpu, call| gpu.argsort_into(&keys.view(call), Order::ASCENDING, &mut ours.0, &mut ours.1))?;
        let buffers = |call| [keys.address(call), address(&theirs.0), indices.address(call), address(&theirs.1)];
        case.peer("CUB", "sort::pairs_bf16", |call| Problem::new(&buffers(call), 1, len).parameter(16))?;
        case.check_same(&ours.0, &theirs.0).and(case.check_same(&ours.1, &theirs.1))
    })
}

/// A splat renderer's sort. We read the count on the device, and CUB is told it for free.
fn splats(race: &Race, count: usize, target: Target) -> Result<()> {
    const CAPACITY: usize = 1 << 22;
    const BITS: u32 = 45;
    race.case(format!("sort/splats/{count}"), target, (12 * count, 12 * count), |case| {
        let (keys, values) =
            (case.input::<u64>(Values::Uniform, 1, CAPACITY)?, case.input::<u32>(Values::Ascending, 1, CAPACITY)?);
        let outputs = || anyhow::Ok((case.gpu.zeros::<u64>(CAPACITY)?, case.gpu.zeros::<u32>(CAPACITY)?));
        let (mut ours, theirs, counted) = (outputs()?, outputs()?, case.gpu.upload(&[count as u32])?);
        case.ours(|gpu, call| {
            let order = Order::ASCENDING.bits(0..BITS);
            gpu.sort_pairs_into(first(&keys.view(call), &counted), &values.view(call), order, &mut ours.0, &mut ours.1)
        })?;
        let buffers = |call| [keys.address(call), address(&theirs.0), values.address(call), address(&theirs.1)];
        case.peer("CUB", "sort::pairs_u64", |call| Problem::new(&buffers(call), 1, count).parameter(BITS as usize))?;
        case.check_same(&ours.0, &theirs.0).and(case.check_same(&ours.1, &theirs.1))
    })
}

/// Normal f32 keys with u32 values, as rows if `columns` is given.
fn segmented(race: &Race, name: String, offsets: &[u32], columns: Option<usize>) -> Result<()> {
    let len = 1 << SEGMENTED;
    race.case(name, Target::Peer(1.5), (8 * len, 8 * len), |case| {
        let (keys, values) =
            (case.input::<f32>(Values::Normal, 1, len)?, case.input::<u32>(Values::Ascending, 1, len)?);
        let outputs = || anyhow::Ok((case.gpu.uninit::<f32>(len)?, case.gpu.uninit::<u32>(len)?));
        let (mut ours, theirs, bounds) = (outputs()?, outputs()?, case.gpu.upload(offsets)?);
        case.ours(|gpu, call| {
            let keys = keys.view(call);
            let cut = columns.map_or_else(|| segments(&keys, &bounds), |columns| rows(&keys, columns));
            gpu.sort_pairs_into(cut, &values.view(call), Order::ASCENDING, &mut ours.0, &mut ours.1)
        })?;
        let buffers = [keys.address(0), address(&theirs.0), values.address(0), address(&theirs.1), address(&bounds)];
        let problem = Problem::new(&buffers, offsets.len() - 1, len);
        case.peer_without_graph("CUB", "sort::radix_segments_f32", problem)?;
        case.peer_without_graph("CUB", "sort::sized_segments_f32", problem)?;
        case.check_same(&ours.0, &theirs.0).and(case.check_same(&ours.1, &theirs.1))
    })
}
