//! How reductions and scans divide their work. Nothing here depends on the operator or on where a kernel came from.

use crate::call::Call;
use crate::runtime::abi::{self, LOOK_BACK_HEADER_WORDS, SHAPE_ROWS, SHAPE_SEGMENTS, Shape, WorkPlan};
use crate::runtime::{Device, Kernel, Launch};
use crate::tuning::{ReducePolicy, ScanPolicy, SegmentsPolicy, Size};
use crate::{Error, Result};

pub(crate) const VECTOR_BYTES: u64 = 16;

/// The bytes in a fold's types.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Widths {
    /// An item, or a scan's result if that is wider.
    pub item: usize,
    pub total: usize,
}

impl Widths {
    /// A total and a flag, padded to the total's alignment.
    fn run(self) -> usize {
        self.total + (1 << self.total.trailing_zeros()).max(4)
    }
}

/// `ITEMS_AT_ONCE` in the headers.
fn items_at_once(bytes: usize) -> u64 {
    if VECTOR_BYTES.is_multiple_of(bytes as u64) { VECTOR_BYTES / bytes as u64 } else { 1 }
}

pub(crate) fn vectors_in_row(shape: &Shape, item_bytes: usize) -> u64 {
    shape.longest.div_ceil(items_at_once(item_bytes))
}

/// The most items that the segments can cover.
pub(crate) fn most_items(shape: &Shape) -> u64 {
    if shape.kind == SHAPE_ROWS { shape.count * shape.longest } else { shape.longest }
}

/// How a reduction divides its work.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub(crate) enum Strategy {
    Rows = abi::REDUCE_BY_ROWS,
    Segments = abi::REDUCE_BY_SEGMENTS,
    /// The slowest, but it takes any shape and keeps operands in order.
    Tiles = abi::REDUCE_BY_TILES,
}

impl Strategy {
    /// The quickest for an operator whose operands may change places.
    pub fn commutative(shape: &Shape) -> Self {
        if shape.kind == SHAPE_SEGMENTS { Self::Segments } else { Self::Rows }
    }

    pub fn most_threads(self) -> u32 {
        if matches!(self, Self::Rows) { 1024 } else { abi::TILE_MAX_THREADS }
    }

    pub fn plan<A>(
        self,
        call: &mut Call,
        kernel: &Kernel<A>,
        shape: Shape,
        widths: Widths,
    ) -> Result<(Launch, WorkPlan)> {
        match self {
            Self::Rows => plan_rows(call, kernel, shape, widths),
            Self::Segments => plan_segments(call, kernel, shape, widths),
            Self::Tiles => plan_tiles(call, kernel, shape, widths, Tiled::Reduce),
        }
    }
}

/// A launch that gives each row `wanted` threads or a few more: lanes of a warp, or one block of at most `threads`.
pub(crate) fn plan_short_rows(shape: Shape, wanted: u64, threads: u32) -> (Launch, WorkPlan) {
    let wanted = wanted.next_power_of_two().min(threads.into()) as u32;
    let (launch, lanes) = match wanted {
        ..=32 => (Launch::new((shape.count * u64::from(wanted)).div_ceil(threads.into()), threads), wanted),
        _ => (Launch::new(shape.count, wanted), 0),
    };
    (Launch { pdl: true, ..launch }, WorkPlan { shape, lanes, parts: 1, ..Default::default() })
}

