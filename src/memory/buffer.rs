//! An array on the device.

use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop, result,
};

use crate::{Gpu, Readable, Result};

/// An array on the device, which frees itself on drop.
#[derive(Debug)]
pub struct Buffer<T>(CudaSlice<T>);

impl<T> Buffer<T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A view for cudarc to read.
    pub fn as_view(&self) -> CudaView<'_, T> {
        self.0.as_view()
    }

    /// A view for cudarc to write.
    pub fn as_view_mut(&mut self) -> CudaViewMut<'_, T> {
        self.0.as_view_mut()
    }
}

impl<T> DeviceSlice<T> for Buffer<T> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.0.stream()
    }
}

impl<T> DevicePtr<T> for Buffer<T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}

impl<T> DevicePtrMut<T> for Buffer<T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.0.device_ptr_mut(stream)
    }
}

impl Gpu {
    /// A buffer of garbage.
    pub(crate) fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        // SAFETY: any bits are a `T`, and the allocation holds `len` of them.
        unsafe {
            let bytes = self.stream.alloc::<u8>(len.saturating_mul(size_of::<T>()).max(1))?;
            Ok(Buffer(self.stream.upgrade_device_ptr(bytes.leak(), len)))
        }
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        self.upload(&vec![T::zeroed(); len])
    }

    /// Copies `items` to a new buffer.
    pub fn upload<T: Pod>(&self, items: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.uninit(items.len())?;
        // SAFETY: the buffer is as long as `items`.
        unsafe { result::memcpy_htod_async(self.call()?.write(&mut buffer)?, items, self.stream.cu_stream())? };
        Ok(buffer)
    }

    /// Waits for the queued work, and copies a buffer to the host.
    pub fn download<T: Pod>(&self, buffer: &impl Readable<T>) -> Result<Vec<T>> {
        let mut items = vec![T::zeroed(); buffer.items()];
        // SAFETY: `items` is as long as the buffer, and outlives the copy.
        unsafe { result::memcpy_dtoh_async(&mut items, self.call()?.read(buffer)?, self.stream.cu_stream())? };
        self.synchronize()?;
        Ok(items)
    }
}
