//! Checks a top-k, and picks its kernels.

use super::options::TopK;
use super::threshold_select::Planner;
use crate::algorithms::radix_sort::launch::launch_sort;
use crate::call::Call;
use crate::runtime::abi::{
    GROUPS_PER_THREAD, MAX_RANKED_ROW, SHAPE_ROWS, SHAPE_SEGMENTS, SortArguments, SortBuffers, TOP_K_WARP_ROW,
    TopKArguments,
};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{Size, TopKPolicy};
use crate::types::buffer::{Read, Write};
use crate::types::element::{Kind, Type};
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Order, Result, kernels};

/// A row up to this long is fetched into L2 while the one before it is sorted. A wave of longer ones would not fit.
const PREFETCHED_ROW_BYTES: u64 = 128 << 10;

pub(super) fn output_len(segmentation: Segmentation, len: usize, k: usize) -> Result<usize> {
    let count = segmentation.count(len)?;
    if let Segmentation::Whole | Segmentation::Rows { .. } = segmentation {
        Error::check_limit("k", k as u64, segmentation.longest(len) as u64)?;
    }
    Error::check_limit("k", k as u64, MAX_RANKED_ROW)?;
    Ok(count.saturating_mul(k))
}

pub(super) fn top_k(
    gpu: &Gpu,
    item: Type,
    (items, segmentation): (&dyn Read, Segmentation),
    indices_of_items: Option<&dyn Read>,
    options: TopK,
    values: &mut dyn Write,
    (indices, none): (&mut dyn Write, u64),
) -> Result<()> {
    let len = items.items();
    let outputs = output_len(segmentation, len, options.k)?;
    Error::check_length("values", values.items(), outputs)?;
    Error::check_length("indices", indices.items(), outputs)?;
    segmentation.check_indices_reach(len, none)?;
    Error::check_limit("first_index", options.first_index, none - segmentation.longest(len) as u64)?;
    if let Some(own) = indices_of_items {
        Error::check_length("the items' indices", own.items(), len)?;
        Error::check(options.first_index == 0, "first_index", "0 when the items have indices of their own")?;
    }
    if outputs == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let arguments = TopKArguments {
        shape: call.shape(segmentation, len)?,
        items: call.read(items)?,
        values: call.write(values)?,
        indices: call.write(indices)?,
        indices_of_items: indices_of_items.map_or(Ok(0), |own| call.read(own))?,
        wide: (none == u64::MAX).into(),
        ..Default::default()
    };
    // SAFETY: the lengths are checked above.
    unsafe { launch_top_k(&mut call, item, options, arguments) }
}

/// Of `buffers`, only the shape, the addresses and `wide` count.
///
/// # Safety
///
/// The arguments' shape must fit their items, and their outputs must hold k, at least 1, for each segment.
pub(crate) unsafe fn launch_top_k(call: &mut Call, item: Type, options: TopK, buffers: TopKArguments) -> Result<()> {
    let arguments = TopKArguments {
        order: item.order(options.smallest),
        padding: worst_bits(item, options.smallest),
        k: options.k as u32,
        first_index: options.first_index,
        ..buffers
    };
    let shape = arguments.shape;
    if shape.kind == SHAPE_ROWS && shape.longest <= TOP_K_WARP_ROW && options.k <= 32 {
        let kernel = call.kernel(kernels::top_k_short(item))?;
        // SAFETY: the shape fits the items, and the outputs hold k for each row.
        return unsafe {
            call.launch(&kernel, Launch { pdl: true, ..Launch::new(shape.count.div_ceil(4), 128) }, &arguments)
        };
    }
    if threshold_select(call, item, arguments)? || !options.sorted {
        return Ok(());
    }

    // The result is in index order, with any padding last, so a stable sort finishes it.
    let order = if options.smallest { Order::ASCENDING } else { Order::DESCENDING };
    let in_place = |output| SortBuffers { input: output, alternate: 0, output };
    let sort = SortArguments {
        shape: call
            .shape(Segmentation::Rows { columns: options.k, stride: options.k }, shape.count as usize * options.k)?,
        keys: in_place(arguments.values),
        values: in_place(arguments.indices),
        value_bytes: 4 << arguments.wide,
        ..order.arguments(item)?
    };
    // SAFETY: the outputs are those rows.
    unsafe { launch_sort(call, item, sort) }
}

