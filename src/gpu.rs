//! The handle through which every algorithm is called.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaModule, CudaStream};

use crate::diagnostics::{describe_card, describe_versions};
use crate::memory::pool::{GpuMemory, Pool};
use crate::runtime::{Device, Kernels, Loader, Topic, driver};
use crate::{Diagnostics, Result, Tuning};

/// A card and a stream on it. Every algorithm is a method that queues work on that stream and returns at once.
///
/// Clones share the stream, and a `Gpu` can be used from several threads.
#[derive(Clone)]
pub struct Gpu {
    pub(crate) stream: Arc<CudaStream>,
    pub(crate) kernels: Arc<Kernels>,
    pub(crate) memory: Arc<GpuMemory>,
    pub(crate) tuning: Tuning,
    pub(crate) device: Device,
    pub(crate) diagnostics: Arc<Diagnostics>,
}

impl Gpu {
    /// Opens card number `ordinal`, with a stream of its own.
    ///
    /// # Errors
    ///
    /// Those of [`on`](Self::on). A card that does not exist is an [`Error::Driver`](crate::Error::Driver).
    pub fn new(ordinal: usize) -> Result<Self> {
        driver::probe()?;
        Self::on(CudaContext::new(ordinal)?.new_stream()?)
    }

    /// Works on a stream that the caller made. Its context's settings stay as they are.
    ///
    /// The stream may come from a green context. Its grids are then sized for that part of the card.
    ///
    /// # Errors
    ///
    /// - [`Error::NoDriver`](crate::Error::NoDriver) or [`Error::CardTooOld`](crate::Error::CardTooOld) if warpkit
    ///   cannot run here.
    /// - [`Error::Setting`](crate::Error::Setting) or [`Error::Tuning`](crate::Error::Tuning) if a `WARPKIT_*` variable,
    ///   or the tuning file that one names, cannot be used.
    /// - [`Error::Driver`](crate::Error::Driver).
    pub fn on(stream: Arc<CudaStream>) -> Result<Self> {
        driver::probe()?;
        let diagnostics = Arc::new(Diagnostics::from_env()?);
        let device = Device::query(&stream, diagnostics.runtime.forced_target)?;
        let (kernels, tuning) = (Kernels::of(stream.context()), Tuning::for_target(device.target)?);
        let memory = Arc::new(GpuMemory::new(&stream, None)?);
        Ok(Self { stream, kernels, memory, tuning, device, diagnostics }.with_first_reports())
    }

    /// The same card and stream, with these diagnostics in place of the environment's. A change of SM target brings
    /// that target's tuning.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`](crate::Error::Setting) if the card cannot run the forced target, or
    /// [`Error::Tuning`](crate::Error::Tuning) if the target changes and the file in `WARPKIT_TUNING` cannot be used.
    pub fn with_diagnostics(&self, diagnostics: Diagnostics) -> Result<Self> {
        let device = Device::query(&self.stream, diagnostics.runtime.forced_target)?;
        let same_target = device.target == self.device.target;
        let tuning = if same_target { self.tuning.clone() } else { Tuning::for_target(device.target)? };
        Ok(Self { tuning, device, diagnostics: Arc::new(diagnostics), ..self.clone() }.with_first_reports())
    }

    /// The same card and stream under other policies. Results stay right under any.
    #[must_use]
    pub fn with_tuning(&self, tuning: Tuning) -> Self {
        Self { tuning, ..self.clone() }
    }

    /// The same card and stream, with buffers and scratch from another pool of the same context.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`](crate::Error::InvalidArgument) for a pool of another context, or
    /// [`Error::Driver`](crate::Error::Driver).
    pub fn with_pool(&self, pool: &Pool) -> Result<Self> {
        Ok(Self { memory: Arc::new(GpuMemory::new(&self.stream, Some(pool))?), ..self.clone() })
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
    ///
    /// # Errors
    ///
    /// [`Error::Driver`](crate::Error::Driver) if any of that work failed.
    pub fn synchronize(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }

    /// Loads every built-in kernel now, for all the `Gpu`s of this context, so that no later call has to.
    ///
    /// Otherwise each kernel loads at its first use, and the driver then waits for whatever the card is running. A
    /// server should call this before it takes requests. Without built-in images for the card, NVRTC compiles every
    /// kernel here, which takes minutes until they are in its cache.
    ///
    /// An [`Expr`](crate::Expr) is compiled at its first use, so run each once too. One item will do, since a kernel
    /// depends on neither the buffers nor the scalars. A reduction has one kernel for [`segments`](crate::segments),
    /// and one for every other shape.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Expr, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// gpu.load_kernels()?;
    /// gpu.transform((Expr::of(&gpu.zeros::<f32>(1)?) / 0.8).exp())?;
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::NoCompiler`](crate::Error::NoCompiler) if the build holds no kernels for this card and NVRTC is not
    /// installed, or [`Error::Driver`](crate::Error::Driver).
    pub fn load_kernels(&self) -> Result<()> {
        self.stream.context().bind_to_thread()?;
        self.loader().load_built_in_kernels()
    }

    /// Compiles CUDA source with NVRTC for this card. It can `#include` any of warpkit's headers.
    ///
    /// `options` go to NVRTC after warpkit's own. The result is cached in memory and on disk, but files that the source
    /// includes from the disk are no part of the key. Nothing runs until a launch, which cudarc marks `unsafe`.
    ///
    #[doc = gpu_example!()]
    /// let source = r#"
    ///     #include <warpkit/warp/reduce.cuh>
    ///     extern "C" __global__ void total(float* x) { x[threadIdx.x] = warpkit::warp_reduce(x[threadIdx.x], OP{}); }
    /// "#;
    /// let kernel = warpkit::Gpu::new(0)?.compile(source, &["-DOP=warpkit::Sum"])?.load_function("total")?;
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Compile`](crate::Error::Compile) with the compiler's messages, or
    /// [`Error::NoCompiler`](crate::Error::NoCompiler).
    pub fn compile(&self, source: &str, options: &[&str]) -> Result<Arc<CudaModule>> {
        self.loader().compile(source, options)
    }

    pub(crate) fn loader(&self) -> Loader<'_> {
        let settings = &self.diagnostics.runtime;
        Loader { context: self.stream.context(), kernels: &self.kernels, device: &self.device, settings }
    }

    /// Reports on `topic` if the diagnostics ask for it. Otherwise `text` is not run.
    #[inline]
    pub(crate) fn dump(&self, topic: Topic, text: impl FnOnce() -> String) {
        self.diagnostics.runtime.dump.report(topic, text);
    }

    pub(crate) fn dump_memory(&self, what: &str, bytes: usize) {
        self.dump(Topic::Memory, || format!("{what}: {bytes} bytes; pool: {}", self.pool().stats()));
    }

    /// Makes the reports that come once for each `Gpu`.
    fn with_first_reports(self) -> Self {
        self.dump(Topic::Version, describe_versions);
        self.dump(Topic::Device, || describe_card(self.stream.context(), &self.device));
        self
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("device", &self.device).finish_non_exhaustive()
    }
}
