//! Allocation, copies and fills.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::slice;
use std::sync::{Arc, Mutex};

use super::device;
use super::graph::GRAPHS;
use super::handles::{Handle, new_handle};
use super::status::{Error, Out, Status, require};
use super::stream::{capturing_graph, forbid_strict_captures, submit};
use crate::card::card;
use crate::fault::{Fault, FaultKind};
use crate::memory;

/// Pools keep nothing back, so they are all alike and a handle is all there is to one.
const DEFAULT_POOL: Handle = 0x200;

static HOST_ALLOCATIONS: Mutex<BTreeMap<usize, Layout>> = Mutex::new(BTreeMap::new());

fn allocate(address: Out<u64>, len: u64) -> Status {
    address.set(if len == 0 { 0 } else { memory::allocate(len).ok_or(Error::OUT_OF_MEMORY)? })
}

fn free(address: u64) -> Status {
    if address == 0 || memory::free(address).is_some() {
        return Ok(());
    }
    let fault =
        Fault::new(FaultKind::UseAfterFree, format!("cannot free {address:#x}: no live allocation starts there"));
    Err(Error::INVALID_VALUE.because(fault))
}

/// A bad copy or fill is the caller's invalid argument, and not a kernel's fault.
fn transfer(
    stream: Handle,
    name: &'static str,
    work: impl Fn() -> Result<(), Fault> + Send + Sync + 'static,
) -> Status {
    submit(stream, move || work().map_err(|fault| Error::INVALID_VALUE.because(fault.at(name))))
}

fn fill<const SIZE: usize>(address: u64, value: [u8; SIZE], count: u64, stream: Handle) -> Status {
    require(address.is_multiple_of(SIZE as u64))?;
    let len = count.saturating_mul(SIZE as u64);
    transfer(stream, "memset", move || memory::visit(address, len, |_, bytes| bytes.as_chunks_mut().0.fill(value)))
}

pub extern "C" fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) -> Status {
    free.set_if_wanted(card().memory_bytes - memory::bytes_in_use());
    total.set_if_wanted(card().memory_bytes);
    Ok(())
}

pub extern "C" fn cuMemAlloc_v2(address: Out<u64>, len: u64) -> Status {
    require(len > 0).and(forbid_strict_captures())?;
    allocate(address, len)
}

pub extern "C" fn cuMemFree_v2(address: u64) -> Status {
    forbid_strict_captures()?;
    free(address)
}

pub extern "C" fn cuMemAllocAsync(address: Out<u64>, len: u64, stream: Handle) -> Status {
    capturing_graph(stream)?;
    allocate(address, len)
}

pub extern "C" fn cuMemAllocFromPoolAsync(address: Out<u64>, len: u64, _pool: Handle, stream: Handle) -> Status {
    cuMemAllocAsync(address, len, stream)
}

pub extern "C" fn cuMemFreeAsync(address: u64, stream: Handle) -> Status {
    match capturing_graph(stream)? {
        Some(graph) => GRAPHS.with(graph, |graph| graph.owned.push(Arc::new(memory::Owned(address)))),
        None => free(address),
    }
}

pub extern "C" fn cuDeviceGetDefaultMemPool(pool: Out<Handle>, device: i32) -> Status {
    device::check(device)?;
    pool.set(DEFAULT_POOL)
}

pub extern "C" fn cuDeviceGetMemPool(pool: Out<Handle>, device: i32) -> Status {
    cuDeviceGetDefaultMemPool(pool, device)
}

pub extern "C" fn cuMemPoolCreate(pool: Out<Handle>, _properties: *const c_void) -> Status {
    pool.set(new_handle())
}

pub extern "C" fn cuMemPoolDestroy(pool: Handle) -> Status {
    require(pool != DEFAULT_POOL)
}

pub extern "C" fn cuMemPoolSetAttribute(_pool: Handle, _attribute: u32, _value: *const c_void) -> Status {
    Ok(())
}

pub extern "C" fn cuMemPoolTrimTo(_pool: Handle, _bytes_to_keep: u64) -> Status {
    Ok(())
}

pub extern "C" fn cuMemPoolSetAccess(_pool: Handle, _descriptions: usize, _count: usize) -> Status {
    Ok(())
}

