//! Plans for kernels that stage a tile of items in shared memory, as `device/common/tile.cuh` does.

use super::flat_segments::flatten;
use super::look_back::{default_prefetch_mib, tiles_in, with_look_back};
use super::sizes::{VECTOR_BYTES, Widths, items_at_once, most_items};
use crate::call::Call;
use crate::runtime::abi::{Shape, WorkPlan};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{ScanPolicy, Size};
use crate::{Error, Result};

/// What a kernel does with its tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tiled {
    Scan,
    Reduce,
}

/// For a kernel that runs `scan` or `reduce_tiles`. It will [`flatten`] the shape.
pub(crate) fn plan_tiles<A>(
    call: &mut Call,
    kernel: &Kernel<A>,
    shape: Shape,
    widths: Widths,
    work: Tiled,
) -> Result<(Launch, WorkPlan)> {
    let (launch, plan) = divide_into_tiles(call, kernel, shape, widths, work)?;
    with_look_back(call, kernel, launch, plan, widths.segmented_pair())
}

/// The same, but as yet without the look-back.
pub(crate) fn divide_into_tiles<A>(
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

    // Shared memory holds each thread's slots of 16 bytes, a head flag for each item, and a reduction's carries.
    let carries = if work == Tiled::Reduce { u64::from(threads) * widths.total as u64 } else { 0 };
    let shared = |slots: u32| {
        let all = u64::from(threads * slots);
        all * slot_bytes + (all * per_slot).div_ceil(8).next_multiple_of(VECTOR_BYTES) + carries
    };
    // The number of slots stays odd, so that threads read different banks.
    while slots > 1 && shared(slots) > kernel.max_shared().into() {
        slots -= 2;
    }
    Error::check_limit("a tile's shared memory", shared(slots), kernel.max_shared().into())?;

    let shape = flatten(call, shape)?;
    let tile = u64::from(threads * slots) * per_slot;
    let tiles = items.div_ceil(tile);
    let blocks = if work == Tiled::Reduce { tiles.max(shape.count.div_ceil(tile)) } else { tiles };
    let launch = Launch { shared: shared(slots) as u32, ..Launch::new(blocks, threads) };
    let ahead = tiles_in(prefetch_mib, tile * widths.item as u64);
    let segments = shape.count.div_ceil(blocks.max(1)) as u32;
    Ok((launch, WorkPlan { shape, slots, segments, ahead, ..Default::default() }))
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
