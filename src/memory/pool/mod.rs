//! A stream-ordered caching pool, which shares one allocator between streams, threads and CUDA graphs.
//!
//! Work on one stream runs in order, so a block that a stream has freed can serve that stream's next request at once,
//! even while kernels that use it are still queued. Each stream therefore has a cache of its own, and a warm allocation
//! takes one lock and records no event.
//!
//! On a miss the pool asks the allocator. If that has no room, the pool empties the streams' caches into it, one by
//! one. To take another stream's blocks it records an event on that stream, and has the requesting stream wait for it.
//!
//! A graph can be launched at any time until it is destroyed, so the memory that it uses leaves this cycle until then.
//!
//! | From the bottom up | What it is |
//! |---|---|
//! | `GraphMemory` | What one graph keeps alive |
//! | `StreamState` | One stream's cached blocks, its workspace, its fence event and its stream lock |
//! | `SharedPool` | The allocator, the statistics, and a `StreamState` for each stream. [`Pool`] is its public face |
//! | `PoolHandle` | The pool as seen from one stream. Blocks are taken and returned through it |
//! | [`GpuMemory`] | A `Gpu`'s handle, or one for each thread if its stream is the per-thread default stream |
//! | [`Capture`] | Ties a `GraphMemory` to the graph that a stream is recording |
//! | [`Allocation`] | The block behind one `Buffer` |
//! | [`ScratchScope`] | The temporary blocks of one call of an algorithm |
//!
//! # Lock order
//!
//! A thread may skip any of these, but never waits for one while it holds a later one.
//!
//! 1. The *stream lock*, which is re-entrant. It is held for a whole call, capture or miss, and keeps other threads'
//!    work off the stream meanwhile. Destructors only try it, and put off their work if it is taken.
//! 2. The allocator.
//! 3. The list of streams.
//! 4. One stream's `StreamCache`.
//!
//! `docs/internals/memory.md` follows a block through all this, with a diagram.

mod allocation;
mod block_cache;
mod capture;
mod deferred;
mod gpu_memory;
mod graph_memory;
mod handle;
mod lock;
mod scratch;
mod shared;
mod stream_state;
mod thread_exit;
mod workspace;

pub(super) use allocation::Allocation;
pub(crate) use capture::{Capture, CapturedMemory};
pub(crate) use gpu_memory::GpuMemory;
pub(crate) use scratch::ScratchScope;
pub use shared::Pool;
