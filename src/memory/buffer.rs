//! An array on the device.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, LaunchArgs, PushKernelArg, SyncOnDrop,
    result,
};

use super::driver::is_pinned;
use super::loan::Loan;
use crate::{Gpu, Readable, Result};

/// An array on the device, which goes back to its [`Pool`](super::Pool) on drop, in stream order.
///
/// cudarc's copies and launches take it as they take a `CudaSlice`, and it follows the same rules on other streams
/// than its own: with event tracking they are ordered for you, and without it that is up to you.
///
/// ```no_run
/// let gpu = warpkit::Gpu::new(0)?;
/// let mut buffer = gpu.zeros::<u32>(4)?;
/// gpu.stream().memcpy_htod(&[7, 8], &mut buffer.as_view_mut().slice_mut(1..3))?;
/// assert_eq!(gpu.download(&buffer)?, [0, 7, 8, 0]);
/// # Ok::<(), warpkit::Error>(())
/// ```
pub struct Buffer<T> {
    loan: Loan,
    len: usize,
    item: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A view for cudarc to read, or to slice.
    pub fn as_view(&self) -> CudaView<'_, T> {
        // SAFETY: buffers are made only of types for which any bits will do.
        unsafe { self.loan.slice().transmute(self.len) }.expect("the loan holds every item")
    }

    /// A view for cudarc to write, or to slice.
    pub fn as_view_mut(&mut self) -> CudaViewMut<'_, T> {
        // SAFETY: as in `as_view`.
        unsafe { self.loan.slice_mut().transmute_mut(self.len) }.expect("the loan holds every item")
    }

    /// Part of the buffer, for as long as the buffer is borrowed. cudarc would tie it to a view of the whole.
    pub(super) fn slice_mut(&mut self, items: Range<usize>) -> CudaViewMut<'_, T> {
        let mut whole = self.as_view_mut();
        let part = whole.slice_mut(items);
        // SAFETY: a view refers only to the slice that it came from, and `whole` ends here, leaving the only one.
        unsafe { std::mem::transmute::<CudaViewMut<'_, T>, CudaViewMut<'_, T>>(part) }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} items)", std::any::type_name::<T>(), self.len)
    }
}

impl<T> DeviceSlice<T> for Buffer<T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.loan.home.stream
    }
}

impl<T> DevicePtr<T> for Buffer<T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        match self.loan.use_on(stream) {
            Some(address) => (address, SyncOnDrop::Record(None)),
            None => self.loan.slice().device_ptr(stream),
        }
    }
}

impl<T> DevicePtrMut<T> for Buffer<T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        match self.loan.use_on(stream) {
            Some(address) => (address, SyncOnDrop::Record(None)),
            None => self.loan.slice_mut().device_ptr_mut(stream),
        }
    }
}

// SAFETY: the kernel gets the pointer of a slice over the same memory.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b Buffer<T>> for LaunchArgs<'a> {
    fn arg(&mut self, buffer: &'b Buffer<T>) -> &mut Self {
        self.arg(buffer.loan.slice())
    }
}

// SAFETY: the kernel gets the pointer of a slice over the same memory.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b mut Buffer<T>> for LaunchArgs<'a> {
    fn arg(&mut self, buffer: &'b mut Buffer<T>) -> &mut Self {
        self.arg(buffer.loan.slice_mut())
    }
}

impl Gpu {
    /// A buffer of `len` items with whatever values the memory last held, at no cost on the device.
    ///
    /// Any bits are a valid `T`, so this is safe, but they may be the remains of another buffer of the pool.
    pub fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let loan = Loan::new(self.memory.home()?, len.saturating_mul(size_of::<T>()))?;
        self.dump_memory("buffer", len * size_of::<T>());
        Ok(Buffer { loan, len, item: PhantomData })
    }

    /// A buffer of `len` zeros. In a graph, every launch clears it again.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.uninit(len)?;
        let mut call = self.call()?;
        // SAFETY: the buffer is this long.
        unsafe { result::memset_d8_async(call.write(&mut buffer)?, 0, len * size_of::<T>(), self.stream.cu_stream())? };
        drop(call);
        Ok(buffer)
    }

    /// Copies `items` to a new buffer. From pinned memory, it waits for the copy.
    ///
    /// This cannot be captured: the graph would outlive the borrow.
    pub fn upload<T: Pod>(&self, items: &[T]) -> Result<Buffer<T>> {
        let mut buffer;
        let mut call = self.call()?;
        call.check_not_capturing("an upload")?;
        buffer = self.uninit(items.len())?;
        // SAFETY: the buffer is as long as `items`, which the copy has read by the time that this returns.
        unsafe { result::memcpy_htod_async(call.write(&mut buffer)?, items, self.stream.cu_stream())? };
        if !items.is_empty() && is_pinned(items)? {
            self.synchronize()?;
        }
        drop(call);
        Ok(buffer)
    }

    /// Waits for the queued work, and copies a buffer to the host. This cannot be captured.
    pub fn download<T: Pod>(&self, buffer: &impl Readable<T>) -> Result<Vec<T>> {
        let mut call = self.call()?;
        call.check_not_capturing("a download")?;
        let mut items = vec![T::zeroed(); buffer.items()];
        // SAFETY: `items` is as long as the buffer, and outlives the copy.
        unsafe { result::memcpy_dtoh_async(&mut items, call.read(buffer)?, self.stream.cu_stream())? };
        self.synchronize()?;
        Ok(items)
    }
}
