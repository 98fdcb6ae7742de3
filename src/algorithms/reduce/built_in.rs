//! Plans for the built-in kernels, which also have quicker ways for short rows and for segments.

use super::strategy::{Strategy, divide_path};
use crate::Result;
use crate::algorithms::common::row_group::plan_short_rows;
use crate::algorithms::common::segment_batch::{BatchItems, with_batches};
use crate::algorithms::common::sizes::{WARP_SIZE, Widths, items_at_once};
use crate::call::Call;
use crate::runtime::abi::{SHAPE_ROWS, SHAPE_SEGMENTS, Shape, WorkPlan};
use crate::runtime::{Device, Kernel, Launch};
use crate::tuning::{ReducePolicy, SegmentsPolicy, Size};

/// The quicker ways have no knobs, so a tuning rules them out. Without them, it is [`Strategy::commutative`].
pub(super) fn plan_built_in<A>(
    call: &mut Call,
    kernel: &Kernel<A>,
    shape: Shape,
    widths: Widths,
) -> Result<(Launch, WorkPlan)> {
    let size = Size::of(&shape, widths.item);
    if shape.kind == SHAPE_SEGMENTS && !call.is_tuned::<SegmentsPolicy>(size) {
        let bytes = widths.item as u64;
        let items = BatchItems { usual: (4 << 10) / bytes, limits: [(128 << 10) / bytes, (240 << 10) / bytes] };
        let by_path = divide_path(call, kernel, shape, widths)?;
        return with_batches(call, kernel, by_path, widths, items);
    }
    match plan_item_by_item(call.device(), shape, widths.item) {
        Some(planned) if !call.is_tuned::<ReducePolicy>(size) => Ok(planned),
        _ => Strategy::commutative(&shape).plan(call, kernel, shape, widths),
    }
}

/// For `reduce_short_rows`, if the rows are so few that a lane has only an item or two, or so short that one takes all.
fn plan_item_by_item(device: &Device, shape: Shape, item_bytes: usize) -> Option<(Launch, WorkPlan)> {
    let (multiprocessors, threads) = (u64::from(device.multiprocessors), 256);
    let lanes = shape.longest.min(WARP_SIZE.into());
    let are_few = shape.longest <= 2 * lanes && shape.count * lanes <= multiprocessors * 128;
    let are_tiny = shape.longest < (2 * items_at_once(item_bytes)).min(8).max(items_at_once(item_bytes));
    if shape.kind != SHAPE_ROWS || shape.longest == 0 || !(are_few || are_tiny) {
        return None;
    }
    let (launch, plan) = plan_short_rows(shape, if are_few { lanes } else { 1 }, threads);
    let batch = (launch.blocks / (multiprocessors * 8)).clamp(1, 8);
    Some((Launch { blocks: launch.blocks.div_ceil(batch), ..launch }, WorkPlan { batch: batch as u32, ..plan }))
}
