//! Reserving addresses and backing them separately.

use std::ffi::c_void;
use std::sync::Arc;

use super::handles::{Handle, Table};
use super::status::{Error, Out, Status, require};
use crate::memory::{self, Storage};

const GRANULARITY: u64 = 2 << 20;
const LARGEST_RESERVATION: u64 = 1 << 46;

static PHYSICAL: Table<Arc<Storage>> = Table::new();

fn check_range(address: u64, len: u64) -> Status {
    require(len > 0 && (address | len).is_multiple_of(GRANULARITY))
}

pub extern "C" fn cuMemGetAllocationGranularity(bytes: Out<u64>, _properties: *const c_void, _option: u32) -> Status {
    bytes.set(GRANULARITY)
}

pub extern "C" fn cuMemAddressReserve(address: Out<u64>, len: u64, align: u64, _hint: u64, _flags: u64) -> Status {
    check_range(0, len)?;
    if len.max(align) > LARGEST_RESERVATION {
        return Err(Error::OUT_OF_MEMORY);
    }
    address.set(memory::reserve(len, align.max(GRANULARITY)))
}

pub extern "C" fn cuMemAddressFree(address: u64, len: u64) -> Status {
    check_range(address, len)
}

pub extern "C" fn cuMemCreate(handle: Out<Handle>, len: u64, _properties: *const c_void, _flags: u64) -> Status {
    check_range(0, len)?;
    handle.set(PHYSICAL.add(Storage::new(len).ok_or(Error::OUT_OF_MEMORY)?))
}

pub extern "C" fn cuMemRelease(handle: Handle) -> Status {
    PHYSICAL.remove(handle).map(drop)
}

pub extern "C" fn cuMemMap(address: u64, len: u64, offset: u64, handle: Handle, _flags: u64) -> Status {
    check_range(address, len)?;
    let storage = PHYSICAL.get(handle)?;
    require(offset == 0 && len == storage.len() && memory::map(address, storage))
}

pub extern "C" fn cuMemSetAccess(address: u64, len: u64, _descriptions: *const c_void, _count: usize) -> Status {
    check_range(address, len)
}

pub extern "C" fn cuMemUnmap(address: u64, len: u64) -> Status {
    check_range(address, len)?;
    let mut done = 0;
    while done < len {
        done += memory::free(address + done).ok_or(Error::INVALID_VALUE)?;
    }
    Ok(())
}
