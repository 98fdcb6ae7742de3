//! The steps of whole pipelines, against the floor and against the plain kernels that a user would write for them.

use anyhow::{Result, ensure};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use warpkit::{Element, Expr, Float, Op, Order, axis, bf16, rows};

use crate::case::{Values, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

const LEN: usize = 1 << 24;
/// Zeros and so few ones that a sum of floats is exact in any order.
const EXACT: Values = Values::Percent(3);
const BY_HAND: &str = "by hand";

pub fn run(race: &Race) -> Result<()> {
    let many_lines = [[16_384, 16, 64], [32, 197, 3072], [64, 256, 1024], [4096, 1365, 3], [100, 500, 333]];
    let (short_lines, few_lines) =
        ([[1024, 4, 4096], [262_144, 8, 8]], [[1, 4096, 4096], [8, 16_384, 128], [1, 1 << 21, 8]]);
    for sizes in many_lines.into_iter().chain(short_lines).chain(few_lines) {
        axis_sum::<f32>(race, sizes)?;
        axis_scan::<f32>(race, sizes)?;
    }
    // These fit in L2.
    for sizes in [[1, 64, 151_936], [1, 256, 32_000], [16, 100, 1000]] {
        axis_sum::<f32>(race, sizes)?;
        axis_sum::<bf16>(race, sizes)?;
    }
    for sizes in [[1, 64, 151_936], [8, 2048, 1024]] {
        axis_softmax::<f32>(race, sizes)?;
        axis_softmax::<bf16>(race, sizes)?;
    }
    axis_sum::<bf16>(race, [64, 197, 3072])?;
    axis_scan::<bf16>(race, [64, 197, 3072])?;
    for sizes in [[4096, 64, 64], [16, 1000, 1024], [1, 4096, 4096], [4, 131_072, 32]] {
        for k in [None, Some(8), Some(50)] {
            axis_order(race, sizes, k)?;
        }
    }
    for groups in [8, 24, 100, 1000, 8000, 50_000, 1_000_000, 10_000_000] {
        scatter_reduce(race, Values::Below(groups), groups, 1)?;
    }
    scatter_reduce(race, Values::Zipf, 50_000, 1)?;
    for (groups, columns) in [(8, 128), (50_000, 16), (50_000, 128), (1000, 1024)] {
        scatter_reduce(race, Values::Below(groups), groups, columns)?;
    }
    for owners in [1 << 16, 1 << 20, 1 << 22] {
        // One count in n is at least n.
        expand(race, "power_law", Vec::from_iter((0..owners).map(|at| owners / (at * 611_953 % owners + 1))))?;
    }
    expand(race, "up_to_7", Vec::from_iter((0..1 << 22).map(|at| at * 611_953 % 1009 % 8)))?;
    [600_000, 6_000_000, 60_000_000].into_iter().try_for_each(|lines| tpch_q1(race, lines))
}

fn axis_name<T>(work: &str, [outer, length, inner]: [usize; 3]) -> String {
    format!("axis_{work}/{}/{outer}x{length}x{inner}", name_of::<T>())
}

fn axis_sum<T: Element>(race: &Race, sizes @ [outer, length, inner]: [usize; 3]) -> Result<()> {
    let (lines, bytes) = (outer * inner, size_of::<T>());
    race.case(axis_name::<T>("sum", sizes), Target::Floor(0.8), (bytes * lines * length, bytes * lines), |case| {
        let (gpu, input) = (case.gpu, case.input::<T>(EXACT, lines, length)?);
        let (mut ours, theirs) = (gpu.zeros::<T>(lines)?, gpu.zeros::<T>(lines)?);
        case.ours(|gpu, call| gpu.reduce_into(axis(&input.view(call), outer, length, inner), Op::Sum, &mut ours))?;
        for threads in [1 << 16, 1 << 18].into_iter().filter(|_| name_of::<T>() == "f32") {
            case.peer(BY_HAND, "pipelines::axis_sum_f32", |call| {
                Problem::new(&[input.address(call), address(&theirs)], outer, length).parameter(inner).variant(threads)
            })?;
        }
        let lines = gpu.transpose(axis(&input.view(0), outer, length, inner))?;
        case.check_same(&ours, &gpu.reduce(rows(&lines, length), Op::Sum)?)
    })
}

fn axis_scan<T: Element>(race: &Race, sizes @ [outer, length, inner]: [usize; 3]) -> Result<()> {
    let len = outer * length * inner;
    race.case(axis_name::<T>("scan", sizes), Target::Floor(0.8), (len * size_of::<T>(), len * size_of::<T>()), |case| {
        let (gpu, input) = (case.gpu, case.input::<T>(EXACT, 1, len)?);
        let (mut ours, theirs) = (gpu.zeros::<T>(len)?, gpu.zeros::<T>(len)?);
        case.ours(|gpu, call| gpu.scan_into(axis(&input.view(call), outer, length, inner), Op::Sum, &mut ours))?;
        // Nobody would give a thread to each of a few lines.
        if name_of::<T>() == "f32" && outer * inner >= 4096 {
            case.peer(BY_HAND, "pipelines::axis_scan_f32", |call| {
                Problem::new(&[input.address(call), address(&theirs)], outer, length).parameter(inner)
            })?;
        }
        let lines = gpu.transpose(axis(&input.view(0), outer, length, inner))?;
        case.check_same(&ours, &gpu.transpose(axis(&gpu.scan(rows(&lines, length), Op::Sum)?, outer, inner, length))?)
    })
}

fn axis_softmax<T: Float>(race: &Race, sizes @ [outer, length, inner]: [usize; 3]) -> Result<()> {
    let len = outer * length * inner;
    race.case(axis_name::<T>("softmax", sizes), Target::None, (len * size_of::<T>(), len * size_of::<T>()), |case| {
        let (gpu, input) = (case.gpu, case.input::<T>(Values::Normal, 1, len)?);
        let mut ours = gpu.zeros::<T>(len)?;
        case.ours(|gpu, call| gpu.softmax_into(axis(&input.view(call), outer, length, inner), &mut ours))?;
        let first_line: f32 = gpu.download(&ours)?.into_iter().step_by(inner).take(length).map(T::as_).sum();
        ensure!((first_line - 1.0).abs() < 0.01, "the first line sums to {first_line}");
        Ok(())
    })
}

/// A top-k, or with no `k` a sort: of as many lines along the last axis, and then along the middle one.
fn axis_order(race: &Race, middle @ [outer, length, inner]: [usize; 3], k: Option<usize>) -> Result<()> {
    let (work, kept) = (k.map_or("sort".into(), |k| format!("top_{k}")), k.unwrap_or(length));
    let (lines, last) = (outer * inner, [outer * inner, length, 1]);
    let traffic = (4 * lines * length, lines * kept * if k.is_some() { 8 } else { 4 });
    for (sizes, target) in [(last, Target::None), (middle, Target::Within(1.5, axis_name::<f32>(&work, last)))] {
        race.case(axis_name::<f32>(&work, sizes), target, traffic, |case| {
            let (gpu, input, [outer, _, inner]) = (case.gpu, case.input::<f32>(Values::Normal, lines, length)?, sizes);
            let (mut ours, mut indices) = (gpu.zeros::<f32>(lines * kept)?, gpu.zeros::<u32>(lines * kept)?);
            case.ours(|gpu, call| match k {
                Some(k) => gpu.top_k_into(axis(&input.view(call), outer, length, inner), k, &mut ours, &mut indices),
                None => gpu.sort_into(axis(&input.view(call), outer, length, inner), Order::DESCENDING, &mut ours),
            })?;
            let expected =
                gpu.top_k(rows(&gpu.transpose(axis(&input.view(0), outer, length, inner))?, length), kept)?;
            case.check_same(&gpu.transpose(axis(&ours, outer, kept, inner))?, &expected.values)
        })?;
    }
    Ok(())
}

/// Beside atomics, which are not repeatable, and beside our own sort and reduce-by-key, which is.
fn scatter_reduce(race: &Race, indices: Values, groups: usize, columns: usize) -> Result<()> {
    let (count, spread) = (LEN / columns, if indices == Values::Zipf { "/zipf" } else { "" });
    let name = format!("scatter_reduce/f32/{count}x{columns}/groups{groups}{spread}");
    let target = if groups <= 8 && columns == 1 { Target::Floor(1.0 / 1.5) } else { Target::OtherWay };
    race.case(name, target, (4 * (LEN + count), 4 * groups * columns), |case| {
        let (gpu, items) = (case.gpu, case.input::<f32>(EXACT, 1, LEN)?);
        let mut indices = case.input::<u32>(indices, 1, count)?;
        for copy in indices.copies_mut() {
            *copy = gpu.transform(Expr::of(&*copy) % groups as u32)?;
        }
        let (mut ours, mut theirs) = (gpu.zeros::<f32>(groups * columns)?, gpu.zeros::<f32>(groups * columns)?);
        case.ours(|gpu, call| {
            gpu.scatter_reduce_into(rows(&items.view(call), columns), &indices.view(call), Op::Sum, &mut ours)
        })?;

        // By key, each item of a row needs a key of its own.
        let (indices_0, at) = (indices.view(0), Expr::index().cast::<u32>());
        let mut keys = gpu.zeros::<u32>(LEN)?;
        let cell = Expr::gather(&indices_0, at / columns as u32, 0) * columns as u32 + at % columns as u32;
        gpu.transform_into(cell, &mut keys)?;
        let (mut sorted, mut values) = (gpu.zeros::<u32>(LEN)?, gpu.zeros::<f32>(LEN)?);
        let (mut firsts, mut runs) = (gpu.zeros(groups * columns)?, gpu.zeros(1)?);
        case.other_way("sort and reduce_by_key", |gpu| {
            gpu.sort_pairs_into(&keys, &items.view(0), Order::ASCENDING, &mut sorted, &mut values)?;
            gpu.reduce_by_key_into(&sorted, &values, Op::Sum, &mut firsts, &mut theirs, &mut runs)
        })?;

        case.peer("atomics", "pipelines::scatter_add_f32", |call| {
            let buffers = [items.address(call), indices.address(call), address(&theirs)];
            Problem::new(&buffers, count, columns).parameter(groups)
        })?;
        case.check_same(&ours, &theirs)
    })
}

fn expand(race: &Race, label: &str, counts: Vec<usize>) -> Result<()> {
    let (len, total) = (counts.len(), counts.iter().sum::<usize>());
    let counts = Vec::from_iter(counts.into_iter().map(|count| count as u32));
    race.case(format!("expand/{label}/2^{}", len.ilog2()), Target::Floor(0.7), (4 * len, 8 * total), |case| {
        let (gpu, counts) = (case.gpu, case.upload(&counts)?);
        let outputs = || anyhow::Ok((gpu.zeros::<u32>(total)?, gpu.zeros::<u32>(total)?));
        let (mut ours, theirs, mut count) = (outputs()?, outputs()?, gpu.zeros(1)?);
        case.ours(|gpu, call| gpu.expand_into(&counts.view(call), &mut ours.0, &mut ours.1, &mut count))?;
        case.peer(BY_HAND, "pipelines::expand_u32", |call| {
            Problem::new(&[counts.address(call), address(&theirs.0), address(&theirs.1)], 1, len).parameter(total)
        })?;
        ensure!(gpu.download_one(&count)? as usize == total, "the count is wrong");
        case.check_same(&ours.0, &theirs.0).and(case.check_same(&ours.1, &theirs.1))
    })
}

/// As in `examples/tpch.rs`. Six million lines are TPC-H's scale factor 1.
fn tpch_q1(race: &Race, lines: usize) -> Result<()> {
    const LAST_DAY: usize = 2310;
    race.case(format!("tpch_q1/{lines}"), Target::Peer(0.5), (38 * lines, 0), |case| {
        let (numbers, codes) = (case.input::<u64>(Values::Below(100), 4, lines)?, codes(lines));
        let (codes, dates) = (case.upload(&codes)?, case.input::<i32>(Values::Below(2400), 1, lines)?);
        let (mut ours, theirs) = (case.gpu.zeros::<[u64; 6]>(6)?, case.gpu.zeros::<[u64; 6]>(6)?);
        case.ours(|gpu, call| {
            let numbers = [0, 1, 2, 3].map(|column| numbers.view(call).slice(column * lines..(column + 1) * lines));
            let ((flag, status), date) = (codes.view(call).split_at(lines), dates.view(call));
            let group = (Expr::of(&flag) * 2 + Expr::of(&status)).cast::<i32>();
            let group = Expr::of(&date).le(LAST_DAY as i32).select(group, -1);
            let [quantity, price, discount, tax] = numbers.each_ref().map(Expr::of);
            let discounted = price * (100 - discount);
            let terms = Expr::zip([quantity, price, discounted, discounted * (100 + tax), discount, Expr::scalar(1)]);
            gpu.scatter_reduce_each_into(terms, group, Op::Sum, &mut ours)
        })?;
        case.peer(BY_HAND, "pipelines::tpch_q1", |call| {
            let buffers = [numbers.address(call), codes.address(call), dates.address(call), address(&theirs)];
            Problem::new(&buffers, 1, lines).parameter(LAST_DAY)
        })?;
        case.check_same(&ours, &theirs)
    })
}

/// One of three return flags for each line, and then one of two statuses for each.
fn codes(lines: usize) -> Vec<u8> {
    let mut rng = SmallRng::seed_from_u64(0);
    Vec::from_iter((0..2 * lines).map(|at| rng.random_range(0..if at < lines { 3 } else { 2 })))
}
