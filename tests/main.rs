//! The library's tests. Kernels run on a GPU if there is one, and on the simulator otherwise.
//!
//! They are one program, named `kernels`, because each program holds its own copy of every kernel.

#[macro_use]
mod support;

mod algorithms;
mod build;
mod headers;
mod memory;
mod runtime;
