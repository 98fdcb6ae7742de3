//! Making buffers, and copying them to and from the host or another card.

use bytemuck::Pod;
use cudarc::driver::result;

use crate::memory::driver::is_pinned;
use crate::types::buffer::Read;
use crate::types::shape::Segmentation;
use crate::{Buffer, Error, Gpu, Input, Readable, Result};

impl Gpu {
    /// A buffer of `len` items with whatever values the memory last held, at no cost on the device.
    ///
    /// Any bits are a valid `T`, so this is safe, but they may be the remains of another buffer of the pool.
    ///
    /// # Errors
    ///
    /// [`Error::OutOfMemory`] if the pool has no room, or
    /// [`Error::Driver`].
    pub fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::allocate(&self.memory, len)?;
        self.dump_memory("buffer", len * size_of::<T>());
        Ok(buffer)
    }

    /// A buffer of `len` zeros. In a graph, every launch clears it again.
    ///
    /// # Errors
    ///
    /// Those of [`uninit`](Self::uninit), or [`Error::EventTracking`] in a capture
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
    /// Those of [`uninit`](Self::uninit), or [`Error::Capturing`] in a capture, since the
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

    /// Copies a buffer of this `Gpu` to a new one of `target`, which may be on another card or in another context.
    ///
    /// The copy follows the work that both have queued, and precedes what they queue later, so `items` can be changed
    /// or dropped at once. The host does not wait. cudarc's `memcpy_dtod` between contexts is no substitute: it hides
    /// the copy from the source's pool, which may give the memory to another buffer before it is read.
    ///
    /// ```
    /// # warpkit_sim::install_if_no_gpu();
    /// use warpkit::Gpu;
    ///
    /// let (prefill, decode) = (Gpu::new(0)?, Gpu::new(0)?);
    /// let copy = prefill.copy_to(&prefill.upload(&[7u32, 8])?, &decode)?;
    /// assert_eq!(decode.download(&copy)?, [7, 8]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of `target`'s [`uninit`](Self::uninit), [`Error::WrongContext`] if `items` is
    /// not of this `Gpu`'s context, or [`Error::Capturing`] if either stream is being captured.
    pub fn copy_to<T: Pod>(&self, items: &impl Readable<T>, target: &Gpu) -> Result<Buffer<T>> {
        const WHAT: &str = "a copy to another `Gpu`";
        // Each step holds only one stream, so that two copies in opposite directions cannot deadlock.
        let (mut copy, to, is_free);
        {
            let mut call = target.call()?;
            call.check_not_capturing(WHAT)?;
            copy = target.uninit(items.items())?;
            (to, is_free) = (call.write(&mut copy)?, target.stream.record_event(None)?);
        }
        let is_copied = {
            let mut call = self.call()?;
            call.check_not_capturing(WHAT)?;
            let (from, bytes) = (call.read(items)?, items.items() * size_of::<T>());
            let [to_context, from_context] = [target, self].map(|gpu| gpu.stream.context().cu_ctx());
            self.stream.wait(&is_free)?;
            // SAFETY: both buffers are this long, and each one's stream is ordered with the copy.
            unsafe { result::memcpy_peer_async(to_context, to, from_context, from, bytes, self.stream.cu_stream())? };
            self.stream.record_event(None)?
        };
        let awaited = target.call().and_then(|call| {
            call.check_not_capturing(WHAT)?;
            Ok(target.stream.wait(&is_copied)?)
        });
        // A buffer that is not returned goes back to its pool, and must not be written after that.
        awaited.inspect_err(|_| _ = is_copied.synchronize()).map(|()| copy)
    }

    /// Waits for the queued work, and copies a buffer to the host.
    ///
    /// # Errors
    ///
    /// [`Error::WrongContext`] for a buffer of another context,
    /// [`Error::OutOfHostMemory`] if the host refuses that much memory,
    /// [`Error::Capturing`] in a capture, or [`Error::Driver`],
    /// also for a fault in the queued work.
    pub fn download<T: Pod>(&self, buffer: &impl Readable<T>) -> Result<Vec<T>> {
        // SAFETY: the buffer holds that many.
        unsafe { self.download_first(buffer, buffer.items()) }
    }

    /// [`download`](Self::download) of a buffer of one item, such as a count or a sum. For an item of a longer buffer,
    /// pass a [`slice`](Buffer::slice).
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Op};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[3, 4, 5])?;
    /// assert_eq!(gpu.download_one(&gpu.reduce(&items, Op::Sum)?)?, 12);
    /// assert_eq!(gpu.download_one(&items.slice(1..=1)?)?, 4);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::WrongLength`] for any other length, or those of [`download`](Self::download).
    pub fn download_one<T: Pod>(&self, buffer: &impl Readable<T>) -> Result<T> {
        Error::check_length("the buffer", buffer.items(), 1)?;
        Ok(self.download(buffer)?[0])
    }

    /// [`download`](Self::download) of as many items as a count on the device says: a buffer's [`first`](crate::first)
    /// items, or a [`Selected`](crate::Selected). It fetches the count, and then only those items.
    ///
    #[doc = gpu_example!()]
    /// let gpu = warpkit::Gpu::new(0)?;
    /// let distinct = gpu.unique(&gpu.upload(&[7, 7, 2, 2])?)?;
    /// assert_eq!(gpu.download_counted(&distinct)?, [7, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments.
    /// - [`Error::WrongLength`] unless the count is a buffer of one item.
    /// - Those of [`download`](Self::download).
    pub fn download_counted<T: Pod>(&self, column: impl Input<T>) -> Result<Vec<T>> {
        let (items, segmentation) = column.parts();
        segmentation.check_column()?;
        segmentation.count(items.items())?;
        // SAFETY: a count is one number of its width, and is clamped to the buffer.
        unsafe {
            let count = match segmentation {
                Segmentation::First(count) if count.wide => self.download_first::<u64>(count.buffer, 1)?[0],
                Segmentation::First(count) => self.download_first::<u32>(count.buffer, 1)?[0].into(),
                _ => u64::MAX,
            };
            self.download_first(items, count.min(items.items() as u64) as usize)
        }
    }

    /// # Safety
    ///
    /// The buffer must hold at least `len` items of `T`.
    unsafe fn download_first<T: Pod>(&self, buffer: &dyn Read, len: usize) -> Result<Vec<T>> {
        let mut call = self.call()?;
        call.check_not_capturing("a download")?;
        let mut items = bytemuck::try_zeroed_vec(len).map_err(|()| Error::no_host_memory_for::<T>(len))?;
        // SAFETY: the buffer is at least as long as `items`, which outlives the copy.
        unsafe { result::memcpy_dtoh_async(&mut items, call.read(buffer)?, self.stream.cu_stream())? };
        self.synchronize()?;
        Ok(items)
    }
}
