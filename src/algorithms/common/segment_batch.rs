//! Plans for kernels that first try to give each block a batch of whole segments, as
//! `device/common/segment_batch.cuh` does.

use super::look_back::with_look_back;
use super::sizes::Widths;
use crate::Result;
use crate::call::Call;
use crate::runtime::abi::{BATCH_MAX_SEGMENTS, MAX_BATCHES, WorkPlan};
use crate::runtime::{Kernel, Launch};

/// The items in a batch.
#[derive(Clone, Copy)]
pub(crate) struct BatchItems {
    /// What a block takes in one step, less some room for uneven lengths.
    pub usual: u64,
    /// The most in a small buffer, and in a large one. One block would take longer over more than several do that must
    /// find and wait for each other.
    pub limits: [u64; 2],
}

/// Completes a launch of `BATCH_THREADS` that divides segments by items. It gets its look-back, and batches if they
/// have a fair chance to fit.
pub(crate) fn with_batches<A>(
    call: &mut Call,
    kernel: &Kernel<A>,
    (mut launch, mut plan): (Launch, WorkPlan),
    widths: Widths,
    items: BatchItems,
) -> Result<(Launch, WorkPlan)> {
    let (count, length) = (plan.shape.count, plan.shape.longest.max(1));
    let resident = u64::from(kernel.resident_blocks(launch)?);
    let multiprocessors = u64::from(call.device().multiprocessors);

    // The lengths of many short segments even out, and fewer blocks have fewer bounds to check.
    let usual = (items.usual * count / length).max(1);
    let usual = if usual < 32 { usual } else { usual.min(64).max(count.div_ceil(2 * multiprocessors)) };
    let for_one_wave = count.div_ceil(resident.min(MAX_BATCHES.into()));
    let batch = usual.min(BATCH_MAX_SEGMENTS.into()).max(for_one_wave);

    let (blocks, most_items) = (count.div_ceil(batch), (4 * length / resident).clamp(items.limits[0], items.limits[1]));
    if batch <= BATCH_MAX_SEGMENTS.into() && length / blocks <= most_items / 2 {
        (plan.batch, plan.most_items, launch.blocks) = (batch as u32, most_items as u32, launch.blocks.max(blocks));
    }
    (launch, plan) = with_look_back(call, kernel, launch, plan, widths.segmented_pair())?;
    // A cooperative launch of many blocks would cost the batches as much as tickets cost the look-back.
    if plan.batch > 0 && launch.blocks > 2 * multiprocessors {
        (launch.cooperative, plan.resident) = (false, 0);
    }
    Ok((launch, plan))
}
