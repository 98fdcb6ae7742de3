//! Reduce and scan against CUB, and the collectives inside a kernel against CUB's.

use anyhow::{Result, ensure};
use warpkit::{Element, Op, bf16, reference, rows, segments};

use super::logits::VOCABULARY;
use crate::case::{Values, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

const SEGMENTED_ITEMS: usize = 1 << 26;
/// Zeros, with so few ones that a sum of floats is exact in any order.
const EXACT: Values = Values::Percent(3);

pub fn run(race: &Race) -> Result<()> {
    for power in [12, 16, 20, 24, 28] {
        let streaming = Target::PeerOrFloor(1.0, 0.97);
        let (sums, argmaxes) =
            if power < 24 { (Target::Peer(1.0), Target::Peer(1.2)) } else { (streaming.clone(), streaming) };
        sum(race, format!("sum/f32/2^{power}"), 1, 1 << power, sums)?;
        argmax(race, format!("argmax/f32/2^{power}"), 1, 1 << power, argmaxes)?;
        let scans = Target::Peer(if power == 24 { 1.1 } else { 1.2 });
        scan::<f32>(race, power, scans.clone())?;
        scan::<u32>(race, power, scans.clone())?;
        scan::<u64>(race, power, scans)?;
    }
    for length in [8, 128, 4096, 131_072, 1 << 24] {
        sum(race, format!("row_sum/f32/{length}"), SEGMENTED_ITEMS / length, length, Target::Floor(0.5))?;
        segmented(race, &length.to_string(), Vec::from_iter((0..=SEGMENTED_ITEMS as u32).step_by(length)))?;
    }
    segmented(race, "power-law", super::offsets::power_law_offsets(SEGMENTED_ITEMS as u32))?;
    segmented(race, "mostly-empty", Vec::from_iter((0..=1u32 << 23).map(|i| i >> 20 << 23)))?;
    for (count, length) in [1, 8, 64, 256].map(|count| (count, VOCABULARY)).into_iter().chain([(32_768, 1024)]) {
        let target = Target::PeerOrFloor(1.5, 0.85);
        argmax(race, format!("row_argmax/f32/{count}x{length}"), count, length, target)?;
        log_sum_exp::<f32>(race, count, length)?;
        log_sum_exp::<bf16>(race, count, length)?;
    }
    for collective in ["warp_reduce", "warp_scan", "block_reduce", "block_scan"] {
        in_kernel::<f32>(race, collective, 100)?;
        in_kernel::<u32>(race, collective, 100)?;
    }
    let others = [
        ("warp_segmented_reduce", 100),
        ("warp_segmented_scan", 100),
        ("block_head_flags", 100),
        ("block_adjacent_difference", 100),
        ("block_histogram_8_bins", 20),
        ("block_histogram_256_bins", 20),
        ("block_decode_short_runs", 10),
        ("block_decode_long_runs", 4),
        ("block_radix_sort_pairs_4_items", 4),
        ("block_radix_sort_pairs_16_items", 2),
    ];
    others.into_iter().try_for_each(|(collective, rounds)| in_kernel::<u32>(race, collective, rounds))
}

fn sum(race: &Race, name: String, count: usize, length: usize, target: Target) -> Result<()> {
    race.case(name, target, (4 * count * length, 4 * count), |case| {
        let input = case.input::<f32>(EXACT, count, length)?;
        let (mut ours, theirs) = (case.gpu.zeros::<f32>(count)?, case.gpu.zeros(count)?);
        case.ours(|gpu, call| gpu.reduce_into(rows(&input.view(call), length), Op::Sum, &mut ours))?;
        let peer = if count == 1 { "reduce_scan::sum_f32" } else { "reduce_scan::row_sum_f32" };
        case.peer("CUB", peer, |call| Problem::new(&[input.address(call), address(&theirs)], count, length))?;
        case.check_same(&ours, &theirs)
    })
}

fn argmax(race: &Race, name: String, count: usize, length: usize, target: Target) -> Result<()> {
    race.case(name, target, (4 * count * length, 4 * count), |case| {
        let input = case.input::<f32>(Values::Normal, count, length)?;
        let (mut ours, theirs) = (case.gpu.zeros::<u32>(count)?, case.gpu.zeros::<u32>(2 * count)?);
        case.ours(|gpu, call| gpu.argmax_into(rows(&input.view(call), length), &mut ours))?;
        let peer = if count == 1 { "reduce_scan::argmax_f32" } else { "reduce_scan::row_argmax_f32" };
        case.peer("CUB", peer, |call| Problem::new(&[input.address(call), address(&theirs)], count, length))?;
        ensure!(case.gpu.download(&theirs)?.into_iter().step_by(2).eq(case.gpu.download(&ours)?), "the indices differ");
        Ok(())
    })
}

fn scan<T: Element>(race: &Race, power: u32, target: Target) -> Result<()> {
    let (length, item) = (1 << power, name_of::<T>());
    let bytes = length * size_of::<T>();
    race.case(format!("scan/{item}/2^{power}"), target, (bytes, bytes), |case| {
        let input = case.input::<T>(EXACT, 1, length)?;
        let (mut ours, theirs) = (case.gpu.zeros::<T>(length)?, case.gpu.zeros(length)?);
        case.ours(|gpu, call| gpu.scan_into(&input.view(call), Op::Sum, &mut ours))?;
        let problem = |call| Problem::new(&[input.address(call), address(&theirs)], 1, length);
        case.peer("CUB", &format!("reduce_scan::scan_{item}"), problem)?;
        case.check_same(&ours, &theirs)
    })
}

fn segmented(race: &Race, label: &str, offsets: Vec<u32>) -> Result<()> {
    let count = offsets.len() - 1;
    for (work, results) in [("sum", count), ("scan", SEGMENTED_ITEMS)] {
        let traffic = (4 * (SEGMENTED_ITEMS + count), 4 * results);
        race.case(format!("segmented_{work}/f32/{label}"), Target::Floor(0.5), traffic, |case| {
            let (input, offsets) = (case.input::<f32>(EXACT, 1, SEGMENTED_ITEMS)?, case.gpu.upload(&offsets)?);
            let (mut ours, theirs) = (case.gpu.zeros::<f32>(results)?, case.gpu.zeros(results)?);
            case.ours(|gpu, call| match work {
                "sum" => gpu.reduce_into(segments(&input.view(call), &offsets), Op::Sum, &mut ours),
                _ => gpu.scan_into(segments(&input.view(call), &offsets), Op::Sum, &mut ours),
            })?;
            let problem = |call| Problem::new(&[input.address(call), address(&theirs), address(&offsets)], count, 0);
            case.peer("CUB", &format!("reduce_scan::segmented_{work}_f32"), problem)?;
            case.check_same(&ours, &theirs)
        })?;
    }
    Ok(())
}

/// Neither peer has a log-sum-exp, so only the floor is compared.
fn log_sum_exp<T: warpkit::Float>(race: &Race, count: usize, length: usize) -> Result<()>
where
    f32: warpkit::Holds<T>,
{
    let name = format!("log_sum_exp/{}/{count}x{length}", name_of::<T>());
    race.case(name, Target::Floor(0.85), (count * length * size_of::<T>(), 4 * count), |case| {
        let (input, mut ours) = (case.input::<T>(Values::Normal, count, length)?, case.gpu.zeros::<f32>(count)?);
        case.ours(|gpu, call| gpu.log_sum_exp_into(rows(&input.view(call), length), &mut ours))?;
        let expected = reference::log_sum_exp(&case.gpu.download(&input.view(0).slice(..length))?);
        ensure!((f64::from(case.gpu.download(&ours)?[0]) - expected).abs() < 1e-4, "the first row is wrong");
        Ok(())
    })
}

fn in_kernel<T: Element>(race: &Race, collective: &str, rounds: usize) -> Result<()> {
    let (blocks, threads, item) = (4096, 256, name_of::<T>());
    let bytes = blocks * threads * size_of::<T>();
    race.case(format!("in_kernel/{collective}/{item}"), Target::Peer(0.98), (bytes, bytes), |case| {
        let (input, function) = (case.input::<T>(EXACT, blocks, threads)?, format!("collectives::{collective}_{item}"));
        let [ours, theirs] = [case.gpu.zeros::<T>(blocks * threads)?, case.gpu.zeros(blocks * threads)?];
        let problem =
            |results, rounds| Problem::new(&[input.address(0), address(results)], blocks, threads).parameter(rounds);
        for variant in 0..2 {
            case.ours_in_peer(&function, |_| problem(&ours, rounds).variant(variant))?;
            case.peer("CUB", &function, |_| problem(&theirs, rounds).variant(2 + variant))?;
        }
        // The results are compared after two rounds, when floats are still exact.
        case.run(&function, problem(&ours, 2).variant(1))?;
        case.run(&function, problem(&theirs, 2).variant(2))?;
        case.check_same(&ours, &theirs)
    })
}
