//! Merges, the sort by a comparator and searches, against CUB.

use anyhow::Result;
use warpkit::{Comparator, Order, segments};

use crate::case::{Case, Input, Values};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

pub fn run(race: &Race) -> Result<()> {
    for power in [16, 20, 24] {
        let len = 1 << power;
        for (has_values, item) in [(false, "u32"), (true, "u32+u32")] {
            merge(race, format!("merge/{item}/2x2^{power}"), Values::Uniform, [len, len], has_values)?;
        }
        sort_by(race, format!("sort_by/u32/2^{power}"), Values::Uniform, len)?;
        for (are_sorted, label) in [(true, "sorted"), (false, "random")] {
            lower_bound(race, format!("bounds/{label}/u32/2^{power}"), Values::Uniform, [len, len], are_sorted)?;
        }
    }
    Ok(())
}

/// Sorted runs of these lengths, end to end.
fn sorted_runs(case: &Case, values: Values, lengths: [usize; 2]) -> Result<Input<u32>> {
    let (len, first) = (lengths[0] + lengths[1], lengths[0] as u32);
    let (mut items, offsets) = (case.input::<u32>(values, 1, len)?, case.gpu.upload(&[0, first, len as u32])?);
    items.copies_mut().try_for_each(|copy| case.gpu.sort(segments(copy, &offsets), Order::ASCENDING))?;
    Ok(items)
}

pub fn merge(race: &Race, name: String, values: Values, lengths: [usize; 2], has_values: bool) -> Result<()> {
    let len = lengths[0] + lengths[1];
    let bytes = len * if has_values { 8 } else { 4 };
    race.case(name, Target::Peer(1.05), (bytes, bytes), |case| {
        let (keys, values) = (sorted_runs(case, values, lengths)?, case.input::<u32>(Values::Ascending, 1, len)?);
        let outputs = || anyhow::Ok((case.gpu.zeros::<u32>(len)?, case.gpu.zeros::<u32>(len)?));
        let (mut ours, theirs) = (outputs()?, outputs()?);
        case.ours(|gpu, call| {
            let ((a, b), (a_values, b_values)) =
                (keys.view(call).split_at(lengths[0]), values.view(call).split_at(lengths[0]));
            match has_values {
                true => {
                    gpu.merge_pairs_into((&a, &a_values), (&b, &b_values), Order::ASCENDING, (&mut ours.0, &mut ours.1))
                }
                false => gpu.merge_into(&a, &b, Order::ASCENDING, &mut ours.0),
            }
        })?;
        let buffers = |call| [keys.address(call), address(&theirs.0), values.address(call), address(&theirs.1)];
        let function = if has_values { "merge::pairs_u32" } else { "merge::keys_u32" };
        case.peer("CUB", function, |call| Problem::new(&buffers(call), 1, len).parameter(lengths[0]))?;
        case.check_same(&ours.0, &theirs.0).and(case.check_same(&ours.1, &theirs.1))
    })
}

/// Both sides copy their input first.
pub fn sort_by(race: &Race, name: String, values: Values, len: usize) -> Result<()> {
    // SAFETY: it touches no memory.
    let less = unsafe { Comparator::<u32>::new("u32", "warpkit::Less{}", "") };
    race.case(name, Target::Peer(1.1), (4 * len, 4 * len), |case| {
        let (input, mut ours, theirs) =
            (case.input::<u32>(values, 1, len)?, case.gpu.zeros(len)?, case.gpu.zeros(len)?);
        case.ours(|gpu, call| {
            gpu.stream().memcpy_dtod(&input.view(call), &mut ours)?;
            gpu.sort_by(&mut ours, &less)
        })?;
        case.peer("CUB", "merge::sort_u32", |call| Problem::new(&[input.address(call), address(&theirs)], 1, len))?;
        case.check_same(&ours, &theirs)
    })
}

/// `lengths` are those of the items and of the queries. Only CUB is told whether the queries are sorted.
pub fn lower_bound(race: &Race, name: String, values: Values, lengths: [usize; 2], are_sorted: bool) -> Result<()> {
    let [len, count] = lengths;
    race.case(
        name,
        Target::Peer(if are_sorted { 1.0 } else { 2.0 }),
        (4 * (len.min(count) + count), 4 * count),
        |case| {
            let sorted = sorted_runs(case, values, lengths)?;
            let unsorted = case.input::<u32>(values, 1, len + count)?;
            let queries = |call| if are_sorted { &sorted } else { &unsorted }.view(call).slice(len..);
            let (mut ours, theirs) = (case.gpu.zeros::<u32>(count)?, case.gpu.zeros(count)?);
            case.ours(|gpu, call| {
                gpu.lower_bound_into(&sorted.view(call).slice(..len), &queries(call), Order::ASCENDING, &mut ours)
            })?;
            for variant in 0..=are_sorted.into() {
                let buffers = |call| [sorted.address(call), address(&queries(call)), address(&theirs)];
                case.peer("CUB", "merge::lower_bound_u32", |call| {
                    Problem::new(&buffers(call), 1, len).parameter(count).variant(variant)
                })?;
            }
            case.check_same(&ours, &theirs)
        },
    )
}
