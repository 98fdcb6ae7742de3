//! How a reduction divides its work. Nothing here depends on the operator, or on where a kernel came from.

use crate::Result;
use crate::algorithms::common::look_back::with_look_back;
use crate::algorithms::common::row_group::plan_short_rows;
use crate::algorithms::common::sizes::{WARP_SIZE, Widths, items_at_once, vectors_in_row};
use crate::algorithms::common::tiles::{Tiled, plan_tiles};
use crate::call::Call;
use crate::runtime::abi::{self, SHAPE_SEGMENTS, Shape, WorkPlan};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{ReducePolicy, SegmentsPolicy, Size};

/// About how many loads of a vector the unrolled code of a reduction holds, by whichever strategy.
pub(crate) const UNROLLED_LOADS: usize = abi::ROW_VECTORS_IN_FLIGHT as usize + 2;

/// The most that a warp prefetches.
const SEGMENTS_PREFETCH_BYTES: u64 = 8 << 10;

/// How a reduction divides its work.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub(crate) enum Strategy {
    /// A group of threads, a block or several blocks take each row.
    Rows = abi::REDUCE_BY_ROWS,
    /// Warps take equal shares of the items and the segments' ends, as in a merge path.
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
            Self::Segments => {
                let (launch, plan) = divide_path(call, kernel, shape, widths)?;
                with_look_back(call, kernel, launch, plan, widths.segmented_pair())
            }
            Self::Tiles => plan_tiles(call, kernel, shape, widths, Tiled::Reduce),
        }
    }
}

/// For a kernel that runs `reduce_rows`.
fn plan_rows<A>(call: &mut Call, kernel: &Kernel<A>, shape: Shape, widths: Widths) -> Result<(Launch, WorkPlan)> {
    let vectors = vectors_in_row(&shape, widths.item);
    let multiprocessors = u64::from(call.device().multiprocessors);
    // Once there is work for every thread of the card, fewer threads with more each spend less on combining.
    let is_large = shape.count * vectors > multiprocessors << 13;
    // So they do once there are enough rows to go round.
    let are_many = shape.count >= 4 * multiprocessors && vectors > 32;
    let each = if is_large || (are_many && shape.count * vectors > multiprocessors << 10) {
        8
    } else if (are_many && vectors > 64)
        || (vectors > 16 && vectors <= 64 && shape.count * vectors > multiprocessors << 9)
    {
        4
    } else {
        2
    };
    let fills_a_block = vectors > 32 * u64::from(each) && (vectors <= 1024 || shape.count * vectors > 1 << 16);
    // One warp, which needs no barrier, is quicker over such a row than a block of two.
    let each = if is_large && (257..=512).contains(&vectors) { 16 } else { each };
    // Fewer than eight lanes waste the L1 cache's time on unaligned rows, and a narrow total is soon combined.
    let each = if is_large && vectors <= 32 && widths.total <= 8 { 4 } else { each };
    // Under PDL, small blocks would crowd onto the multiprocessors that the previous kernel has left. Blocks that each
    // fill one are spread evenly.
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
    // A long row is split into parts, a block to each, until the card is full.
    let parts = wanted.div_ceil(launch.threads.into()).min(enough / shape.count);
    // Up to 32 parts are combined by a single warp. That saves more than it costs to give each thread twice the
    // vectors.
    let parts = if parts <= 64 && !is_large { parts.min(32) } else { parts };
    if parts > 1 {
        launch.blocks *= parts;
        plan.parts = parts as u32;
        let words = shape.count + launch.blocks * widths.total.div_ceil(4) as u64;
        plan.state = call.state("row statuses", words as usize * size_of::<u64>())?;
    }
    Ok((launch, plan))
}

/// For a kernel that runs `reduce_segments`, as yet without its look-back.
pub(super) fn divide_path<A>(
    call: &Call,
    kernel: &Kernel<A>,
    shape: Shape,
    widths: Widths,
) -> Result<(Launch, WorkPlan)> {
    // Few blocks suffice, since each spends microseconds on finding its segments and on waiting for its neighbour.
    let default = SegmentsPolicy { threads: abi::TILE_MAX_THREADS, waves: 1, vectors: 1 };
    let SegmentsPolicy { threads, waves, vectors } = call.policy(Size::of(&shape, widths.item), default);

    // The work is measured in places: one for each item, and a few for the end of each segment.
    let places = shape.longest + shape.count * u64::from(abi::SEGMENT_END_COST);
    let wanted = places.div_ceil(u64::from(threads * vectors) * items_at_once(widths.item));
    let enough = u64::from(waves * kernel.resident_blocks(Launch::new(1, threads))?);
    // The kernel counts a block's places in 32 bits.
    let launch = Launch::new(wanted.min(enough).max(places.div_ceil(1 << 30)), threads);
    // Warps prefetch while they find their segments, unless the items may be in L2 already.
    let (l2_bytes, warps) = (u64::from(call.device().l2_bytes), launch.blocks.max(1) * u64::from(threads / WARP_SIZE));
    let is_large = shape.longest * widths.item as u64 > l2_bytes;
    let ahead = if is_large { (l2_bytes / warps).min(SEGMENTS_PREFETCH_BYTES) as u32 / widths.item as u32 } else { 0 };
    Ok((launch, WorkPlan { shape, ahead, ..Default::default() }))
}