/// For a kernel that runs `reduce_rows`.
fn plan_rows<A>(call: &mut Call, kernel: &Kernel<A>, shape: Shape, widths: Widths) -> Result<(Launch, WorkPlan)> {
    let vectors = vectors_in_row(&shape, widths.item);
    // Once there is work for every thread of the card, fewer threads with more each spend less on combining.
    let is_large = shape.count * vectors > u64::from(call.device().multiprocessors) << 13;
    let each = if is_large { 8 } else { 2 };
    let fills_a_block = vectors > 32 * u64::from(each) && (vectors <= 1024 || shape.count * vectors > 1 << 16);
    // Blocks that each fill a multiprocessor cannot crowd onto some of them while the kernel before still runs.
    let is_few_and_long = is_large && shape.count <= 4;
    let threads = if is_few_and_long {
        1024
    } else if fills_a_block {
        512
    } else {
        256
    };
    let default = ReducePolicy { threads, waves: 1, vectors: each };
    let policy = call.policy(Size::of(&shape, widths.item), default);
    let wanted = vectors.div_ceil(policy.vectors.into());
    let (mut launch, mut plan) = plan_short_rows(shape, wanted, policy.threads);

    let enough = u64::from(policy.waves * kernel.resident_blocks(launch)?);
    let parts = wanted.div_ceil(launch.threads.into()).min(enough / shape.count);
    // One warp combines 32 parts, which is worth twice the vectors for each thread.
    let parts = if parts <= 64 && !is_large { parts.min(32) } else { parts };
    if parts > 1 {
        launch.blocks *= parts;
        plan.parts = parts as u32;
        let words = shape.count + launch.blocks * widths.total.div_ceil(4) as u64;
        plan.state = call.state("row mailboxes", words as usize * size_of::<u64>())?;
    }
    Ok((launch, plan))
}

/// For a kernel that runs `reduce_segments`.
fn plan_segments<A>(call: &mut Call, kernel: &Kernel<A>, shape: Shape, widths: Widths) -> Result<(Launch, WorkPlan)> {
    // Few blocks suffice, since each spends microseconds on finding its segments and on waiting for its neighbour.
    let default = SegmentsPolicy { threads: abi::TILE_MAX_THREADS, waves: 1, vectors: 1 };
    let SegmentsPolicy { threads, waves, vectors } = call.policy(Size::of(&shape, widths.item), default);

    let places = shape.longest + shape.count * u64::from(abi::SEGMENT_END_COST);
    let wanted = places.div_ceil(u64::from(threads * vectors) * items_at_once(widths.item));
    let enough = u64::from(waves * kernel.resident_blocks(Launch::new(1, threads))?);
    // The kernel counts a block's places in 32 bits.
    let launch = Launch::new(wanted.min(enough).max(places.div_ceil(1 << 30)), threads);
    with_look_back(call, kernel, launch, WorkPlan { shape, ..Default::default() }, widths.run())
}

/// What a kernel does with its tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tiled {
    Scan,
    Reduce,
}

/// For a kernel that runs `scan` or `reduce_tiles`.
pub(crate) fn plan_tiles<A>(
    call: &mut Call,
    kernel: &Kernel<A>,
    shape: Shape,
    widths: Widths,
    work: Tiled,
) -> Result<(Launch, WorkPlan)> {
    let (per_slot, items) = (items_at_once(widths.item), most_items(&shape));
    let slot_bytes = (per_slot * widths.item as u64).next_multiple_of(VECTOR_BYTES);
    let default = default_tiles(call, &shape, items.div_ceil(per_slot) * slot_bytes);
    let ScanPolicy { threads, mut slots, prefetch_mib } = call.policy(Size::of(&shape, widths.item), default);

    // The slots, a bit for each item, and a reduction's carries.
    let carries = if work == Tiled::Reduce { u64::from(threads) * widths.total as u64 } else { 0 };
    let shared = |slots: u32| {
        let all = u64::from(threads * slots);
        all * slot_bytes + (all * per_slot).div_ceil(8).next_multiple_of(VECTOR_BYTES) + carries
    };
    while slots > 1 && shared(slots) > kernel.max_shared().into() {
        slots -= 2;
    }
    Error::check_limit("a tile's shared memory", shared(slots), kernel.max_shared().into())?;

    let tile = u64::from(threads * slots) * per_slot;
    let tiles = items.div_ceil(tile);
    let blocks = if work == Tiled::Reduce { tiles.max(shape.count.div_ceil(tile)) } else { tiles };
    let launch = Launch { shared: shared(slots) as u32, ..Launch::new(blocks, threads) };
    let ahead = tiles_in(prefetch_mib, tile * widths.item as u64);
    let segments = shape.count.div_ceil(blocks.max(1)) as u32;
    with_look_back(call, kernel, launch, WorkPlan { shape, slots, segments, ahead, ..Default::default() }, widths.run())
}