/// Pinned memory serves copies only: kernels cannot reach it.
pub extern "C" fn cuMemHostAlloc(pointer: Out<*mut u8>, len: usize, _flags: u32) -> Status {
    forbid_strict_captures()?;
    let layout = Layout::from_size_align(len.max(1), 256).map_err(|_| Error::OUT_OF_MEMORY)?;
    // SAFETY: the size is not zero.
    let start = unsafe { alloc::alloc(layout) };
    if start.is_null() {
        return Err(Error::OUT_OF_MEMORY);
    }
    HOST_ALLOCATIONS.lock().unwrap().insert(start as usize, layout);
    pointer.set(start)
}

pub extern "C" fn cuMemFreeHost(pointer: usize) -> Status {
    let layout = HOST_ALLOCATIONS.lock().unwrap().remove(&pointer).ok_or(Error::INVALID_VALUE)?;
    // SAFETY: it was allocated with this layout, and has just left the list.
    unsafe { alloc::dealloc(pointer as *mut u8, layout) };
    Ok(())
}

/// Answers only whether the address is in pinned host memory.
pub extern "C" fn cuPointerGetAttributes(count: u32, attribute: &u32, answer: &Out<u32>, address: usize) -> Status {
    const MEMORY_TYPE: u32 = 2;
    require(count == 1 && *attribute == MEMORY_TYPE)?;
    let pinned = HOST_ALLOCATIONS.lock().unwrap();
    let before = pinned.range(..=address).next_back();
    Out(answer.0).set(before.is_some_and(|(start, layout)| address - start < layout.size()).into())
}

pub unsafe extern "C" fn cuMemcpyHtoDAsync_v2(to: u64, from: usize, len: usize, stream: Handle) -> Status {
    require(from != 0)?;
    // SAFETY: the caller keeps `len` bytes at `from` valid until the copy has run.
    transfer(stream, "copy to the device", move || memory::write(to, unsafe { slice::from_raw_parts(from as _, len) }))
}

pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(to: usize, from: u64, len: u64, stream: Handle) -> Status {
    require(to != 0)?;
    transfer(stream, "copy to the host", move || {
        // SAFETY: the caller keeps `len` bytes at `to` valid until the copy has run.
        memory::visit(from, len, |offset, bytes| unsafe { bytes.as_ptr().copy_to((to + offset) as _, bytes.len()) })
    })
}

pub extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: u64, stream: Handle) -> Status {
    transfer(stream, "copy on the device", move || {
        let mut staged = Vec::new();
        memory::visit(from, len, |_, bytes| staged.extend_from_slice(bytes))?;
        memory::write(to, &staged)
    })
}

#[rustfmt::skip]
pub extern "C" fn cuMemcpyPeerAsync(
    to: u64, _to_context: Handle, from: u64, _from_context: Handle, len: u64, stream: Handle,
) -> Status {
    cuMemcpyDtoDAsync_v2(to, from, len, stream)
}

pub unsafe extern "C" fn cuMemcpyHtoD_v2(to: u64, from: usize, len: usize) -> Status {
    // SAFETY: the caller makes the same promise.
    unsafe { cuMemcpyHtoDAsync_v2(to, from, len, 0) }
}

pub unsafe extern "C" fn cuMemcpyDtoH_v2(to: usize, from: u64, len: u64) -> Status {
    // SAFETY: the caller makes the same promise.
    unsafe { cuMemcpyDtoHAsync_v2(to, from, len, 0) }
}

pub extern "C" fn cuMemcpyDtoD_v2(to: u64, from: u64, len: u64) -> Status {
    cuMemcpyDtoDAsync_v2(to, from, len, 0)
}

pub extern "C" fn cuMemsetD8Async(address: u64, value: u8, count: u64, stream: Handle) -> Status {
    fill(address, [value], count, stream)
}

pub extern "C" fn cuMemsetD16Async(address: u64, value: u16, count: u64, stream: Handle) -> Status {
    fill(address, value.to_le_bytes(), count, stream)
}

pub extern "C" fn cuMemsetD32Async(address: u64, value: u32, count: u64, stream: Handle) -> Status {
    fill(address, value.to_le_bytes(), count, stream)
}

pub extern "C" fn cuMemsetD8_v2(address: u64, value: u8, count: u64) -> Status {
    cuMemsetD8Async(address, value, count, 0)
}

pub extern "C" fn cuMemsetD32_v2(address: u64, value: u32, count: u64) -> Status {
    cuMemsetD32Async(address, value, count, 0)
}
