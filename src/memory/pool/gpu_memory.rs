//! A `Gpu`'s connection to its pool.

use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::CudaStream;

use super::deferred::drop_deferred;
use super::handle::PoolHandle;
use super::lock::lock;
use super::shared::Pool;
use super::thread_exit::watch_thread;
use crate::memory::driver::{is_per_thread, stream_id};
use crate::{Error, Result};

/// A pool, and a handle to it for each stream that a `Gpu`'s `CudaStream` stands for.
pub(crate) struct GpuMemory {
    pub pool: Pool,
    handles: Handles,
}

enum Handles {
    One(Arc<PoolHandle>),
    /// The per-thread default stream is another stream on each thread. Each handle has a token that dies with its thread.
    PerThread(Arc<CudaStream>, Mutex<Vec<(Weak<()>, Arc<PoolHandle>)>>),
}

impl GpuMemory {
    /// Without a pool, it takes the context's default.
    pub fn new(stream: &Arc<CudaStream>, pool: Option<&Pool>) -> Result<Self> {
        drop_deferred();
        let pool = pool.cloned().map_or_else(|| Pool::default_for(stream.context()), Ok)?;
        Error::check(pool.0.context() == stream.context(), "the pool", "of the same context as the stream")?;
        let handles = if is_per_thread(stream) {
            Handles::PerThread(stream.clone(), Mutex::default())
        } else {
            Handles::One(PoolHandle::new(&pool, stream)?)
        };
        Ok(Self { pool, handles })
    }

    /// The handle for the calling thread.
    pub(super) fn handle(&self) -> Result<Arc<PoolHandle>> {
        let (stream, handles) = match &self.handles {
            Handles::One(handle) => return Ok(handle.clone()),
            Handles::PerThread(stream, handles) => (stream, handles),
        };
        let id = stream_id(stream);
        let mut handles = lock(handles);
        if let Some((_, handle)) = handles.iter().find(|(_, handle)| handle.state.id == id) {
            return Ok(handle.clone());
        }
        handles.retain(|(thread, _)| thread.strong_count() > 0);
        Ok(handles.push_mut((watch_thread(stream), PoolHandle::new(&self.pool, stream)?)).1.clone())
    }
}