/// Completes a launch whose blocks use a `LookBack` of totals that take `node_bytes`.
pub(crate) fn with_look_back<A>(
    call: &mut Call,
    kernel: &Kernel<A>,
    mut launch: Launch,
    mut plan: WorkPlan,
    node_bytes: usize,
) -> Result<(Launch, WorkPlan)> {
    let is_alone = launch.blocks <= 1;
    if !is_alone {
        let words = LOOK_BACK_HEADER_WORDS + 2 * launch.blocks * node_bytes.div_ceil(4) as u64;
        plan.state = call.state("tile prefixes", words as usize * size_of::<u64>())?;
        // Blocks that are sure to run together need not wait for a ticket before they load.
        launch.cooperative = launch.blocks <= kernel.resident_blocks(launch)?.into();
    }
    launch.pdl = true;
    plan.resident = (is_alone || launch.cooperative).into();
    Ok((launch, plan))
}

/// How far ahead a kernel that streams so many bytes should prefetch. Less than half the L2 cache may be there already.
pub(crate) fn default_prefetch_mib(device: &Device, bytes: u64) -> u32 {
    if bytes > u64::from(device.l2_bytes / 2) { (device.l2_bytes >> 20) / 7 } else { 0 }
}

/// How many tiles of so many bytes make `mib`.
pub(crate) fn tiles_in(mib: u32, tile_bytes: u64) -> u32 {
    ((u64::from(mib) << 20) / tile_bytes) as u32
}

/// Small inputs get small tiles, so that every multiprocessor has some. So do short segments, whose offsets add waits
/// that only more blocks can hide.
fn default_tiles(call: &Call, shape: &Shape, bytes: u64) -> ScanPolicy {
    let (device, threads) = (call.device(), 256);
    let most_slots = if bytes / shape.count.max(1) <= 1024 { 7 } else { 13 };
    let slots_for = |blocks: u32| bytes.div_ceil(u64::from(blocks * threads) * VECTOR_BYTES);
    let slots = if slots_for(1) <= 5 { slots_for(1) } else { slots_for(device.multiprocessors) };
    let prefetch_mib = default_prefetch_mib(device, bytes);
    ScanPolicy { threads, slots: slots.min(most_slots) as u32 | 1, prefetch_mib }
}

#[cfg(test)]
mod tests {
    use cudarc::driver::result::memcpy_htod_async;

    use crate::{Gpu, Op, reference};

    #[test]
    #[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
    fn a_tag_that_comes_round_finds_no_old_totals() {
        warpkit_sim::install_if_no_gpu();
        let small_tiles = "version = 1\n[[policy]]\nalgorithm = 'scan'\nthreads = 64\nslots = 1";
        let gpu = Gpu::new(0).unwrap().with_tuning(small_tiles.parse().unwrap());
        let scan = |tiles: u32, seed: u32| {
            let items = Vec::from_iter((0..tiles * 256).map(|at| (at + seed).wrapping_pow(7)));
            let results = gpu.download(&gpu.scan(&gpu.upload(&items).unwrap(), Op::Xor).unwrap()).unwrap();
            assert!(results == reference::scan::<u32, u32>(&items, Op::Xor), "{tiles} tiles, seed {seed}");
        };
        let skip_to = |launch: u32| {
            let mut call = gpu.call().unwrap();
            let (counter, tickets) = (call.state("tile prefixes", 8).unwrap(), [u64::from(launch) << 32]);
            // SAFETY: the state starts with its counter, and the copy ends while `tickets` lives.
            unsafe { memcpy_htod_async(counter, &tickets, gpu.stream().cu_stream()) }.unwrap();
            gpu.synchronize().unwrap();
        };

        // Two long scans get the same tag, with only short ones between them. Then the counter itself comes round.
        scan(70, 0);
        for (seed, last) in [(1, (1 << 31) - 1), (2, u32::MAX)] {
            skip_to(last);
            scan(2, seed);
            scan(70, seed);
        }
    }
}
