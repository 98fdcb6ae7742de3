//! A result for a library that has no way to allocate one, such as JAX, whose arrays are immutable.

use std::sync::Arc;

use dlpark::ffi::{DLDataType, DLDevice};
use dlpark::metadata::Dynamic;
use dlpark::python::ExportRequest;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;

use crate::dtype;
use crate::error::{Error, Result};
use crate::memory::Memory;
use crate::queue::Queue;

/// A contiguous array that speaks DLPack. The call that fills it waits for the card, so any stream may read it.
#[pyclass(frozen, module = "warpkit._native")]
pub struct DeviceArray {
    memory: Arc<Memory>,
    shape: Vec<i64>,
    dtype: DLDataType,
}

#[pymethods]
impl DeviceArray {
    #[new]
    fn new(queue: &Queue, shape: Vec<i64>, dtype: &str) -> Result<Self> {
        let dtype = dtype::named(dtype).ok_or_else(|| Error::of_type(format!("warpkit has no type {dtype}")))?;
        let bytes =
            shape.iter().try_fold(dtype.element_size(), |bytes, &size| bytes.checked_mul(size.try_into().ok()?));
        let bytes = bytes.ok_or_else(|| Error::of_value(format!("no array can have the shape {shape:?}")))?;
        Ok(Self { memory: Arc::new(Memory::new(queue.context(), bytes)?), shape, dtype })
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        (self.device().device_type.0, self.device().device_id)
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        let request = ExportRequest::parse(stream, max_version, dl_device, copy)?;
        request.export_zero_copy(py, self.device(), DlpackFlags::empty(), || self.export(), || self.export())
    }
}

impl DeviceArray {
    fn device(&self) -> DLDevice {
        DLDevice::cuda(self.memory.context.ordinal() as i32)
    }

    fn export<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let prepared = Dynamic::compact(self.shape.as_slice()).prepare_as::<M>();
        let mut tensor =
            prepared.map_err(|error| PyBufferError::new_err(error.to_string()))?.initialize(self.memory.clone());
        tensor.set_device(self.device()).set_dtype(self.dtype).set_data(self.memory.address as _);
        // SAFETY: the memory holds an array of this shape and type, and the tensor keeps it alive.
        Ok(unsafe { tensor.finish() })
    }
}
