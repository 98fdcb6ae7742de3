//! How long a call keeps the host busy. It needs a GPU to itself.

use std::time::Instant;

use warpkit::{Bins, Diagnostics, Expr, Gpu, History, Op, Result, Sampling, rows};

/// Few enough that the driver's queue never fills, which would time the card instead.
const CALLS: u32 = 200;

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?;
    println!("{}, microseconds for a call", gpu.stream().context().name()?);
    let skipping = gpu.with_diagnostics(Diagnostics::default().skip_launches())?;
    for len in [1 << 12, 1 << 20] {
        let (items, mut all) = (gpu.zeros::<f32>(len)?, gpu.zeros::<f32>(len)?);
        let (mut one, mut index) = (gpu.zeros::<f32>(1)?, gpu.zeros::<u32>(1)?);
        time(&gpu, "sum", len, || gpu.reduce_into(&items, Op::Sum, &mut one))?;
        time(&gpu, "argmax", len, || gpu.argmax_into(&items, &mut index))?;
        time(&gpu, "scan", len, || gpu.scan_into(&items, Op::Sum, &mut all))?;
        time(&gpu, "softmax", len, || gpu.softmax_into(rows(&items, 4096), &mut all))?;
        time(&gpu, "expression", len, || gpu.transform_into(Expr::of(&items) * 2.0 + 1.0, &mut all))?;
        time(&gpu, "sum, no launch", len, || skipping.reduce_into(&items, Op::Sum, &mut one))?;
        time(&gpu, "sum, new buffer", len, || gpu.reduce(&items, Op::Sum).map(drop))?;
    }

    // Admitting a request whose prompt's tokens are all different.
    let (vocabulary, request) = (151_936, Sampling::new(1).repetition_penalty(1.1));
    let prompt = Vec::from_iter((0..8192).map(|at| at * 7919 % vocabulary as u32));
    let mut slots = gpu.slots_with_bounded_history(&[request], vocabulary, 2 * prompt.len())?;
    time(&gpu, "admit", prompt.len(), || gpu.set_slots(&mut slots, &[(0, request, History::of_prompt(&prompt))]))?;

    // Each number of bins is another launch shape for the library to remember, which must not slow the later ones.
    let (items, mut counts) = (gpu.zeros::<u32>(1 << 12)?, gpu.zeros::<u32>(50_000)?);
    let mut histogram =
        |bins| skipping.histogram_into(&items, Bins::integers(bins), &mut counts.as_view_mut().slice_mut(..bins));
    time(&gpu, "first histogram", 1 << 12, || histogram(2))?;
    (3..=50_000).try_for_each(&mut histogram)?;
    time(&gpu, "50,000th", 1 << 12, || histogram(50_000))
}

/// Prints the median of many runs.
fn time(gpu: &Gpu, name: &str, len: usize, mut call: impl FnMut() -> Result<()>) -> Result<()> {
    let mut runs = [0.0; 21];
    for run in &mut runs {
        gpu.synchronize()?;
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        *run = start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS);
    }
    runs.sort_by(f64::total_cmp);
    println!("{name:16} {len:8} items {:6.2}", runs[runs.len() / 2]);
    Ok(())
}
