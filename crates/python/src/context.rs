//! Each card's primary context, which PyTorch, CuPy and JAX use too.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::{CudaContext, result, sys};

use crate::error::{Error, Result};

static CONTEXTS: Mutex<BTreeMap<usize, &Arc<CudaContext>>> = Mutex::new(BTreeMap::new());

/// The context of card number `device`. It lasts as long as the process.
pub fn open(device: usize) -> Result<&'static Arc<CudaContext>> {
    let mut contexts = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(context) = contexts.get(&device) {
        return Ok(context);
    }
    // SAFETY: loading the driver runs only its own initialisers. Without a driver, cudarc's other functions panic.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::at_run_time("no NVIDIA driver was found; warpkit.use_simulator() needs none".into()));
    }
    let _restore = RestoreContext::new();
    let context = CudaContext::new(device)?;
    // SAFETY: the arrays' owners order their own streams, and `Slots` orders the streams that use its buffers.
    // Tracking would break the caller's graph captures.
    unsafe { context.disable_event_tracking() };
    Ok(contexts.entry(device).or_insert(Box::leak(Box::new(context))))
}

pub fn is_any_open() -> bool {
    !CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
}

/// Puts back this thread's current context when dropped. The library makes its own context current, and to PyTorch
/// and CuPy that is a change of the current device.
pub struct RestoreContext(Option<sys::CUcontext>);

impl RestoreContext {
    /// The driver must be present.
    pub fn new() -> Self {
        Self(result::ctx::get_current().ok().flatten())
    }
}

impl Drop for RestoreContext {
    fn drop(&mut self) {
        if let Some(context) = self.0 {
            // SAFETY: it was this thread's context a moment ago.
            let _ = unsafe { result::ctx::set_current(context) };
        }
    }
}
