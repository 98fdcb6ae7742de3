//! Eight threads, each on its own stream, share one pool that is too small for them all.

use std::thread;
use std::time::{Duration, Instant};

use rand::prelude::*;
use warpkit::memory::{PrefixCache, PrefixLayout};
use warpkit::{Bins, Buffer, Error, Gpu, Keep, Op, Order, Result, Sampling, TopK, reference};

use super::pools::{on_each_pool, sibling};

/// Runs something on the input and asserts that the result is right. It may run out of memory.
type Workload = fn(&Gpu, &[u32]) -> Result<()>;

/// To cover another algorithm, add it here.
const WORKLOADS: &[Workload] = &[
    copy_through_buffers,
    replay_a_graph,
    scatter_and_gather,
    top_k,
    sample,
    sort,
    reduce_and_scan,
    softmax,
    partition,
    group,
    histogram,
    gather_and_search,
];

fn copy_through_buffers(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let mut buffer = gpu.upload(input)?;
    for _ in 0..4 {
        let mut next = gpu.zeros(input.len())?;
        gpu.stream().memcpy_dtod(&buffer, &mut next)?;
        buffer = next;
    }
    assert!(gpu.download(&buffer)? == input);
    Ok(())
}

fn replay_a_graph(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let (from, mut to) = (gpu.upload(input)?, gpu.zeros(input.len())?);
    let record = |gpu: &Gpu| {
        let mut between = gpu.zeros::<u32>(input.len())?;
        gpu.stream().memcpy_dtod(&from, &mut between)?;
        Ok(gpu.stream().memcpy_dtod(&between, &mut to)?)
    };
    // SAFETY: the graph is dropped before the buffers.
    unsafe { gpu.capture(record) }?.launch()?;
    assert!(gpu.download(&to)? == input);
    Ok(())
}

fn scatter_and_gather(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let layout = PrefixLayout::new(1, 1, 2, input.len() / 64).max_sequences(1).max_tokens(16);
    let (mut cache, input) = (PrefixCache::new(gpu, layout)?, &input[..layout.blocks * layout.block_items()]);
    let ids = gpu.upload(&Vec::from_iter((0..layout.blocks as u32).rev()))?;
    cache.scatter(&gpu.upload(input)?, &ids)?;
    let mut output = gpu.uninit(input.len())?;
    cache.gather(&ids, &mut output)?;
    assert!(gpu.download(&output)? == input);
    Ok(())
}

fn top_k(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let input = &input[..input.len().min(1 << 18)];
    let found = gpu.download(&gpu.top_k(&gpu.upload(input)?, 50)?.indices)?;
    assert!(found.into_iter().eq(reference::top_k(input, TopK::largest(50)).into_iter().map(|at| at as u32)));
    Ok(())
}

fn sample(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let logits = Vec::from_iter(input.iter().take(1 << 17).map(|&bits| bits as f32 * 1e-8));
    let request = Sampling::seeded(input[0].into()).top_p(0.9);
    let token = gpu.download(&gpu.sample(&gpu.upload(&logits)?, &mut gpu.slots(&[request])?)?)?[0];
    assert_eq!(Some(token as usize), reference::sample(&logits, &request)?);
    Ok(())
}

fn sort(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let (mut keys, mut expected) = (gpu.upload(input)?, input.to_vec());
    gpu.sort(&mut keys, Order::ASCENDING)?;
    expected.sort_unstable();
    assert!(gpu.download(&keys)? == expected);
    Ok(())
}

fn reduce_and_scan(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let items = gpu.upload(input)?;
    assert_eq!(gpu.download(&gpu.reduce(&items, Op::Sum)?)?, [reference::reduce::<u32, u32>(input, Op::Sum)]);
    assert!(gpu.download(&gpu.scan(&items, Op::Sum)?)? == reference::scan::<u32, u32>(input, Op::Sum));
    Ok(())
}

fn softmax(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let logits = gpu.upload(&Vec::from_iter(input.iter().map(|&bits| (bits % 16) as f32)))?;
    let total: f64 = gpu.download(&gpu.softmax(&logits)?)?.into_iter().map(f64::from).sum();
    assert!((total - 1.0).abs() < 1e-4);
    Ok(())
}

/// As many of the items as the count says.
fn counted(gpu: &Gpu, items: &Buffer<u32>, count: &Buffer<u32>) -> Result<Vec<u32>> {
    gpu.download(&items.as_view().slice(..gpu.download(count)?[0] as usize))
}

