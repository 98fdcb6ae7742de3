//! Plans for `device/scan/running_sum.cuh`, the quicker scan of a single segment.

use crate::Result;
use crate::algorithms::common::look_back::{default_prefetch_mib, tiles_in, with_look_back};
use crate::algorithms::common::sizes::VECTOR_BYTES;
use crate::call::Call;
use crate::runtime::abi::{
    RUNNING_SUM_FEW_SLOTS, RUNNING_SUM_MANY_SLOTS, RUNNING_SUM_MOST_SLOTS, RUNNING_SUM_SOME_SLOTS, Shape, WorkPlan,
};
use crate::runtime::{Device, Kernel, Launch};
use crate::tuning::{RunningSumPolicy, Size};

/// Each thread holds some slots of 16 bytes, and their number is part of the kernel. `kernel` loads the one for a
/// number.
pub(crate) fn plan_running_sum<A>(
    call: &mut Call,
    shape: Shape,
    result_bytes: usize,
    kernel: impl FnOnce(&Call, u32) -> Result<Kernel<A>>,
) -> Result<(Kernel<A>, Launch, WorkPlan)> {
    let bytes = shape.longest * result_bytes as u64;
    let default = default_running_sum(call.device(), bytes);
    let RunningSumPolicy { threads, slots, prefetch_mib } = call.policy(Size::of(&shape, result_bytes), default);

    let kernel = kernel(call, slots)?;
    let thread_bytes = slots * VECTOR_BYTES as u32;
    let threads = threads.min(kernel.max_shared() / thread_bytes / 32 * 32);
    let shared = threads * thread_bytes;
    let launch = Launch { shared, ..Launch::new(bytes.div_ceil(shared.into()), threads) };
    let plan = WorkPlan { shape, ahead: tiles_in(prefetch_mib, shared.into()), ..Default::default() };
    let (launch, plan) = with_look_back(call, &kernel, launch, plan, result_bytes)?;
    Ok((kernel, launch, plan))
}

fn default_running_sum(device: &Device, bytes: u64) -> RunningSumPolicy {
    let has_room_for_most = device.shared_per_block >= 4 * 128 * RUNNING_SUM_MOST_SLOTS * VECTOR_BYTES as u32;
    let for_two_tiles_each = |slots: u32| bytes.div_ceil(u64::from(2 * device.multiprocessors * slots) * VECTOR_BYTES);
    // One tile is quickest, as it needs no look-back. Next come few slots, while a tile can look back at all the others
    // with a thread for each, and no multiprocessor has more than two.
    let (threads, slots) = match bytes.div_ceil(u64::from(RUNNING_SUM_FEW_SLOTS) * VECTOR_BYTES) {
        threads @ ..=512 => (threads.next_multiple_of(32).max(32) as u32, RUNNING_SUM_FEW_SLOTS),
        513..=16_384 => (128, RUNNING_SUM_FEW_SLOTS),
        16_385..=32_768 => (256, RUNNING_SUM_FEW_SLOTS),
        _ if for_two_tiles_each(RUNNING_SUM_FEW_SLOTS) > 512 && for_two_tiles_each(RUNNING_SUM_SOME_SLOTS) <= 512 => {
            (for_two_tiles_each(RUNNING_SUM_SOME_SLOTS).next_multiple_of(32) as u32, RUNNING_SUM_SOME_SLOTS)
        }
        32_769..=196_608 => (512, RUNNING_SUM_FEW_SLOTS),
        1_048_576.. if has_room_for_most => (128, RUNNING_SUM_MOST_SLOTS),
        _ => (256, RUNNING_SUM_MANY_SLOTS),
    };
    RunningSumPolicy { threads, slots, prefetch_mib: default_prefetch_mib(device, bytes) }
}
