//! The steps of whole pipelines, against the floor and against our own other ways to the same answer.

use anyhow::{Result, ensure};
use warpkit::{Expr, Op, Order, axis, first, rows};

use crate::case::Values;
use crate::race::Race;
use crate::results::Target;

const LEN: usize = 1 << 24;
/// Zeros and so few ones that a sum of floats is exact in any order.
const EXACT: Values = Values::Percent(3);

pub fn run(race: &Race) -> Result<()> {
    for (outer, inner) in [(1, 4096), (64, 1024), (4096, 3), (1, 8)] {
        middle_axis(race, outer, inner)?;
    }
    scatter_reduce(race, 8, 1, Target::Floor(1.0 / 1.5))?;
    for (groups, columns) in [(50_000, 1), (8, 128), (50_000, 128)] {
        scatter_reduce(race, groups, columns, Target::None)?;
    }
    expand(race)
}

fn middle_axis(race: &Race, outer: usize, inner: usize) -> Result<()> {
    let length = LEN / (outer * inner);
    let len = outer * length * inner;
    for (work, results) in [("sum", outer * inner), ("scan", len)] {
        let name = format!("axis_{work}/f32/{outer}x{length}x{inner}");
        race.case(name, Target::Floor(0.8), (4 * len, 4 * results), |case| {
            let (input, mut ours) = (case.input::<f32>(EXACT, 1, len)?, case.gpu.zeros::<f32>(results)?);
            case.ours(|gpu, call| match work {
                "sum" => gpu.reduce_into(axis(&input.view(call), outer, length, inner), Op::Sum, &mut ours),
                _ => gpu.scan_into(axis(&input.view(call), outer, length, inner), Op::Sum, &mut ours),
            })?;
            let (gpu, lines) = (case.gpu, case.gpu.transpose(axis(&input.view(0), outer, length, inner))?);
            let expected = match work {
                "sum" => gpu.reduce(rows(&lines, length), Op::Sum)?,
                _ => gpu.transpose(axis(&gpu.scan(rows(&lines, length), Op::Sum)?, outer, inner, length))?,
            };
            case.check_same(&ours, &expected)
        })?;
    }
    Ok(())
}

fn scatter_reduce(race: &Race, groups: usize, columns: usize, target: Target) -> Result<()> {
    let count = LEN / columns;
    let name = format!("scatter_reduce/f32/{count}x{columns}/groups{groups}");
    race.case(name, target, (4 * (LEN + count), 4 * groups * columns), |case| {
        let (items, indices) = (case.input::<f32>(EXACT, 1, LEN)?, case.input::<u32>(Values::Below(groups), 1, count)?);
        let mut sums = case.gpu.zeros::<f32>(groups * columns)?;
        case.ours(|gpu, call| {
            gpu.scatter_reduce_into(rows(&items.view(call), columns), &indices.view(call), Op::Sum, &mut sums)
        })?;
        let gpu = case.gpu;
        case.check_same(&gpu.reduce(&sums, Op::Sum)?, &gpu.reduce(&items.view(0), Op::Sum)?)?;
        if columns > 1 {
            return Ok(());
        }
        let (mut keys, mut values) = (gpu.zeros::<u32>(LEN)?, gpu.zeros::<f32>(LEN)?);
        let (mut firsts, mut runs) = (gpu.zeros(groups)?, gpu.zeros(1)?);
        case.other_way("sort and reduce_by_key", |gpu| {
            gpu.sort_pairs_into(&indices.view(0), &items.view(0), Order::ASCENDING, &mut keys, &mut values)?;
            gpu.reduce_by_key_into(&keys, &values, Op::Sum, &mut firsts, &mut sums, &mut runs)
        })
    })
}

/// The counts follow a power law: one in n is at least n.
fn expand(race: &Race) -> Result<()> {
    const OWNERS: usize = 1 << 20;
    let counts = Vec::from_iter((0..OWNERS).map(|at| (OWNERS / (at * 611_953 % OWNERS + 1)) as u32));
    let total = counts.iter().sum::<u32>() as usize;
    race.case("expand/power_law/2^20".into(), Target::Floor(0.7), (4 * OWNERS, 8 * total), |case| {
        let (gpu, counts) = (case.gpu, case.upload(&counts)?);
        let (mut owners, mut ranks, mut count) = (gpu.zeros(total)?, gpu.zeros(total)?, gpu.zeros(1)?);
        case.ours(|gpu, call| gpu.expand_into(&counts.view(call), &mut owners, &mut ranks, &mut count))?;
        let starts = gpu.offsets(&counts.view(0))?;
        let place = Expr::gather(&starts, Expr::of(&owners), 0) + Expr::of(&ranks).cast::<u64>();
        let right = gpu.transform_reduce(first(place.eq(Expr::index()).cast::<u32>(), &count), Op::Sum)?;
        ensure!(gpu.download_one(&right)? as usize == total, "some outputs are wrong");
        Ok(())
    })
}
