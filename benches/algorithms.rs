//! Each algorithm's throughput, timed on the device. `cargo xtask race` is what compares them with other libraries.

use std::time::Duration;

use criterion::{Criterion, Throughput};
use rand::prelude::*;
use rand_distr::StandardNormal;
use warpkit::cudarc::driver::sys::CUevent_flags;
use warpkit::{Gpu, Op, Order, Result, Sampling, rows};

const VOCABULARY: usize = 151_936;
/// Calls in a graph, so that its own launch hardly counts.
const CALLS: u32 = 10;

struct Bench {
    criterion: Criterion,
    gpu: Gpu,
}

impl Bench {
    /// Reports one `call` on so many items of four bytes.
    fn time(&mut self, group: &str, case: &str, items: usize, mut call: impl FnMut(&Gpu) -> Result<()>) -> Result<()> {
        // SAFETY: the buffers that `call` borrows outlive the graph.
        let graph = unsafe { self.gpu.capture(|gpu| (0..CALLS).try_for_each(|_| call(gpu)))? };
        let mark = || self.gpu.stream().record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
        let replay = |times: u64| -> Result<Duration> {
            let start = mark()?;
            (0..times).try_for_each(|_| graph.launch())?;
            Ok(Duration::from_secs_f32(start.elapsed_ms(&mark()?)? / 1e3) / CALLS)
        };
        let mut group = self.criterion.benchmark_group(group);
        group.throughput(Throughput::Bytes(4 * items as u64));
        group.bench_function(case, |bencher| bencher.iter_custom(|times| replay(times).expect("the GPU failed")));
        Ok(())
    }
}

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?;
    // SAFETY: everything runs on the one stream.
    unsafe { gpu.stream().context().disable_event_tracking() };
    let brief =
        Criterion::default().warm_up_time(Duration::from_millis(50)).measurement_time(Duration::from_millis(50));
    let mut bench = Bench { criterion: brief.sample_size(10).configure_from_args(), gpu: gpu.clone() };
    let normal = gpu.upload(&Vec::from_iter(
        StdRng::seed_from_u64(1).sample_iter(StandardNormal).take(1 << 26).map(|x: f32| 3.0 * x),
    ))?;

    for count in [1, 8, 64, 256] {
        let (len, case) = (count * VOCABULARY, format!("{count} rows"));
        let view = normal.as_view().slice(..len);
        let logits = rows(&view, VOCABULARY);
        let (mut values, mut indices) = (gpu.uninit(50 * count)?, gpu.uninit::<u32>(50 * count)?);
        let (mut tokens, mut probabilities) = (gpu.uninit(count)?, gpu.uninit::<f32>(len)?);
        bench.time("top_k", &case, len, |gpu| gpu.top_k_into(logits, 50, &mut values, &mut indices))?;
        bench.time("softmax", &case, len, |gpu| gpu.softmax_into(logits, &mut probabilities))?;
        for (group, top_k) in [("sample_top_k", 50), ("sample_top_p", 0)] {
            let mut slots = gpu.slots(&vec![Sampling::new(1).top_k(top_k).top_p(0.9); count])?;
            bench.time(group, &case, len, |gpu| gpu.sample_into(logits, &mut slots, &mut tokens))?;
        }
    }
    for power in [12, 20, 26] {
        let (len, case) = (1 << power, format!("2^{power}"));
        let (items, mut sum, mut output) =
            (normal.as_view().slice(..len), gpu.uninit::<f32>(1)?, gpu.uninit::<f32>(len)?);
        bench.time("sum", &case, len, |gpu| gpu.reduce_into(&items, Op::Sum, &mut sum))?;
        bench.time("scan", &case, len, |gpu| gpu.scan_into(&items, Op::Sum, &mut output))?;
        bench.time("sort", &case, len, |gpu| gpu.sort_into(&items, Order::ASCENDING, &mut output))?;
    }
    bench.criterion.final_summary();
    Ok(())
}
