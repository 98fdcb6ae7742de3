//! The one device and its one context.

use std::cell::Cell;

use super::handles::Handle;
use super::status::{Error, Out, Status, require};
use super::stream;
use crate::card::{DEFAULT_SHARED_PER_BLOCK, MAX_BLOCK, MAX_GRID, MAX_THREADS_PER_BLOCK, card};

const CONTEXT: Handle = 0x100;

thread_local! {
    static CURRENT: Cell<Handle> = const { Cell::new(0) };
}

pub(super) fn check(device: i32) -> Status {
    if device == 0 { Ok(()) } else { Err(Error::INVALID_DEVICE) }
}

pub extern "C" fn cuInit(flags: u32) -> Status {
    require(flags == 0)
}

pub extern "C" fn cuDriverGetVersion(version: Out<i32>) -> Status {
    version.set(1000 * card().cuda)
}

pub extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Status {
    count.set(1)
}

pub extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Status {
    check(ordinal)?;
    device.set(0)
}

pub unsafe extern "C" fn cuDeviceGetName(buffer: *mut u8, capacity: i32, device: i32) -> Status {
    check(device).and(require(capacity > 0))?;
    let mut name = format!("Simulated sm_{}", card().arch).into_bytes();
    name.truncate(capacity as usize - 1);
    name.push(0);
    // SAFETY: the caller's buffer holds `capacity` bytes.
    unsafe { buffer.copy_from(name.as_ptr(), name.len()) };
    Ok(())
}

pub extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Status {
    check(device)?;
    uuid.set(*b"warpkit-sim-0000")
}

pub extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Status {
    cuDeviceGetUuid_v2(uuid, device)
}

pub extern "C" fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) -> Status {
    check(device)?;
    bytes.set(card().memory_bytes)
}

/// The comments name each `CUdevice_attribute`. A feature that is not listed is absent.
pub extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: i32) -> Status {
    check(device)?;
    let card = card();
    value.set(match attribute {
        1 => MAX_THREADS_PER_BLOCK,
        2..=4 => MAX_BLOCK[attribute as usize - 2],
        5..=7 => MAX_GRID[attribute as usize - 5],
        8 => DEFAULT_SHARED_PER_BLOCK,
        9 => 64 << 10,        // TOTAL_CONSTANT_MEMORY
        10 => 32,             // WARP_SIZE
        12 | 82 => 64 << 10,  // MAX_REGISTERS_PER_BLOCK, MAX_REGISTERS_PER_MULTIPROCESSOR
        13 | 36 => 1_000_000, // CLOCK_RATE, MEMORY_CLOCK_RATE
        16 => card.multiprocessors,
        37 => 256, // GLOBAL_MEMORY_BUS_WIDTH
        38 => card.l2_bytes,
        39 => card.threads_per_sm,
        75 => card.arch / 10,
        76 => card.arch % 10,
        81 => card.shared_per_sm,
        97 => card.max_shared_per_block(),
        106 => card.blocks_per_sm,
        111 => card.reserved_shared,
        41 | 95 | 102 | 115 => 1, // UNIFIED_ADDRESSING, COOPERATIVE_LAUNCH, VIRTUAL_MEMORY_MANAGEMENT, MEMORY_POOLS
        120 => (card.largest_cluster > 1).into(), // CLUSTER_LAUNCH
        _ => 0,
    })
}

pub extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Status {
    check(device)?;
    context.set(CONTEXT)
}

pub extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status {
    check(device)
}

pub extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    context.set(CURRENT.get())
}

pub extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    require(context == 0 || context == CONTEXT).map(|()| CURRENT.set(context))
}

pub extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Status {
    device.set(0)
}

pub extern "C" fn cuCtxSetFlags(_flags: u32) -> Status {
    Ok(())
}

pub extern "C" fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Status {
    least.set_if_wanted(0);
    greatest.set_if_wanted(0);
    Ok(())
}

pub extern "C" fn cuCtxSynchronize() -> Status {
    stream::forbid_own_captures()
}
