//! The handle that every algorithm hangs from.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream};

use crate::memory::{Memory, Pool};
use crate::runtime::{self, Device, Kernels};
use crate::{Diagnostics, Result, Tuning};

/// A card and a stream on it. Every algorithm is a method that queues work on that stream and returns at once.
///
/// Clones share the stream, and a `Gpu` can be used from several threads.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) stream: Arc<CudaStream>,
    pub(crate) kernels: Arc<Kernels>,
    pub(crate) memory: Arc<Memory>,
    pub(crate) tuning: Tuning,
    pub(crate) device: Device,
    pub(crate) diagnostics: Arc<Diagnostics>,
}

impl Gpu {
    /// Opens card number `ordinal`, with a stream of its own.
    pub fn new(ordinal: usize) -> Result<Self> {
        runtime::probe()?;
        Self::on(CudaContext::new(ordinal)?.new_stream()?)
    }

    /// Works on a stream that the caller made. Its context's settings stay as they are.
    pub fn on(stream: Arc<CudaStream>) -> Result<Self> {
        runtime::probe()?;
        let diagnostics = Arc::new(Diagnostics::from_env()?);
        let device = Device::query(stream.context(), diagnostics.target)?;
        let (kernels, tuning) = (Kernels::of(stream.context()), Tuning::for_target(device.target)?);
        let memory = Arc::new(Memory::new(&stream, None)?);
        Ok(Self { stream, kernels, memory, tuning, device, diagnostics }.introduced())
    }

    /// The same card and stream, with these diagnostics in place of the environment's. A change of SM target brings
    /// that target's tuning.
    pub fn with_diagnostics(&self, diagnostics: Diagnostics) -> Result<Self> {
        let device = Device::query(self.stream.context(), diagnostics.target)?;
        let same_target = device.target == self.device.target;
        let tuning = if same_target { self.tuning.clone() } else { Tuning::for_target(device.target)? };
        Ok(Self { tuning, device, diagnostics: Arc::new(diagnostics), ..self.clone() }.introduced())
    }

    /// The same card and stream under other policies. Results stay right under any.
    #[must_use]
    pub fn with_tuning(&self, tuning: Tuning) -> Self {
        Self { tuning, ..self.clone() }
    }

    /// The same card and stream, with buffers and scratch from another pool of the same context.
    pub fn with_pool(&self, pool: &Pool) -> Result<Self> {
        Ok(Self { memory: Arc::new(Memory::new(&self.stream, Some(pool))?), ..self.clone() })
    }

    /// Where buffers and scratch come from.
    pub fn pool(&self) -> &Pool {
        &self.memory.pool
    }

    /// The stream that this `Gpu` queues its work on.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Waits until all queued work has finished.
    pub fn synchronize(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("device", &self.device).finish_non_exhaustive()
    }
}