/// Launches threshold select, and returns whether its result is sorted.
///
/// A segment so long that its cluster would work on while the card idles takes two launches: the first finds the best k
/// of each of its parts, and the second picks from those.
fn threshold_select(call: &mut Call, item: Type, mut arguments: TopKArguments) -> Result<bool> {
    let kernel = call.kernel(kernels::top_k(item))?;
    let (shape, k) = (arguments.shape, u64::from(arguments.k));
    let ragged = shape.kind == SHAPE_SEGMENTS;
    let size = Size::of(&shape, item.bytes);
    let mut launch = plan(call, &kernel, size, k)?;

    // A part is one block's fair share, unless that is too little to be worth a second launch. Blocks that are sized
    // for a batch's average segment may be small, and then many of them share a multiprocessor.
    let block = Launch { cluster: 1, ..launch };
    let blocks = if ragged { kernel.resident_blocks(block)?.max(1) } else { call.device().multiprocessors };
    let share = size.rows * size.length / u64::from(blocks);
    let part = share.max(u64::from(64 * block.threads)).max(8 * k).min(MAX_RANKED_ROW / 2);
    if shape.longest >= (2 * u64::from(launch.cluster) * part).min(MAX_RANKED_ROW) {
        let parts = shape.longest / part;
        let slots = if ragged { parts } else { shape.count * parts };
        Error::check_limit("k, in a segment this long,", k, MAX_RANKED_ROW / parts)?;
        arguments.part = part;
        arguments.slot_values = call.scratch((slots * k) as usize * item.bytes)?;
        arguments.slot_indices = call.scratch((slots * k) as usize * size_of::<u64>())?;
        let first = plan(call, &kernel, Size { rows: slots, length: part, ..size }, k)?;
        if !ragged {
            launch = plan(call, &kernel, Size { length: parts * k, ..size }, k)?;
        }

        // Under PDL, the parts would crowd onto the multiprocessors that the previous kernel has left.
        let first = Launch { pdl: false, ..first };
        // SAFETY: the shape fits the items, and the scratch holds k for each slot.
        unsafe { call.launch(&kernel, first, &TopKArguments { fills_slots: 1, ..arguments })? };
    } else if shape.kind == SHAPE_ROWS && shape.longest * item.bytes as u64 <= PREFETCHED_ROW_BYTES {
        arguments.ahead = kernel.resident_blocks(launch)? / launch.cluster;
    }
    // SAFETY: the shape fits the items, and the outputs hold k for each segment.
    unsafe { call.launch(&kernel, launch, &arguments)? };
    Ok(k.min(shape.longest) <= u64::from(GROUPS_PER_THREAD * launch.threads))
}

fn plan(call: &Call, kernel: &Kernel<TopKArguments>, size: Size, k: u64) -> Result<Launch> {
    // With two group maxima for each of the k, the threshold leaves few enough candidates.
    let least_threads = (2 * k / u64::from(GROUPS_PER_THREAD)).clamp(128, 1024).next_power_of_two() as u32;
    let planner = Planner { kernel, device: call.device(), size, least_threads };
    let (threads, cluster) = planner.default_shape()?;
    let policy = call.policy(size, TopKPolicy { threads, cluster });
    // A policy whose blocks are too small for this k was tuned for other work.
    if policy.threads < least_threads {
        planner.launch(threads, cluster)
    } else {
        planner.launch(policy.threads, policy.cluster)
    }
}

/// The value that no other is worse than.
fn worst_bits(item: Type, smallest: bool) -> u64 {
    let order = item.order(true);
    match item.kind {
        Kind::Float { infinity } if !smallest => order.sign | infinity,
        _ => order.sign ^ if smallest { order.flip } else { 0 },
    }
}
