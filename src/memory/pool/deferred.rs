//! Memory that cannot be freed where its owner let go of it: on one of the driver's threads, or amid a capture.

use std::sync::Mutex;

use super::lock::lock;

static DEFERRED: Mutex<Vec<Box<dyn Send>>> = Mutex::new(Vec::new());

/// Keeps `owner` until the next [`drop_deferred`]. It calls no CUDA function, so any thread may call it at any time.
pub fn drop_later(owner: impl Send + 'static) {
    lock(&DEFERRED).push(Box::new(owner));
}

/// Drops all that was deferred, which may change the current context. The slow paths of every pool call this.
pub fn drop_deferred() {
    // What still cannot be freed defers itself again, so the lock must be let go first.
    let deferred = std::mem::take(&mut *lock(&DEFERRED));
    drop(deferred);
}
