//! What counts as a buffer: device memory whose pointer warpkit can trust.

use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop,
};

/// Device memory that an algorithm can read: a [`Buffer`](crate::Buffer), cudarc's slices and views, or a
/// [`RawSlice`].
///
/// It is sealed because cudarc's `DevicePtr` can be implemented in safe code, and so proves nothing about a pointer.
/// Nor can a buffer be passed off as one of another type:
///
/// ```compile_fail,E0277
/// struct Wide([u64; 2]);
/// impl warpkit::Readable<Wide> for warpkit::Buffer<u8> {}
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{T}` on the device",
    label = "not a device buffer of `{T}`",
    note = "pass a reference to a `Buffer`, to cudarc's `CudaSlice`, `CudaView` or `CudaViewMut`, or to a `RawSlice`",
    note = "`gpu.upload(&items)?` copies a slice of the host to the device"
)]
pub trait Readable<T>: Read + Of<T> {}

/// Device memory that an algorithm can write. It is sealed too.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable buffer of `{T}` on the device",
    label = "not a writable device buffer of `{T}`",
    note = "pass `&mut` a `Buffer`, cudarc's `CudaSlice` or `CudaViewMut`, or a `RawSlice`",
    note = "`gpu.zeros(len)?` makes one"
)]
pub trait Writable<T>: Readable<T> + Write {}

pub(crate) use sealed::{Of, Read, Write};
mod sealed {
    use super::*;

    /// Seals the type of the items. Without it, a user could implement `Readable<TheirType>` for a buffer of ours.
    pub trait Of<T> {}

    pub trait Read {
        fn items(&self) -> usize;
        fn owner(&self) -> &CudaContext;
        /// The guard must outlive the work that uses the address.
        fn address<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>);
    }

    pub trait Write: Read {
        fn address_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>);
    }
}

/// Implements [`Readable`] for types whose `DevicePtr` can be trusted.
macro_rules! readable {
    ($($buffer:ty),*) => {$(
        impl<T> Readable<T> for $buffer {}
        impl<T> Of<T> for $buffer {}
        impl<T> Read for $buffer {
            fn items(&self) -> usize {
                DeviceSlice::len(self)
            }
            fn owner(&self) -> &CudaContext {
                DeviceSlice::stream(self).context()
            }
            fn address<'a>(&'a self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.device_ptr(stream)
            }
        }
    )*};
}

/// Implements [`Writable`] for types whose `DevicePtrMut` can be trusted.
macro_rules! writable {
    ($($buffer:ty),*) => {$(
        impl<T> Writable<T> for $buffer {}
        impl<T> Write for $buffer {
            fn address_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
                self.device_ptr_mut(stream)
            }
        }
    )*};
}

pub(crate) use {readable, writable};

readable!(CudaSlice<T>, CudaView<'_, T>, CudaViewMut<'_, T>);
writable!(CudaSlice<T>, CudaViewMut<'_, T>);

/// Device memory that something other than cudarc owns.
#[derive(Debug)]
pub struct RawSlice<T> {
    context: Arc<CudaContext>,
    address: CUdeviceptr,
    len: usize,
    item: PhantomData<T>,
}

impl<T> RawSlice<T> {
    /// Wraps `len` items at `address`.
    ///
    /// # Safety
    ///
    /// The memory must be aligned for `T`, belong to `context`, and stay allocated until all work that was given
    /// this slice has finished. While such work writes it, nothing else may use it, nor write it while such work reads
    /// it: no events order the streams that use a raw slice.
    pub unsafe fn new(context: &Arc<CudaContext>, address: CUdeviceptr, len: usize) -> Self {
        Self { context: context.clone(), address, len, item: PhantomData }
    }

    pub(crate) fn start(&self) -> CUdeviceptr {
        self.address
    }

    /// Another view of `len` of the items, from number `first` on.
    pub(crate) fn part(&self, first: usize, len: usize) -> Self {
        assert!(first + len <= self.len, "a part lies within its slice");
        Self {
            context: self.context.clone(),
            address: self.address + (first * size_of::<T>()) as u64,
            len,
            item: PhantomData,
        }
    }
}

impl<T> Readable<T> for RawSlice<T> {}
impl<T> Writable<T> for RawSlice<T> {}
impl<T> Of<T> for RawSlice<T> {}

impl<T> Read for RawSlice<T> {
    fn items(&self) -> usize {
        self.len
    }

    fn owner(&self) -> &CudaContext {
        &self.context
    }

    fn address<'a>(&'a self, _: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        (self.address, SyncOnDrop::Record(None))
    }
}

impl<T> Write for RawSlice<T> {
    fn address_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (CUdeviceptr, SyncOnDrop<'a>) {
        self.address(stream)
    }
}
