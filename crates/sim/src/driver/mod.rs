//! The CUDA driver API. To add a function, write a `pub extern "C" fn` of its name in any module here.
//!
//! Work runs to its end on the calling thread before the call returns, and no lock is held meanwhile. So streams and
//! events never wait, and a fault is returned by the call that caused it.

#![allow(non_snake_case, clippy::too_many_arguments)]

mod device;
mod graph;
mod launch;
mod memory;
mod module;
mod status;
mod stream;
mod virtual_memory;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use launch::is_launching;
use status::{Error, Status};

/// Every driver function, in the order of the stub's table.
pub fn functions() -> Vec<*const ()> {
    include!(concat!(env!("OUT_DIR"), "/table.rs"))
}

/// Where a C caller wants a result. Only the C ABI makes one, so it is null or valid.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    fn set(self, value: T) -> Status {
        if self.0.is_null() {
            return Err(Error::INVALID_VALUE);
        }
        // SAFETY: see the type.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    fn set_if_wanted(self, value: T) {
        let _ = self.set(value);
    }
}

/// Names an object. Handles are never reused, so a stale one is an error.
type Handle = u64;

fn new_handle() -> Handle {
    static NEXT: AtomicU64 = AtomicU64::new(0x1000);
    NEXT.fetch_add(0x10, Relaxed)
}

/// The live objects of one kind.
struct Table<T>(Mutex<BTreeMap<Handle, T>>);

impl<T> Table<T> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn add(&self, object: T) -> Handle {
        let handle = new_handle();
        self.0.lock().unwrap().insert(handle, object);
        handle
    }

    fn with<R>(&self, handle: Handle, action: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        self.0.lock().unwrap().get_mut(&handle).map(action).ok_or(Error::INVALID_HANDLE)
    }

    fn get(&self, handle: Handle) -> Result<T, Error>
    where
        T: Clone,
    {
        self.with(handle, |object| object.clone())
    }

    fn remove(&self, handle: Handle) -> Result<T, Error> {
        self.0.lock().unwrap().remove(&handle).ok_or(Error::INVALID_HANDLE)
    }
}

fn require(condition: bool) -> Status {
    if condition { Ok(()) } else { Err(Error::INVALID_VALUE) }
}