fn partition(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let flags = Vec::from_iter(input.iter().map(|&bits| (bits % 3) as u8));
    let (kept, rejected) = gpu.partition(&gpu.upload(input)?, Keep::flags(&gpu.upload(&flags)?))?;
    let sides = (counted(gpu, &kept.items, &kept.count)?, counted(gpu, &rejected.items, &rejected.count)?);
    assert!(sides == reference::partition(input, |at| flags[at] != 0));
    Ok(())
}

fn group(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let keys = Vec::from_iter(input.iter().map(|&bits| u32::from(bits % 16 == 0)));
    let (column, values) = (gpu.upload(&keys)?, gpu.upload(input)?);
    let runs = gpu.reduce_by_key(&column, &values, Op::Sum)?;
    let sums = (counted(gpu, &runs.keys, &runs.count)?, counted(gpu, &runs.totals, &runs.count)?);
    assert!(sums == reference::reduce_by_key(&keys, input, Op::Sum));
    let running = gpu.download(&gpu.scan_by_key(&column, &values, Op::Sum)?)?;
    assert!(running == reference::scan_by_key::<_, _, u32>(&keys, input, Op::Sum));
    Ok(())
}

fn histogram(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let edges = Vec::from_iter((0..256).map(|bin| bin << 24));
    let counts = gpu.histogram(&gpu.upload(input)?, Bins::edges(&gpu.upload(&edges)?))?;
    assert_eq!(gpu.download(&counts)?, reference::histogram(input, &edges));
    Ok(())
}

/// Finds each item in a sorted copy, and fetches it from there.
fn gather_and_search(gpu: &Gpu, input: &[u32]) -> Result<()> {
    let mut sorted = input.to_vec();
    sorted.sort_unstable();
    let sorted = gpu.upload(&sorted)?;
    let places = gpu.lower_bound(&sorted, &gpu.upload(input)?, Order::ASCENDING)?;
    assert!(gpu.download(&gpu.gather(&sorted, &places, 0)?)? == input);
    Ok(())
}

/// Runs until `done(rounds)`, with inputs of up to 2^`scale` items, and returns how many rounds had the memory.
fn work(gpu: &Gpu, seed: u64, scale: u32, done: impl Fn(usize) -> bool) -> usize {
    let mut rng = StdRng::seed_from_u64(seed);
    let items = Vec::from_iter((0..1 << scale).map(|_| rng.random()));
    let rounds = (0..).take_while(|&round| !done(round)).map(|_| {
        let longest = 1 << rng.random_range(7..=scale);
        WORKLOADS.choose(&mut rng).unwrap()(gpu, &items[items.len() - rng.random_range(longest / 2..=longest)..])
    });
    rounds
        .inspect(|result| assert!(matches!(result, Ok(()) | Err(Error::OutOfMemory { .. })), "{result:?}"))
        .flatten()
        .count()
}

fn share(gpu: &Gpu, scale: u32, done: impl Fn(usize) -> bool + Sync) {
    let served = thread::scope(|scope| {
        let done = &done;
        let threads = [0, 1, 2, 3, 4, 5, 6, 7].map(|seed| scope.spawn(move || work(&sibling(gpu), seed, scale, done)));
        threads.map(|thread| thread.join().unwrap())
    });
    let stats = gpu.pool().stats();
    println!("rounds served {served:?}; {stats}");
    assert!(served.iter().sum::<usize>() > 0);
    assert_eq!(stats.live, 0);
    // The whole budget can be had again only if nothing has leaked.
    let everything = Vec::from_iter(std::iter::from_fn(|| gpu.uninit::<u8>(1 << 20).ok()));
    assert_eq!(everything.len() << 20, stats.budget);
}

kernel_tests! {
    fn eight_threads_share_a_pool() {
        on_each_pool(12).iter().for_each(|gpu| share(gpu, 10, |rounds| rounds == 12));
    }
}

/// `WARPKIT_STRESS_SECONDS` changes how long it runs.
#[test]
#[ignore = "takes a minute on a real GPU"]
fn eight_threads_under_a_tight_budget_gpu_only() {
    let seconds = std::env::var("WARPKIT_STRESS_SECONDS").map_or(60, |seconds| seconds.parse().unwrap());
    let [caching, buddy, ..] = on_each_pool(64);
    for gpu in [caching, buddy] {
        let deadline = Instant::now() + Duration::from_secs(seconds) / 2;
        share(&gpu, 22, |_| Instant::now() > deadline);
    }
}
