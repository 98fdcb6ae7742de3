//! The driver calls that cudarc has no safe form of.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};

use cudarc::driver::sys::{self, CUresult, CUstreamCaptureMode, CUstreamCaptureStatus};
use cudarc::driver::{CudaContext, CudaStream, DriverError, result};

use crate::{Error, Result, runtime};

/// The allocation type of ordinary device memory, which the driver calls pinned.
pub const PINNED: u32 = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED as u32;

/// `CUmemLocation`, whose fields cudarc names differently for each CUDA version.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Location(sys::CUmemLocationType, sys::CUdevice);

impl Location {
    pub fn of(context: &CudaContext) -> Self {
        Self(sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, context.cu_device())
    }
}

/// `CUmemAccessDesc`, likewise.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Access(Location, sys::CUmemAccess_flags);

const _: () = assert!(size_of::<Access>() == size_of::<sys::CUmemAccessDesc>());

impl Access {
    /// Reading and writing, by the context's card.
    pub fn by(context: &CudaContext) -> Self {
        Self(Location::of(context), sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
    }
}

/// Lets the kernels of `peer` use the plain allocations of `owner`.
pub fn enable_peer_access(peer: &CudaContext, owner: &CudaContext) -> Result<()> {
    let _relaxed = RelaxedCapture::enter(peer)?;
    // SAFETY: both contexts are live.
    match unsafe { sys::cuCtxEnablePeerAccess(owner.cu_ctx(), 0) } {
        CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(()),
        status => Ok(status.result()?),
    }
}

/// Whether the handle means a different stream on each thread.
pub fn is_per_thread(stream: &CudaStream) -> bool {
    const CU_STREAM_PER_THREAD: usize = 2;
    stream.cu_stream().addr() == CU_STREAM_PER_THREAD
}

/// Tells a context's live streams apart. `cuStreamGetId` would too, but asking it breaks a capture on that stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamId {
    /// A handle, which a later stream may get once this one is destroyed.
    Handle(usize),
    PerThread(ThreadId),
}

pub fn stream_id(stream: &CudaStream) -> StreamId {
    // The legacy stream is both 0 and 1.
    let handle = stream.cu_stream().addr().max(1);
    if is_per_thread(stream) { StreamId::PerThread(thread::current().id()) } else { StreamId::Handle(handle) }
}

fn capture_status(stream: &CudaStream) -> Result<CUstreamCaptureStatus, DriverError> {
    // SAFETY: the stream is live.
    ask(stream, || unsafe { result::stream::is_capturing(stream.cu_stream()) })
}

/// Runs a query about `stream`. It binds the context only if it must, as that is a third of a warm allocation's time.
fn ask<T>(stream: &CudaStream, mut question: impl FnMut() -> Result<T, DriverError>) -> Result<T, DriverError> {
    // The default streams' handles mean "of the current context".
    let names_its_context = stream.cu_stream().addr() > 2;
    if names_its_context && let Ok(answer) = question() {
        return Ok(answer);
    }
    stream.context().bind_to_thread()?;
    question()
}

