//! The end of a thread that has used its per-thread default stream.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use cudarc::driver::{CudaContext, CudaStream};

use crate::memory::driver::{RelaxedCapture, is_outside_capture};

/// Waits for the thread's streams as it ends. The driver's own clean-up can spin for ever if one of them is still
/// waiting for another stream, as it does after it has taken over that stream's blocks.
#[derive(Default)]
struct Exit {
    alive: Arc<()>,
    contexts: RefCell<Vec<Weak<CudaContext>>>,
}

impl Drop for Exit {
    fn drop(&mut self) {
        for context in self.contexts.get_mut().iter().filter_map(Weak::upgrade) {
            let (_relaxed, stream) = (RelaxedCapture::in_drop(&context), context.per_thread_stream());
            if is_outside_capture(&stream) {
                context.record_err(stream.synchronize());
            }
        }
    }
}

/// Has this thread wait for its default `stream` before it ends, and returns a token that dies then.
pub fn watch_thread(stream: &CudaStream) -> Weak<()> {
    thread_local!(static EXIT: Exit = Exit::default());
    // Thread-locals are dropped in reverse order, and ours needs the driver's. Any query makes the driver create its own.
    is_outside_capture(stream);
    let watch = |exit: &Exit| {
        let (mut contexts, context) = (exit.contexts.borrow_mut(), Arc::downgrade(stream.context()));
        contexts.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&context));
        contexts.push(context);
        Arc::downgrade(&exit.alive)
    };
    EXIT.try_with(watch).unwrap_or_default()
}
