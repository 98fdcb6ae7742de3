//! Runs every kernel against its CPU reference: on a GPU if there is one, and on the simulator otherwise.

#[macro_use]
mod common;

mod buffers;
mod memory;
mod memory_graphs;
mod memory_stress;
mod prefix_cache;
