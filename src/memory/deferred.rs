//! Memory that cannot be freed where its owner let go of it: on one of the driver's threads, or amid a capture.

use std::sync::Mutex;

use super::lock;

static DEFERRED: Mutex<Vec<Box<dyn Send>>> = Mutex::new(Vec::new());

/// Calls no CUDA function.
pub fn drop_later(owner: impl Send + 'static) {
    lock(&DEFERRED).push(Box::new(owner));
}

/// Every pool's slow paths call this. It may change the current context.
pub fn drop_deferred() {
    // What still cannot be freed defers itself again, so the lock must be let go first.
    let deferred = std::mem::take(&mut *lock(&DEFERRED));
    drop(deferred);
}
