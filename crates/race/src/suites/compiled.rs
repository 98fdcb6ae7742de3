//! Kernels that are compiled at run time, against plain reads and copies and the built-in operators.

use anyhow::{Result, ensure};
use warpkit::{Expr, Op, Operator, rows};

use crate::case::Values;
use crate::race::Race;
use crate::results::Target;

const STREAMING: Target = Target::Floor(0.95);
/// Zeros and so few ones that a sum of floats is exact in any order, and each is its own square.
const EXACT: Values = Values::Percent(3);

pub fn run(race: &Race) -> Result<()> {
    for power in [24, 28] {
        expressions(race, power)?;
        operators(race, power)?;
    }
    Ok(())
}

fn expressions(race: &Race, power: u32) -> Result<()> {
    let (len, bytes) = (1 << power, 4 << power);
    for (name, buffers) in [("squares", 1), ("dot", 2)] {
        race.case(format!("fused/{name}/f32/2^{power}"), STREAMING, (buffers * bytes, 0), |case| {
            let (inputs, mut total) =
                ([case.input::<f32>(EXACT, 1, len)?, case.input(EXACT, 1, len)?], case.gpu.zeros(1)?);
            case.ours(|gpu, call| {
                let views = inputs.each_ref().map(|input| input.view(call));
                let factors = views.each_ref().map(Expr::of);
                gpu.transform_reduce_into(factors[0] * factors[buffers - 1], Op::Sum, &mut total)
            })?;
            // The two inputs hold the same values.
            case.check_same(&total, &case.gpu.reduce(&inputs[0].view(0), Op::Sum)?)
        })?;
    }
    for name in ["affine", "per_row"] {
        race.case(format!("fused/{name}/f32/2^{power}"), STREAMING, (bytes, bytes), |case| {
            let (input, mut results) = (case.input::<f32>(Values::Normal, 1, len)?, case.gpu.zeros(len)?);
            let biases = case.gpu.upload(&vec![1f32; len / 4096])?;
            case.ours(|gpu, call| {
                let view = input.view(call);
                let bias = if name == "affine" { Expr::scalar(1.0) } else { Expr::per_row(&biases) };
                gpu.transform_into(rows(Expr::of(&view) * 3.0 + bias, 4096), &mut results)
            })?;
            let [items, results] =
                [input.view(0), results.as_view()].map(|all| case.gpu.download(&all.slice(len - 9999..)));
            ensure!(items?.iter().map(|item| item * 3.0 + 1.0).eq(results?), "the last results are wrong");
            Ok(())
        })?;
    }
    Ok(())
}

fn operators(race: &Race, power: u32) -> Result<()> {
    let (len, bytes) = (1 << power, 4 << power);
    // SAFETY: it touches no memory.
    let add = unsafe { Operator::<f32>::new("f32", "add", "f32 add(f32 a, f32 b) { return a + b; }") };
    let add = add.commutative().identity(0.0);
    for (work, results) in [("sum", 1), ("scan", len)] {
        let target = Target::Within(1.05, format!("{work}/f32/2^{power}"));
        race.case(format!("custom_{work}/f32/2^{power}"), target, (bytes, 4 * results), |case| {
            let (input, mut ours) = (case.input::<f32>(EXACT, 1, len)?, case.gpu.zeros(results)?);
            case.ours(|gpu, call| match work {
                "sum" => gpu.reduce_with_into(&input.view(call), &add, &mut ours),
                _ => gpu.scan_with_into(&input.view(call), &add, &mut ours),
            })?;
            let (gpu, items) = (case.gpu, input.view(0));
            case.check_same(
                &ours,
                &if work == "sum" { gpu.reduce(&items, Op::Sum)? } else { gpu.scan(&items, Op::Sum)? },
            )
        })?;
    }
    Ok(())
}
