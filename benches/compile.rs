//! How long NVRTC takes over an expression, in each call that takes one. An argument picks the formulas whose names hold it.

use std::env;
use std::time::Instant;

use warpkit::{Bins, Diagnostics, Element, Expr, Gpu, Op, Order, Result, Scan, axis, rows};

const LEN: usize = 1 << 12;
/// The most that an expression can read.
const BUFFERS: usize = 8;
/// Few steps are inlined everywhere, and with the most a formula is near the limit of 64 operations.
const STEPS: [usize; 3] = [2, 12, 52];

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?.with_diagnostics(Diagnostics::default().cache_folder("off").skip_launches())?;
    // The first compile of a process also loads NVRTC.
    gpu.transform(Expr::index().with_len(1))?;
    println!("seconds for a first call");
    for steps in STEPS {
        formula::<f32>(&gpu, "f32 products", steps, |x| x * 1.5)?;
        formula::<f64>(&gpu, "f64 sines", steps, |x| x.sin())?;
        formula::<u8>(&gpu, "u8 products", steps, |x| x * 3)?;
        formula::<u64>(&gpu, "u64 quotients", steps, |x| x / 3)?;
    }
    Ok(())
}

/// The greatest item of all the buffers, after so many steps.
fn formula<T: Element>(gpu: &Gpu, name: &str, steps: usize, step: fn(Expr<T>) -> Expr<T>) -> Result<()> {
    let name = format!("{steps} {name}");
    if env::args().skip(1).any(|filter| filter != "--bench" && !name.contains(&filter)) {
        return Ok(());
    }
    let buffers = Result::<Vec<_>>::from_iter((0..BUFFERS).map(|_| gpu.zeros::<T>(LEN)))?;
    let greatest = buffers.iter().map(Expr::of).reduce(Expr::max).expect("there are buffers");
    let x = (0..steps).fold(greatest, |x, _| step(x));
    let (stored, index) = (&buffers[0], x.cast::<u32>());

    let calls: [(&str, &dyn Fn() -> Result<()>); 15] = [
        ("transform", &|| gpu.transform(x).map(drop)),
        ("reduce", &|| gpu.transform_reduce(rows(x, 64), Op::Sum).map(drop)),
        ("reduce on an axis", &|| gpu.transform_reduce(axis(x, 4, 64, 16), Op::Sum).map(drop)),
        ("reduce each", &|| gpu.transform_reduce_each(Expr::zip([x, x]), [Op::Min, Op::Sum]).map(drop)),
        ("scan", &|| gpu.transform_scan(x, Scan::inclusive(Op::Sum)).map(drop)),
        ("partition", &|| gpu.partition(x, x.gt(greatest)).map(drop)),
        ("run lengths", &|| gpu.run_lengths(x).map(drop)),
        ("reduce by key", &|| gpu.reduce_by_key(x, &x, Op::Sum).map(drop)),
        ("scan by key", &|| gpu.scan_by_key(x, &x, Op::Sum).map(drop)),
        ("histogram", &|| gpu.histogram(index, Bins::integers(256)).map(drop)),
        ("bounds", &|| gpu.lower_bound(stored, x, Order::ASCENDING).map(drop)),
        ("gather", &|| gpu.gather(stored, index, bytemuck::Zeroable::zeroed()).map(drop)),
        ("scatter-reduce, few", &|| gpu.scatter_reduce(x, index, Op::Sum, 8).map(drop)),
        ("scatter-reduce, many", &|| gpu.scatter_reduce(x, index, Op::Sum, 50_000).map(drop)),
        ("top-k", &|| gpu.top_k(x, 8).map(drop)),
    ];
    for (call, run) in calls {
        let start = Instant::now();
        run()?;
        println!("{name:18} {call:22} {:.2}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