/// Whether work on the stream is being recorded, even into a capture that has already failed.
pub fn is_capturing(stream: &CudaStream) -> bool {
    // The legacy stream cannot be captured.
    !stream.cu_stream().is_null()
        && capture_status(stream).is_ok_and(|status| status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Whether work can be queued on the stream without joining a capture or, as the legacy stream's work can, breaking one.
pub fn is_outside_capture(stream: &CudaStream) -> bool {
    capture_status(stream) == Ok(CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
}

/// The id and the graph of the capture in progress.
pub fn capture_info(stream: &CudaStream) -> Result<(u64, sys::CUgraph)> {
    type Query = unsafe extern "C" fn(sys::CUstream, *mut u32, *mut u64, *mut sys::CUgraph, usize, usize) -> CUresult;
    // Which version of this function cudarc declares depends on the application's features.
    static QUERY: OnceLock<Option<Query>> = OnceLock::new();
    let driver = runtime::driver::probe()?;
    // SAFETY: that is the function's signature, but for the last two pointers, which stay null.
    let query = QUERY.get_or_init(|| unsafe { driver.get::<Query>("cuStreamGetCaptureInfo_v2") }.ok().map(|f| *f));
    let query = query.ok_or(DriverError(CUresult::CUDA_ERROR_NOT_SUPPORTED))?;
    let (mut status, mut id, mut graph) = (0, 0, null_mut());
    // SAFETY: the stream is live.
    ask(stream, || unsafe { query(stream.cu_stream(), &mut status, &mut id, &mut graph, 0, 0) }.result())?;
    if status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE as u32 {
        return Err(Error::Driver(DriverError(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)));
    }
    Ok((id, graph))
}

/// Has the driver call `done` once `graph` and its instances are destroyed and their launches have finished. That
/// happens on a thread of the driver's, where CUDA must not be called.
///
/// # Safety
///
/// `graph` must be live.
pub unsafe fn when_destroyed<F: FnOnce() + Send + 'static>(graph: sys::CUgraph, done: F) -> Result<()> {
    unsafe extern "C" fn call<F: FnOnce()>(done: *mut c_void) {
        // SAFETY: this is the box below, and the driver calls once.
        unsafe { Box::from_raw(done.cast::<F>())() }
    }
    let no_sync = sys::CUuserObject_flags::CU_USER_OBJECT_NO_DESTRUCTOR_SYNC as u32;
    let (mut object, done) = (null_mut(), Box::into_raw(Box::new(done)));
    // SAFETY: the object owns the box. The graph takes a reference of its own, and then ours is released.
    unsafe {
        let created = sys::cuUserObjectCreate(&mut object, done.cast(), Some(call::<F>), 1, no_sync).result();
        created.inspect_err(|_| call::<F>(done.cast()))?;
        let retained = sys::cuGraphRetainUserObject(graph, object, 1, 0).result();
        Ok(retained.and(sys::cuUserObjectRelease(object, 1).result())?)
    }
}

/// Whether the card reads this host memory directly, and so possibly after the call that copies it has returned.
pub fn is_pinned<T>(items: &[T]) -> Result<bool> {
    let (mut attribute, mut kind) = (sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 0u32);
    let mut answer = (&raw mut kind).cast();
    // SAFETY: this attribute is a u32, and is zero for an address that the driver does not know.
    unsafe { sys::cuPointerGetAttributes(1, &mut attribute, &mut answer, items.as_ptr().addr() as u64) }.result()?;
    Ok(kind != 0)
}

/// Turns the driver's out-of-memory error into `None`.
pub fn unless_out_of_memory<T>(result: Result<T, DriverError>) -> Result<Option<T>> {
    match result {
        Err(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// Puts this thread in the relaxed stream-capture mode until it is dropped. The thread may then allocate and wait
/// without breaking a capture, its own or another thread's.
pub struct RelaxedCapture {
    before: CUstreamCaptureMode,
    this_thread: PhantomData<*const ()>,
}

impl RelaxedCapture {
    /// Also makes the context current.
    pub fn enter(context: &CudaContext) -> Result<Self> {
        context.bind_to_thread()?;
        Ok(Self::exchange())
    }

    /// Leaves a failure for the context's next call to report, as cudarc's own destructors do.
    pub fn in_drop(context: &CudaContext) -> Self {
        context.record_err(context.bind_to_thread());
        Self::exchange()
    }

    fn exchange() -> Self {
        let mut before = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it only swaps a thread-local value, and fails only for a mode that does not exist.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut before) };
        Self { before, this_thread: PhantomData }
    }
}

impl Drop for RelaxedCapture {
    fn drop(&mut self) {
        // SAFETY: as in `exchange`.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut self.before) };
    }
}

/// Leaves a destructor's failure for the context's next call to report.
pub fn defer_error(context: &CudaContext, result: Result<()>) {
    if let Err(Error::Driver(error)) = result {
        context.record_err(Err::<(), _>(error));
    }
}

/// A stream for the pool's own work. One made by cudarc would switch the caller's context to tracking events.
#[derive(Debug)]
pub struct SideStream(pub Arc<CudaStream>);

impl SideStream {
    pub fn new(context: &Arc<CudaContext>) -> Result<Self> {
        context.bind_to_thread()?;
        let handle = result::stream::create(result::stream::StreamKind::NonBlocking)?;
        // SAFETY: the handle lives until `drop`, and the wrapper is only ever borrowed.
        Ok(Self(unsafe { context.wrap_borrowed_stream(handle) }))
    }
}

impl Drop for SideStream {
    fn drop(&mut self) {
        let _relaxed = RelaxedCapture::in_drop(self.0.context());
        // SAFETY: the stream is ours, and the driver lets its work finish.
        self.0.context().record_err(unsafe { result::stream::destroy(self.0.cu_stream()) });
    }
}
