//! Making buffers, and copying them to and from the host.

use bytemuck::Pod;
use cudarc::driver::result;

use crate::memory::driver::is_pinned;
use crate::{Buffer, Gpu, Readable, Result};

impl Gpu {
    /// A buffer of `len` items with whatever values the memory last held, at no cost on the device.
    ///
    /// Any bits are a valid `T`, so this is safe, but they may be the remains of another buffer of the pool.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`](crate::Error::OutOfMemory) if the pool has no room, or
    /// [`Error::Driver`](crate::Error::Driver).
    pub fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::allocate(&self.memory, len)?;
        self.dump_memory("buffer", len * size_of::<T>());
        Ok(buffer)
    }

    /// A buffer of `len` zeros. In a graph, every launch clears it again.
    ///
    /// # Errors
    ///
    /// Those of [`uninit`](Self::uninit), or [`Error::EventTracking`](crate::Error::EventTracking) in a capture
    /// while cudarc tracks events.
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
    /// # Errors
    ///
    /// Those of [`uninit`](Self::uninit), or [`Error::Capturing`](crate::Error::Capturing) in a capture, since the
    /// graph would outlive the borrow.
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

    /// Waits for the queued work, and copies a buffer to the host.
    ///
    /// # Errors
    ///
    /// [`Error::WrongContext`](crate::Error::WrongContext) for a buffer of another context,
    /// [`Error::Capturing`](crate::Error::Capturing) in a capture, or [`Error::Driver`](crate::Error::Driver),
    /// also for a fault in the queued work.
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
