//! One call from Python: borrows and checks its arrays, and holds them while its work is queued.

use std::ops::Range;
use std::slice;

use cudarc::driver::result;
use dlpark::DlpackFlags;
use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::{ImportRequest, ImportedDlpack};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use warpkit::Gpu;

use crate::array::Array;
use crate::dtype;
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::memory::Memory;
use crate::queue::Queue;
use crate::simulator::is_simulated;

pub type Object<'a, 'py> = &'a Bound<'py, PyAny>;

pub struct Call<'py> {
    py: Python<'py>,
    queue: Queue,
    borrowed: Vec<Borrowed>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Input,
    PaddedInput,
    Output,
}

struct Borrowed {
    name: &'static str,
    usage: Use,
    /// The addresses of the caller's memory.
    bytes: Range<u64>,
    /// The simulator's copy of an array in host memory.
    copy: Option<Memory>,
    tensor: ImportedDlpack,
}

impl<'py> Call<'py> {
    pub fn new(queue: &Bound<'py, Queue>) -> Self {
        Self { py: queue.py(), queue: *queue.get(), borrowed: Vec::new() }
    }

    /// A contiguous array to read.
    pub fn input(&mut self, name: &'static str, object: Object) -> Result<Array> {
        self.borrow(name, object, Use::Input)
    }

    pub fn optional_input(&mut self, name: &'static str, object: Option<Object>) -> Result<Option<Array>> {
        object.map(|object| self.input(name, object)).transpose()
    }

    /// An array to read, which may have padding between its rows.
    pub fn padded_input(&mut self, name: &'static str, object: Object) -> Result<Array> {
        self.borrow(name, object, Use::PaddedInput)
    }

    /// A contiguous array to write.
    pub fn output(&mut self, object: Object) -> Result<Array> {
        self.borrow("out", object, Use::Output)
    }

    /// The shape of the array that was borrowed last.
    pub fn last_shape(&self) -> Vec<usize> {
        let tensor = self.borrowed.last().and_then(|last| last.tensor.validate().ok()).expect("one has been checked");
        tensor.shape().iter().map(|&size| size as usize).collect()
    }

    /// Queues `work`, and then lets go of the arrays.
    pub fn run(self, work: impl FnOnce(&Gpu) -> Result + Send) -> Result {
        self.queue.run(self.py, |gpu| {
            let outcome = self.borrowed.iter().try_for_each(Borrowed::upload).and_then(|()| work(gpu));
            // The arrays' library knows nothing of warpkit's own stream, and may reuse their memory at once.
            if !self.queue.is_borrowed {
                gpu.synchronize()?;
            }
            outcome.and_then(|()| self.borrowed.iter().try_for_each(Borrowed::download))
        })
    }

    fn borrow(&mut self, name: &'static str, object: Object, usage: Use) -> Result<Array> {
        let refuse = |what: &str| Error::of_value(format!("{name} must {what}"));
        let imported = self.import(name, object)?;
        let tensor = imported.validate().map_err(|error| refuse(&format!("be a valid DLPack tensor: {error}")))?;
        let is_on_host = self.check_device(name, tensor.device())?;
        let dtype = dtype::name_of(tensor.dtype());
        let dtype =
            dtype.ok_or_else(|| Error::of_type(format!("{name} has a type that warpkit has no kernels for")))?;

        let layout = Layout::of(tensor.shape(), tensor.strides());
        let layout = layout.filter(|layout| layout.is_contiguous() || usage == Use::PaddedInput).ok_or_else(|| {
            let (shape, strides) = (tensor.shape(), tensor.strides().unwrap_or_default());
            refuse(&format!("be contiguous, but has the shape {shape:?} and the strides {strides:?}"))
        })?;
        let size = tensor.dtype().element_size() as u64;
        let bytes = addresses(tensor.data_ptr() as u64, tensor.byte_offset(), layout.span as u64, size);
        let bytes = bytes.ok_or_else(|| refuse("have memory, at an address that is a multiple of its items' size"))?;

        if usage == Use::Output && !is_writable(&imported) {
            return Err(refuse("be writable"));
        }
        let mut rivals = self.borrowed.iter().filter(|other| usage == Use::Output || other.usage == Use::Output);
        if let Some(other) = rivals.find(|other| bytes.start.max(other.bytes.start) < bytes.end.min(other.bytes.end)) {
            return Err(refuse(&format!("not overlap {}", other.name)));
        }

        let context = self.queue.context();
        let copy = is_on_host.then(|| Memory::new(context, (bytes.end - bytes.start) as usize)).transpose()?;
        let address = copy.as_ref().map_or(bytes.start, |copy| copy.address);
        self.borrowed.push(Borrowed { name, usage, bytes, copy, tensor: imported });
        Ok(Array { name, dtype, layout, context, address })
    }

