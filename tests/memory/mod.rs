//! Buffers, pools and the prefix cache.

mod buffers;
mod graphs;
mod host_limits;
mod no_heap;
mod out_of_memory;
mod pools;
mod prefix_cache;
mod stress;
