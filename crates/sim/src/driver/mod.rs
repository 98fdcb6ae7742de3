//! The CUDA driver API. To add a function, write a `pub extern "C" fn` of its name in any module here.
//!
//! Work runs to its end on the calling thread before the call returns, and no lock is held meanwhile. So streams and
//! events never wait, and a fault is returned by the call that caused it.

#![allow(non_snake_case, clippy::too_many_arguments)]

mod device;
mod graph;
mod green_context;
mod handles;
mod launch;
mod memory;
mod module;
mod status;
mod stream;
mod virtual_memory;

pub use launch::is_launching;

/// Every driver function, in the order of the stub's table.
pub fn functions() -> Vec<*const ()> {
    include!(concat!(env!("OUT_DIR"), "/table.rs"))
}