    fn import(&self, name: &str, object: Object) -> Result<ImportedDlpack> {
        let unexportable = |error: PyErr| match error.is_instance_of::<PyException>(self.py) {
            true => Error::of_type(format!("{name} cannot be shared through DLPack: {error}")),
            false => error.into(),
        };
        let request = ImportRequest::new(object.as_borrowed()).map_err(unexportable)?;
        // A producer on another device must not be given this stream.
        self.check_device(name, request.device().map_err(unexportable)?)?;
        request.import(Some(&self.queue), None).map_err(unexportable)
    }

    /// Returns whether the array is in host memory, which only the simulator takes.
    fn check_device(&self, name: &str, DLDevice { device_type, device_id }: DLDevice) -> Result<bool> {
        let expected = self.queue.context().ordinal();
        let actual = match device_type {
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED if device_id as usize == expected => return Ok(false),
            DLDeviceType::CPU if is_simulated() => return Ok(true),
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => format!("cuda:{device_id}"),
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => "the CPU".into(),
            DLDeviceType(other) => format!("a device of DLPack's type {other}"),
        };
        Err(Error::of_value(format!("{name} must be on cuda:{expected}, not on {actual}")))
    }
}

/// Where `items` of `size` bytes lie, unless they are misaligned or nowhere. An empty array's pointer may be anything.
fn addresses(base: u64, offset: u64, items: u64, size: u64) -> Option<Range<u64>> {
    if items == 0 {
        return Some(0..0);
    }
    let start = base.checked_add(offset).filter(|start| base != 0 && start.is_multiple_of(size))?;
    Some(start..start.checked_add(items.checked_mul(size)?)?)
}

/// A tensor of DLPack before 1.0, as JAX exports, cannot say that it is read-only, and so counts as that.
fn is_writable(tensor: &ImportedDlpack) -> bool {
    matches!(tensor, ImportedDlpack::Versioned(_))
        && !tensor.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED)
}

impl Borrowed {
    fn upload(&self) -> Result {
        let Some(copy) = self.copy.as_ref().filter(|_| self.usage != Use::Output && self.len() > 0) else {
            return Ok(());
        };
        copy.context.bind_to_thread()?;
        // SAFETY: the tensor keeps these bytes alive, and the copy has room for them.
        Ok(unsafe { result::memcpy_htod_sync(copy.address, slice::from_raw_parts(self.host(), self.len())) }?)
    }

    fn download(&self) -> Result {
        let Some(copy) = self.copy.as_ref().filter(|_| self.usage == Use::Output && self.len() > 0) else {
            return Ok(());
        };
        // SAFETY: as for an upload. The bytes are writable, and no other array of the call shares them.
        Ok(unsafe { result::memcpy_dtoh_sync(slice::from_raw_parts_mut(self.host(), self.len()), copy.address) }?)
    }

    fn host(&self) -> *mut u8 {
        self.bytes.start as _
    }

    fn len(&self) -> usize {
        (self.bytes.end - self.bytes.start) as usize
    }
}
