//! Plans and launches `device/scan/axis.cuh`, the scan along a middle axis.

use std::array;
use std::iter::successors;

use crate::algorithms::common::axis::{BoxSize, Neighbours, divisor, even_piece};
use crate::algorithms::common::look_back::with_look_back;
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::sizes::{VECTOR_BYTES, WARP_SIZE, Widths};
use crate::call::Call;
use crate::runtime::abi::{AXIS_SCAN_RUN, AXIS_SCAN_THREADS, AXIS_SCAN_WIDE_RUN, AxisScanArguments, MonoidArguments};
use crate::runtime::{Entry, Launch};
use crate::types::shape::Axis;
use crate::{Result, kernels};

/// An inclusive prefix takes about a microsecond to move on by one window, and memory moves fewer items in that time.
const WINDOW_ITEMS: u64 = 1 << 20;
/// A share waits for its parts one after another, so more would cost what the wider window gains.
const MOST_REACH: u64 = 2;
/// A thread takes further short lines only until it has so many items.
const ENOUGH_ROWS: u64 = 16;
/// The fewest columns of a box, if there are so many.
const NARROWEST: u64 = 8;
/// What L2 reads and writes at once.
const SECTOR_BYTES: u64 = 32;

/// # Safety
///
/// The axis must fit the items, and the results must be as many.
pub(crate) unsafe fn scan_axis(call: &mut Call, axis: Axis, monoid: Monoid, buffers: MonoidArguments) -> Result<()> {
    if axis.sizes().contains(&0) {
        return Ok(());
    }
    let Widened { entry, axis, buffers, widths } = widen(axis, monoid, buffers);
    let kernel = call.kernel(entry)?;
    let (mut launch, arguments) = plan(axis, widths.item, buffers.result_bytes.into());
    let mut plan = buffers.plan;
    if arguments.grid.parts > 1 {
        (launch, plan) = with_look_back(call, &kernel, launch, plan, arguments.width.value as usize * widths.total)?;
    }
    let arguments = AxisScanArguments { monoid: MonoidArguments { plan, ..buffers }, ..arguments };
    // SAFETY: the caller vouches for the buffers, a block's runs cover its box, and each line of a part has its statuses.
    unsafe { call.launch(&kernel, launch, &arguments) }
}

/// A scan as its kernel sees it, whose items may be several neighbours.
struct Widened {
    entry: Entry<AxisScanArguments>,
    axis: Axis,
    buffers: MonoidArguments,
    widths: Widths,
}

/// Takes narrow items a word at a time, where a kernel can.
fn widen(axis: Axis, monoid: Monoid, buffers: MonoidArguments) -> Widened {
    let widths = Widths { item: monoid.item.bytes, total: monoid.total().bytes };
    let pairs = Neighbours::of(2, axis, monoid, buffers).filter(|_| widths.item == 2);
    let has_whole_words = (buffers.items | buffers.results | axis.inner as u64).is_multiple_of(4);
    if let Some(Neighbours { axis, buffers, are_aligned }) = pairs {
        let family = if are_aligned { kernels::scan_axis_pairs } else { kernels::scan_axis_unaligned };
        Widened { entry: family(monoid.item), axis, buffers, widths: Widths { item: 4, total: 2 * widths.total } }
    } else if let Some(entry) = monoid.scan_axis_bytes_kernel().filter(|_| has_whole_words) {
        let initial = u32::from_le_bytes([buffers.initial as u8; 4]).into();
        let buffers = MonoidArguments { initial, result_bytes: 4, ..buffers };
        Widened { entry, axis: Axis { inner: axis.inner / 4, ..axis }, buffers, widths: Widths { item: 4, total: 4 } }
    } else {
        Widened { entry: monoid.scan_axis_kernel(), axis, buffers, widths }
    }
}

fn plan(axis: Axis, item_bytes: usize, result_bytes: u64) -> (Launch, AxisScanArguments) {
    let ([outer, length, inner], most_threads) = (axis.sizes(), u64::from(AXIS_SCAN_THREADS));
    let has_whole_sectors = (inner * result_bytes).is_multiple_of(SECTOR_BYTES);
    let is_staged = !has_whole_sectors && inner <= 16 && inner * result_bytes <= 2 * SECTOR_BYTES;
    // In shared memory, runs of an odd length start in different banks.
    let most_rows = u64::from(if item_bytes == 8 { AXIS_SCAN_WIDE_RUN } else { AXIS_SCAN_RUN }) - u64::from(is_staged);
    // The offsets of a thread's items have 32 bits.
    let most_rows = most_rows.min((1u64 << 31).div_ceil(inner));
    let runs = length.div_ceil(most_rows);

    // Wide boxes make the best use of memory, above all if neighbours share the sectors at their edges. But narrow ones
    // hold more of each line. Best of all is a whole line, and next a look-back that keeps up.
    let (widest, least_whole) = match (has_whole_sectors, result_bytes) {
        (false, _) => (128, 32),
        (true, ..4) => (64, 32),
        (true, _) => (32, 16),
    };
    let widths_down_to = |least: u64| {
        let halves = successors(Some(widest), |most| Some(most / 2)).take_while(move |&most| most >= least);
        halves.map(|most| if is_staged { inner } else { even_piece(inner, most) })
    };
    let window_items = |width: u64| (most_threads / width).pow(2) * most_rows * outer * inner;
    let narrowest = (widths_down_to(least_whole).find(|width| runs * width <= most_threads))
        .or(widths_down_to(NARROWEST).find(|&width| window_items(width) >= WINDOW_ITEMS))
        .unwrap_or(if is_staged { inner } else { even_piece(inner, NARROWEST) });
    let reach = WINDOW_ITEMS.div_ceil(window_items(narrowest)).min(MOST_REACH);

    // The parts of a line are about equal, and so are the runs of a part.
    let parts = runs.div_ceil(most_threads / narrowest);
    let depth = runs.div_ceil(parts);
    let rows = length.div_ceil(parts * depth) | u64::from(is_staged && depth > 1);

    // A block that has threads to spare takes more columns, and then more slabs. So does a thread with rows to spare.
    let width = if parts > 1 { narrowest } else { even_piece(inner, narrowest.max(most_threads / depth)) };
    let slabs = if width == inner && parts == 1 { (most_threads / (depth * width)).clamp(1, outer) } else { 1 };
    let lines = if depth == 1 { (most_rows / rows).min(ENOUGH_ROWS.div_ceil(rows)) } else { 1 };
    let (size, next_line, line_offset) = match width == inner {
        true => {
            (BoxSize { slabs: slabs * lines, rows: (depth * rows).min(length), width }, slabs, slabs * length * inner)
        }
        false => (BoxSize { slabs, rows: depth * rows, width: width * lines }, width, width),
    };
    let threads = ((slabs * depth * width) as u32).next_multiple_of(WARP_SIZE);
    let (launch, grid) = axis.grid(size, threads);
    let shared = if is_staged { size.slabs * size.rows * size.width * result_bytes + VECTOR_BYTES } else { 0 };
    let arguments = AxisScanArguments {
        grid,
        width: divisor(width),
        depth: divisor(depth),
        offsets: array::from_fn(|i| (i as u64 % rows * inner + i as u64 / rows * line_offset) as u32),
        rows: rows as u32,
        line_starts: (1..lines).map(|line| 1 << (line * rows)).sum(),
        next_line: divisor(next_line),
        reach: reach as u32,
        is_staged: is_staged.into(),
        ..Default::default()
    };
    (Launch { shared: shared as u32, ..launch }, arguments)
}
