//! The handles by which a program names the driver's objects.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::status::Error;

/// Names an object. Handles are never reused, so a stale one is an error.
pub type Handle = u64;

pub fn new_handle() -> Handle {
    static NEXT: AtomicU64 = AtomicU64::new(0x1000);
    NEXT.fetch_add(0x10, Relaxed)
}

/// The live objects of one kind.
pub struct Table<T>(Mutex<BTreeMap<Handle, T>>);

impl<T> Table<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn add(&self, object: T) -> Handle {
        let handle = new_handle();
        self.0.lock().unwrap().insert(handle, object);
        handle
    }

    pub fn with<R>(&self, handle: Handle, action: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        self.0.lock().unwrap().get_mut(&handle).map(action).ok_or(Error::INVALID_HANDLE)
    }

    pub fn get(&self, handle: Handle) -> Result<T, Error>
    where
        T: Clone,
    {
        self.with(handle, |object| object.clone())
    }

    pub fn remove(&self, handle: Handle) -> Result<T, Error> {
        self.0.lock().unwrap().remove(&handle).ok_or(Error::INVALID_HANDLE)
    }
}
