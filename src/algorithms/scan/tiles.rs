//! Plans the scan by tiles, whose built-in kernels first try batches of whole segments.

use crate::Result;
use crate::algorithms::common::segment_batch::{BatchItems, with_batches};
use crate::algorithms::common::sizes::{VECTOR_BYTES, Widths};
use crate::algorithms::common::tiles::{Tiled, divide_into_tiles, plan_tiles};
use crate::call::Call;
use crate::runtime::abi::{BATCH_THREADS, MonoidArguments, SHAPE_SEGMENTS, Shape, WorkPlan};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{ScanPolicy, Size};

/// A tile's shared memory has a head flag for each of the most.
const BATCH_ITEMS: BatchItems = BatchItems { usual: 1 << 10, limits: [12 << 10, 30 << 10] };
const _: () = assert!(BATCH_ITEMS.limits[1] < BATCH_THREADS as u64 * VECTOR_BYTES * 8);

pub(super) fn plan_scan_tiles(
    call: &mut Call,
    kernel: &Kernel<MonoidArguments>,
    shape: Shape,
    widths: Widths,
) -> Result<(Launch, WorkPlan)> {
    if shape.kind != SHAPE_SEGMENTS || call.is_tuned::<ScanPolicy>(Size::of(&shape, widths.item)) {
        return plan_tiles(call, kernel, shape, widths, Tiled::Scan);
    }
    let by_tiles = divide_into_tiles(call, kernel, shape, widths, Tiled::Scan)?;
    with_batches(call, kernel, by_tiles, widths, BATCH_ITEMS)
}
