//! The allocators' speed and utilisation, and the batched block copy. It needs a GPU to itself.

use std::hint::black_box;
use std::time::Instant;

use rand::prelude::*;
use rand_distr::LogNormal;
use warpkit::cudarc::driver::result;
use warpkit::kv_cache::{PrefixCache, PrefixLayout};
use warpkit::memory::{BlockPool, BuddyAllocator, Budget, CachingPool, DriverPool, Pool};
use warpkit::{Buffer, Error, Gpu, Result};

const MIB: usize = 1 << 20;
const BUDGET: usize = 8192 * MIB;
const ALLOCATORS: [&str; 4] = ["caching", "buddy", "driver", "blocks"];

fn main() -> Result<()> {
    let gpu = Gpu::new(0)?;
    println!("{}", gpu.stream().context().name()?);
    allocate_and_free(&gpu)?;
    // SAFETY: there is only one stream.
    unsafe { gpu.stream().context().disable_event_tracking() };
    block_copies(&gpu)?;
    utilisation(&gpu)
}

fn on_pool(gpu: &Gpu, allocator: &str) -> Result<Gpu> {
    let (context, budget) = (gpu.stream().context(), Budget::Bytes(BUDGET));
    gpu.with_pool(&match allocator {
        "caching" => Pool::new(CachingPool::new(context, budget)?),
        "buddy" => Pool::new(BuddyAllocator::new(context, budget)?),
        "driver" => Pool::new(DriverPool::new(context, budget)?),
        _ => Pool::new(BlockPool::new(context, budget, MIB)?),
    }?)
}

/// The median of nine runs, in seconds for each call, with the wait for the card.
fn time(gpu: &Gpu, calls: u32, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut runs = [0.0; 9];
    for run in &mut runs {
        gpu.synchronize()?;
        let start = Instant::now();
        (0..calls).try_for_each(|_| call())?;
        gpu.synchronize()?;
        *run = start.elapsed().as_secs_f64() / f64::from(calls);
    }
    runs.sort_by(f64::total_cmp);
    Ok(runs[4])
}

fn allocate_and_free(gpu: &Gpu) -> Result<()> {
    println!("\nallocate and free 1 MiB, warm");
    let stream = gpu.stream().cu_stream();
    // SAFETY: the block is freed once, and never used.
    let bare = time(gpu, 50_000, || Ok(unsafe { result::free_async(result::malloc_async(stream, MIB)?, stream) }?))?;
    println!("{:16} {:6.0} ns", "cuMemAllocAsync", bare * 1e9);
    for allocator in ALLOCATORS {
        let gpu = on_pool(gpu, allocator)?;
        let ours = time(&gpu, 50_000, || black_box(gpu.uninit::<u8>(black_box(MIB))).map(drop))?;
        let cold = on_pool(&gpu, allocator)?;
        let start = Instant::now();
        let first = cold.uninit::<u8>(1024 * MIB).map_or(f64::NAN, |_| start.elapsed().as_secs_f64());
        println!("{allocator:16} {:6.0} ns  {:.1}×   the first GiB {:6.2} ms", ours * 1e9, bare / ours, first * 1e3);
    }
    Ok(())
}

fn block_copies(gpu: &Gpu) -> Result<()> {
    println!("\n512 MiB of scattered blocks, as a share of a plain copy's speed");
    for (layers, kv_heads, head_dim) in [(32, 8, 128), (24, 2, 64), (4, 1, 72), (1, 1, 8)] {
        let mut layout = PrefixLayout::new(layers, kv_heads, head_dim, 1);
        let copies = 256 * MIB / layout.block_items();
        layout.blocks = 2 * copies;
        let mut cache = PrefixCache::<u16>::new(gpu, layout)?;
        let mut ids = Vec::from_iter(0..layout.blocks as u32);
        ids.shuffle(&mut StdRng::seed_from_u64(0));
        let (from, to) = (gpu.upload(&ids[..copies])?, gpu.upload(&ids[copies..])?);
        let host = Vec::from_iter((0..copies * layout.block_items()).map(|item| (item % 65_521) as u16));
        let (input, mut output) = (gpu.upload(&host)?, gpu.zeros(host.len())?);

        let plain = time(gpu, 10, || Ok(gpu.stream().memcpy_dtod(&input, &mut output)?))?;
        gpu.stream().memset_zeros(&mut output)?;
        let scatter = plain / time(gpu, 10, || cache.scatter(&input, &from))?;
        let clone = plain / time(gpu, 10, || cache.clone_blocks(&from, &to))?;
        let gather = plain / time(gpu, 10, || cache.gather(&to, &mut output))?;
        assert!(gpu.download(&output)? == host);
        let piece = layout.block_items() / layers;
        println!(
            "{layers:2} layers, {piece:5}-byte pieces  scatter {scatter:.2}  clone {clone:.2}  gather {gather:.2}"
        );
    }
    gpu.pool().trim()
}

