//! The transport over NCCL.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use cudarc::nccl::sys::{self, ncclDataType_t, ncclRedOp_t, ncclResult_t};

use super::{Exchange, Gather, Message};
use crate::error::RanksError;
use crate::runtime::abi::Address;
use crate::{Gpu, Result};

/// How long ending a communicator may hold up its thread. NCCL itself waits for every graph that uses it to be dropped.
const PARTING: Duration = Duration::from_secs(5);

/// The name of a group that is about to form. One rank makes it, and passes its bytes to the others by any means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NcclId(pub [u8; 128]);

impl NcclId {
    /// A new name. This process listens for the ranks until they have all come.
    ///
    /// # Errors
    ///
    /// [`RanksError::NoNccl`] or [`RanksError::Nccl`].
    pub fn new() -> Result<Self> {
        probe()?;
        let mut id = sys::ncclUniqueId { internal: [0; 128] };
        // SAFETY: the library is present.
        check(unsafe { sys::ncclGetUniqueId(&mut id) }).map(|()| Self(bytemuck::cast(id.internal)))
    }
}

/// Without the library, cudarc's functions panic.
fn probe() -> Result<()> {
    // SAFETY: loading NCCL runs only its own initialisers.
    let library = unsafe { libloading::Library::new(libloading::library_filename("nccl")) };
    // cudarc opens it again, and unloading it in between would gain nothing.
    library.map(std::mem::forget).map_err(|error| RanksError::NoNccl { reason: error.to_string() }.into())
}

fn check(status: ncclResult_t) -> Result<()> {
    if matches!(status, ncclResult_t::ncclSuccess | ncclResult_t::ncclInProgress) {
        return Ok(());
    }
    // SAFETY: both give strings of NCCL's own, and the second ignores its argument.
    let [kind, detail] = unsafe {
        [sys::ncclGetErrorString(status), sys::ncclGetLastError(null_mut())]
            .map(|text| CStr::from_ptr(text).to_string_lossy())
    };
    Err(RanksError::Nccl { reason: format!("{kind} {detail}").trim_end().into() }.into())
}

/// `ncclConfig_t` as of NCCL 2.14, which later versions still take. cudarc's grows with its features.
#[repr(C)]
struct Config {
    size: usize,
    magic: u32,
    version: u32,
    blocking: i32,
}

pub(in crate::algorithms::ranks) struct Nccl {
    communicator: sys::ncclComm_t,
    is_owned: bool,
    timeout: Duration,
}

// SAFETY: a communicator may be used from any thread, one at a time.
unsafe impl Send for Nccl {}

impl Nccl {
    /// The communicator does not block, so that no call can wait for a dead rank longer than the timeout.
    pub fn connect(gpu: &Gpu, id: NcclId, rank: usize, size: usize, timeout: Duration) -> Result<Self> {
        probe()?;
        gpu.stream().context().bind_to_thread()?;
        let mut config = Config { size: size_of::<Config>(), magic: 0xcafe_beef, version: 21_400, blocking: 0 };
        let (id, mut communicator) = (sys::ncclUniqueId { internal: bytemuck::cast(id.0) }, null_mut());
        // SAFETY: the configuration says how long it is.
        check(unsafe {
            sys::ncclCommInitRankConfig(&mut communicator, size as _, id, rank as _, (&raw mut config).cast())
        })?;
        let mut this = Self { communicator, is_owned: true, timeout };
        this.settle().inspect_err(|_| this.end(sys::ncclCommAbort))?;
        Ok(this)
    }

    /// The end, its rank and the number of ranks.
    ///
    /// # Safety
    ///
    /// The communicator must be live for as long as the end is.
    pub unsafe fn borrow(communicator: *mut c_void, timeout: Duration) -> Result<(Self, usize, usize)> {
        probe()?;
        let (communicator, mut rank, mut size) = (communicator.cast(), 0, 0);
        // SAFETY: as the caller promised.
        unsafe {
            check(sys::ncclCommUserRank(communicator, &mut rank))
                .and(check(sys::ncclCommCount(communicator, &mut size)))?
        };
        Ok((Self { communicator, is_owned: false, timeout }, rank as usize, size as usize))
    }

