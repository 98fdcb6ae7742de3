//! An array on the device.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaContext, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, LaunchArgs, PushKernelArg,
    SyncOnDrop,
};

use super::pool::{Allocation, GpuMemory};
use crate::types::buffer::{Of, Read, Readable, Writable, Write, readable, writable};
use crate::{Error, Result};

/// An array on the device, which goes back to its [`Pool`](crate::memory::Pool) on drop, in stream order.
///
/// cudarc's copies and launches take it as they take a `CudaSlice`, and it follows the same rules on other streams
/// than its own: with event tracking they are ordered for you, and without it that is up to you. The exception is
/// cudarc's copy to another context, which the pool cannot see. Use [`Gpu::copy_to`](crate::Gpu::copy_to) for that.
///
/// ```
/// # warpkit_sim::install_if_no_gpu();
/// let gpu = warpkit::Gpu::new(0)?;
/// let mut buffer = gpu.zeros::<u32>(4)?;
/// gpu.stream().memcpy_htod(&[7, 8], &mut buffer.slice_mut(1..3)?)?;
/// assert_eq!(gpu.download(&buffer)?, [0, 7, 8, 0]);
/// # Ok::<(), warpkit::Error>(())
/// ```
pub struct Buffer<T> {
    allocation: Allocation,
    len: usize,
    item: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// `len` uninitialised items from the pool.
    pub(crate) fn allocate(memory: &GpuMemory, len: usize) -> Result<Self> {
        Ok(Self { allocation: Allocation::new(memory, len.saturating_mul(size_of::<T>()))?, len, item: PhantomData })
    }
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
        unsafe { self.allocation.slice().transmute(self.len) }.expect("the allocation holds every item")
    }

    /// A view for cudarc to write, or to slice.
    pub fn as_view_mut(&mut self) -> CudaViewMut<'_, T> {
        // SAFETY: as in `as_view`.
        unsafe { self.allocation.slice_mut().transmute_mut(self.len) }.expect("the allocation holds every item")
    }

    /// A view of some of the items, which any algorithm can read.
    ///
    #[doc = gpu_example!()]
    /// let gpu = warpkit::Gpu::new(0)?;
    /// let mut buffer = gpu.upload(&[1, 2, 3, 4])?;
    /// gpu.fill(&mut buffer.slice_mut(2..)?, 0)?;
    /// assert_eq!(gpu.download(&buffer.slice(1..3)?)?, [2, 0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::TooLarge`] for a range that ends past the buffer.
    /// - [`Error::InvalidArgument`] for a range that ends before it starts.
    pub fn slice(&self, items: impl RangeBounds<usize>) -> Result<CudaView<'_, T>> {
        Ok(self.as_view().slice(self.checked_range(items)?))
    }

    /// A [`slice`](Self::slice) that can be written too.
    pub fn slice_mut(&mut self, items: impl RangeBounds<usize>) -> Result<CudaViewMut<'_, T>> {
        let items = self.checked_range(items)?;
        let mut whole = self.as_view_mut();
        let part = whole.slice_mut(items);
        // cudarc ties the part to `whole`, but it can last as long as the buffer is borrowed.
        // SAFETY: a view refers only to the slice that it came from, and `whole` ends here, leaving the only one.
        Ok(unsafe { std::mem::transmute::<CudaViewMut<'_, T>, CudaViewMut<'_, T>>(part) })
    }

    fn checked_range(&self, items: impl RangeBounds<usize>) -> Result<Range<usize>> {
        let start = match items.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match items.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        Error::check_limit("a slice's end", end as u64, self.len as u64)?;
        Error::check(start <= end, "a slice's start", "no more than its end")?;
        Ok(start..end)
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} items)", std::any::type_name::<T>(), self.len)
    }
}

readable!(Buffer<T>);
writable!(Buffer<T>);

impl<T> DeviceSlice<T> for Buffer<T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        self.allocation.stream()
    }
}

impl<T> DevicePtr<T> for Buffer<T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        match self.allocation.use_on(stream) {
            Some(address) => (address, SyncOnDrop::Record(None)),
            None => self.allocation.slice().device_ptr(stream),
        }
    }
}

impl<T> DevicePtrMut<T> for Buffer<T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        match self.allocation.use_on(stream) {
            Some(address) => (address, SyncOnDrop::Record(None)),
            None => self.allocation.slice_mut().device_ptr_mut(stream),
        }
    }
}

// SAFETY: the kernel gets the pointer of a slice over the same memory.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b Buffer<T>> for LaunchArgs<'a> {
    fn arg(&mut self, buffer: &'b Buffer<T>) -> &mut Self {
        self.arg(buffer.allocation.slice())
    }
}

// SAFETY: the kernel gets the pointer of a slice over the same memory.
unsafe impl<'a, 'b: 'a, T> PushKernelArg<&'b mut Buffer<T>> for LaunchArgs<'a> {
    fn arg(&mut self, buffer: &'b mut Buffer<T>) -> &mut Self {
        self.arg(buffer.allocation.slice_mut())
    }
}
