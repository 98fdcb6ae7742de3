//! Runs every kernel against its CPU reference: on a GPU if there is one, and on the simulator otherwise.

#[macro_use]
mod common;
#[macro_use]
mod inputs;

mod adjust;
mod buffers;
mod columns;
mod custom;
mod diagnostics;
mod expressions;
mod folds;
mod headers;
mod memory;
mod memory_graphs;
mod memory_stress;
mod no_heap;
mod prefix_cache;
mod reduce;
mod route;
mod sample;
mod scan;
mod shapes;
mod shards;
mod softmax;
mod sort;
mod targets;
mod top_k;
mod transformers;
mod tuning_format;