    fn status(&self) -> Result<ncclResult_t> {
        let mut status = ncclResult_t::ncclSuccess;
        // SAFETY: the communicator is live.
        check(unsafe { sys::ncclCommGetAsyncError(self.communicator, &mut status) })?;
        check(status).map(|()| status)
    }

    /// Waits until NCCL has done the host's part of the last call. Its kernel is then on the stream.
    fn settle(&self) -> Result<()> {
        let start = Instant::now();
        while self.status()? == ncclResult_t::ncclInProgress {
            if start.elapsed() > self.timeout {
                return Err(RanksError::Timeout { timeout: self.timeout }.into());
            }
            thread::yield_now();
        }
        Ok(())
    }

    /// Queues the operations of `add` as one launch.
    fn launch(&self, gpu: &Gpu, add: impl FnOnce(sys::cudaStream_t) -> Result<()>) -> Result<()> {
        // SAFETY: a group is only a state of this thread, and it is ended whatever happens.
        let ended = unsafe {
            check(sys::ncclGroupStart())?;
            add(gpu.stream().cu_stream().cast()).and(check(sys::ncclGroupEnd()))
        };
        ended.and_then(|()| self.settle())
    }

    fn end(&mut self, how: unsafe fn(sys::ncclComm_t) -> ncclResult_t) {
        let (communicator, (done, is_done)) = (self.communicator.expose_provenance(), mpsc::channel());
        self.is_owned = false;
        // SAFETY: nothing uses the communicator after this.
        thread::spawn(move || done.send(unsafe { how(std::ptr::with_exposed_provenance_mut(communicator)) }));
        let _ = is_done.recv_timeout(PARTING);
    }
}

const BYTES: ncclDataType_t = ncclDataType_t::ncclUint8;

impl Exchange for Nccl {
    unsafe fn all_gather(&mut self, gpu: &Gpu, gathers: &[Gather]) -> Result<()> {
        self.launch(gpu, |stream| {
            gathers.iter().filter(|gather| gather.bytes > 0).try_for_each(|&Gather { from, to, bytes }| {
                // SAFETY: as the caller promised.
                check(unsafe { sys::ncclAllGather(from as _, to as _, bytes, BYTES, self.communicator, stream) })
            })
        })
    }

    unsafe fn all_sum(&mut self, gpu: &Gpu, numbers: Address, count: usize) -> Result<()> {
        let (kind, sum) = (ncclDataType_t::ncclUint64, ncclRedOp_t::ncclSum);
        self.launch(gpu, |stream| {
            // SAFETY: as the caller promised.
            check(unsafe {
                sys::ncclAllReduce(numbers as _, numbers as _, count, kind, sum, self.communicator, stream)
            })
        })
    }

    unsafe fn all_to_all(&mut self, gpu: &Gpu, sent: &[Message], received: &[Message]) -> Result<()> {
        self.launch(gpu, |stream| {
            for &Message { peer, address, bytes } in sent {
                // SAFETY: as the caller promised.
                check(unsafe { sys::ncclSend(address as _, bytes, BYTES, peer as _, self.communicator, stream) })?;
            }
            for &Message { peer, address, bytes } in received {
                // SAFETY: as the caller promised.
                check(unsafe { sys::ncclRecv(address as _, bytes, BYTES, peer as _, self.communicator, stream) })?;
            }
            Ok(())
        })
    }

    fn poll(&mut self) -> Result<()> {
        self.status().map(drop)
    }

    fn abort(mut self: Box<Self>) {
        self.end(sys::ncclCommAbort);
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        // Finalizing hands on what is still in NCCL's buffers, which other ranks may be waiting for.
        if self.is_owned {
            // SAFETY: the communicator is live.
            let finalized = check(unsafe { sys::ncclCommFinalize(self.communicator) });
            self.timeout = PARTING;
            self.end(if finalized.and_then(|()| self.settle()).is_ok() {
                sys::ncclCommDestroy
            } else {
                sys::ncclCommAbort
            });
        }
    }
}
