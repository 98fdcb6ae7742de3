//! A card and a stream, and how an array's producer is ordered before that stream.

use std::ffi::c_void;
use std::sync::Arc;

use cudarc::driver::CudaContext;
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::consumer::stream;
use dlpark::python::{DlpackStream, StreamArg};
use pyo3::prelude::*;
use warpkit::Gpu;

use crate::context::{self, RestoreContext};
use crate::error::Result;

/// Where a call's work goes. The stream and its scratch last as long as the process, so make one for each stream.
#[pyclass(frozen, module = "warpkit._native")]
#[derive(Clone, Copy)]
pub struct Queue {
    pub gpu: &'static Gpu,
    /// Whether the stream is the current one of the arrays' library, and not warpkit's own.
    pub is_borrowed: bool,
}

#[pymethods]
impl Queue {
    /// `stream` is the handle of one of the card's streams, which `owner` keeps alive, or `None` for a new stream.
    #[new]
    fn new(py: Python, device: usize, stream: Option<usize>, owner: Py<PyAny>) -> Result<Self> {
        let gpu = py.detach(|| -> Result<Gpu> {
            let context = context::open(device)?;
            let _restore = RestoreContext::new();
            Ok(Gpu::on(match stream {
                // SAFETY: the handle comes from the arrays' library, and its owner is never released.
                Some(handle) => unsafe { context.wrap_borrowed_stream(handle as _) },
                None => context.new_stream()?,
            })?)
        })?;
        // The pool may record an event on the stream at any later time, even while the interpreter exits.
        std::mem::forget(owner);
        Ok(Self { gpu: Box::leak(Box::new(gpu)), is_borrowed: stream.is_some() })
    }
}

impl Queue {
    pub fn context(&self) -> &'static Arc<CudaContext> {
        self.gpu.stream().context()
    }

    /// Runs `work` without the GIL, and leaves the thread's current device as it was.
    pub fn run<T: Send>(&self, py: Python, work: impl FnOnce(&Gpu) -> Result<T> + Send) -> Result<T> {
        py.detach(|| {
            let _restore = RestoreContext::new();
            work(self.gpu)
        })
    }
}

// SAFETY: the stream lives as long as the process. A borrowed one is the producer's own, and so is in order already.
unsafe impl DlpackStream for Queue {
    fn as_python_arg(&self, _: Python, device: DLDevice) -> PyResult<StreamArg> {
        Ok(match device.device_type {
            DLDeviceType::CPU => stream::none(),
            _ if self.is_borrowed => stream::no_sync(),
            _ => stream::cuda(self.gpu.stream().cu_stream().cast()),
        })
    }

    unsafe fn wait_for_producer(&self, device: DLDevice, _: *mut c_void) -> PyResult<bool> {
        Ok(self.is_borrowed || device.device_type == DLDeviceType::CPU)
    }
}