/// One step of a serving-like trace. Each allocates a little more than it frees, so the pool fills under heavy churn.
type Trace = fn(&Gpu, &mut Vec<Buffer<u8>>, &mut StdRng) -> Result<()>;

fn log_normal(rng: &mut StdRng) -> usize {
    (rng.sample(LogNormal::new((MIB as f64).ln(), 1.5).expect("a valid spread")) as usize).min(256 * MIB)
}

fn random_sizes(gpu: &Gpu, live: &mut Vec<Buffer<u8>>, rng: &mut StdRng) -> Result<()> {
    live.push(gpu.uninit(log_normal(rng))?);
    if rng.random_bool(0.85) {
        live.swap_remove(rng.random_range(0..live.len()));
    }
    Ok(())
}

/// A sequence moves to a larger buffer as it grows, until it ends.
fn growing_sequences(gpu: &Gpu, live: &mut Vec<Buffer<u8>>, rng: &mut StdRng) -> Result<()> {
    if live.is_empty() || rng.random_bool(0.1) {
        live.push(gpu.uninit(log_normal(rng))?);
    }
    let pick = rng.random_range(0..live.len());
    live[pick] = gpu.uninit(live[pick].len() + rng.random_range(1..=16) * 128 * 1024)?;
    if rng.random_bool(0.05) {
        live.swap_remove(pick);
    }
    Ok(())
}

/// Most buffers die within a few steps, and the rest stay for long.
fn mixed_lifetimes(gpu: &Gpu, live: &mut Vec<Buffer<u8>>, rng: &mut StdRng) -> Result<()> {
    live.push(gpu.uninit(log_normal(rng))?);
    match rng.random_range(0..100) {
        0..80 => drop(live.remove(rng.random_range(live.len().saturating_sub(32)..live.len()))),
        80..85 => drop(live.remove(rng.random_range(0..live.len()))),
        _ => {}
    }
    Ok(())
}

fn utilisation(gpu: &Gpu) -> Result<()> {
    println!("\nlive ÷ budget at the first failure, the worst of three seeds");
    // With the rest of the card taken, memory that the driver's pool wastes counts too.
    let spare = gpu.stream().context().mem_get_info()?.0.saturating_sub(BUDGET + 4 * MIB);
    let _ballast = BlockPool::new(gpu.stream().context(), Budget::Bytes(spare), MIB)?;
    let traces: [(_, Trace); 3] = [
        ("random sizes", random_sizes),
        ("growing sequences", growing_sequences),
        ("mixed lifetimes", mixed_lifetimes),
    ];
    for (name, step) in traces {
        print!("{name:18}");
        for allocator in &ALLOCATORS[..3] {
            let mut worst = BUDGET;
            for seed in 0..3 {
                let (gpu, mut live, mut rng) = (on_pool(gpu, allocator)?, Vec::new(), StdRng::seed_from_u64(seed));
                match std::iter::repeat_with(|| step(&gpu, &mut live, &mut rng)).find_map(Result::err) {
                    Some(Error::OutOfMemory { stats, .. }) => worst = worst.min(stats.live),
                    other => return Err(other.expect("a trace ends only in an error")),
                }
                drop(live);
                gpu.pool().trim()?;
            }
            print!("  {allocator} {:.3}", worst as f64 / BUDGET as f64);
        }
        println!();
    }
    Ok(())
}
