//! One rank's membership of a group: its transport, the agreement on plans, and waits that end.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use cudarc::driver::sys::CUresult;
use cudarc::driver::{DriverError, result};

use super::exchange::in_process::InProcess;
#[cfg(feature = "nccl")]
use super::exchange::nccl::{Nccl, NcclId};
use super::exchange::{Exchange, Gather, Message};
use crate::error::RanksError;
use crate::memory::driver::stream_id;
use crate::runtime::abi::Address;
use crate::{Buffer, Error, Gpu, Result};

/// Each rank's kernels loop over the ranks, and a sort has a block for each.
const MAX_RANKS: usize = 1024;
/// The most numbers that describe a plan.
const PLAN_TERMS: usize = 16;

/// One rank of a group, which makes [plans](crate::ranks). Clones are the same rank.
#[derive(Clone)]
pub struct Group(Arc<Member>);

struct Member {
    gpu: Gpu,
    rank: usize,
    size: usize,
    timeout: Duration,
    link: Mutex<Link>,
}

struct Link {
    /// `None` once the group is aborted.
    exchange: Option<Box<dyn Exchange>>,
    traffic: Traffic,
}

/// What a rank has queued so far. A graph counts when it is recorded, and not when it is launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// All-gathers, all-reduces and all-to-alls. Each costs at least one latency of the link.
    pub collectives: u64,
    /// The bytes that leave this rank, if all-gathers and all-reduces go round a ring.
    pub bytes_sent: u64,
}

impl Group {
    /// A rank for each `Gpu`, to be run on threads of their own. It needs no NCCL.
    ///
    /// The threads meet on the host at each collective, so a graph cannot capture the runs of more than one rank.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if two of the `Gpu`s share a stream.
    /// - [`Error::TooLarge`] for more than 1,024 ranks.
    pub fn in_process(gpus: &[Gpu], timeout: Duration) -> Result<Vec<Self>> {
        Error::check_limit("the number of ranks", gpus.len() as u64, MAX_RANKS as u64)?;
        let streams = Vec::from_iter(gpus.iter().map(|gpu| (gpu.stream().context(), stream_id(gpu.stream()))));
        let are_distinct = streams.iter().enumerate().all(|(at, stream)| !streams[..at].contains(stream));
        Error::check(are_distinct, "the ranks' streams", "different ones")?;
        let ends = InProcess::connect(gpus.len(), timeout).zip(gpus).enumerate();
        Ok(ends.map(|(rank, (end, gpu))| Self::new(gpu, Box::new(end), rank, gpus.len(), timeout)).collect())
    }

    /// Joins the group that `id` names, as number `rank` of `size`, and waits for the others.
    ///
    /// It first calls [`Gpu::load_kernels`], because a kernel that loaded later would wait for the card with no timeout.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] unless the rank is less than the size, or [`Error::TooLarge`] for a size over 1,024.
    /// - [`RanksError::NoNccl`], [`RanksError::Nccl`] or [`RanksError::Timeout`].
    #[cfg(feature = "nccl")]
    pub fn nccl(gpu: &Gpu, id: NcclId, rank: usize, size: usize, timeout: Duration) -> Result<Self> {
        Error::check_limit("the number of ranks", size as u64, MAX_RANKS as u64)?;
        Error::check(rank < size, "a rank", "less than the number of ranks")?;
        gpu.load_kernels()?;
        Ok(Self::new(gpu, Box::new(Nccl::connect(gpu, id, rank, size, timeout)?), rank, size, timeout))
    }

    /// [`nccl`](Self::nccl) on an `ncclComm_t` that the caller owns.
    ///
    /// If it is a blocking communicator, NCCL's own waits on the host have no timeout.
    ///
    /// # Safety
    ///
    /// The communicator must be on the `Gpu`'s card and from the process's `libnccl.so`. It must outlive the group and its
    /// plans, and be idle during their calls. Once [`is_aborted`](Self::is_aborted), it has been freed.
    #[cfg(feature = "nccl")]
    pub unsafe fn from_nccl(gpu: &Gpu, communicator: *mut std::ffi::c_void, timeout: Duration) -> Result<Self> {
        // SAFETY: as the caller promised.
        let (end, rank, size) = unsafe { Nccl::borrow(communicator, timeout)? };
        Error::check_limit("the number of ranks", size as u64, MAX_RANKS as u64)?;
        gpu.load_kernels()?;
        Ok(Self::new(gpu, Box::new(end), rank, size, timeout))
    }

    fn new(gpu: &Gpu, exchange: Box<dyn Exchange>, rank: usize, size: usize, timeout: Duration) -> Self {
        let link = Mutex::new(Link { exchange: Some(exchange), traffic: Traffic::default() });
        Self(Arc::new(Member { gpu: gpu.clone(), rank, size, timeout, link }))
    }

    /// Where this rank's work goes.
    pub fn gpu(&self) -> &Gpu {
        &self.0.gpu
    }

    /// This rank's number, from 0.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// What this rank has queued so far.
    pub fn traffic(&self) -> Traffic {
        self.0.link().traffic
    }

    /// Whether a failure has ended the group. No graph that holds its work may be launched after that.
    pub fn is_aborted(&self) -> bool {
        self.0.link().exchange.is_none()
    }

    /// Waits until all the work on the stream has finished, or else aborts the group.
    ///
    /// Call it before any other wait, such as a download: those have no timeout, and a dead rank would hang them.
    ///
    /// # Errors
    ///
    /// [`RanksError::Timeout`], [`RanksError::Nccl`] or [`RanksError::Aborted`]. The results of the work are then
    /// unspecified. [`Error::Capturing`] during a capture.
    pub fn wait(&self) -> Result<()> {
        self.gpu().call()?.check_not_capturing("a wait")?;
        self.together(|| self.0.wait())
    }

    /// Does work that the other ranks depend on. If it fails, they must not be left waiting.
    pub(super) fn together<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_aborted() {
            return Err(RanksError::Aborted.into());
        }
        work().inspect_err(|_| self.0.abort())
    }

    /// Checks that every rank has these `terms`, and returns each rank's `own` number.
    pub(super) fn agree(&self, terms: &[(&'static str, u64)], own: usize) -> Result<Vec<u64>> {
        self.gpu().call()?.check_not_capturing("making a plan")?;
        let mut mine = [own as u64; PLAN_TERMS + 1];
        mine.iter_mut().zip(terms).for_each(|(word, (_, term))| *word = *term);
        let all = self.together(|| self.gather_to_host(&self.gpu().upload(&mine)?))?;
        let (of_ranks, _) = all.as_chunks::<{ PLAN_TERMS + 1 }>();
        for (at, &(what, _)) in terms.iter().enumerate() {
            if let Some(rank) = of_ranks.iter().position(|theirs| theirs[at] != of_ranks[0][at]) {
                return Err(RanksError::Disagreement { what, rank }.into());
            }
        }
        Ok(of_ranks.iter().map(|theirs| theirs[PLAN_TERMS]).collect())
    }

    /// Every rank's numbers, in the ranks' order.
    pub(super) fn gather_to_host(&self, numbers: &Buffer<u64>) -> Result<Vec<u64>> {
        let mut all = self.gpu().uninit(self.size() * numbers.len())?;
        let mut call = self.gpu().call()?;
        let (from, to) = (call.read(numbers)?, call.write(&mut all)?);
        // SAFETY: there is room for each rank's.
        unsafe { self.all_gather(&[Gather { from, to, bytes: numbers.len() * size_of::<u64>() }])? };
        drop(call);
        self.0.wait()?;
        self.gpu().download(&all)
    }

    /// # Safety
    ///
    /// Here and below, as for [`Exchange`].
    pub(super) unsafe fn all_gather(&self, gathers: &[Gather]) -> Result<()> {
        let bytes = (self.size() - 1) * gathers.iter().map(|gather| gather.bytes).sum::<usize>();
        // SAFETY: as the caller promised.
        self.collective(bytes, |exchange| unsafe { exchange.all_gather(self.gpu(), gathers) })
    }

    pub(super) unsafe fn all_sum(&self, numbers: Address, count: usize) -> Result<()> {
        let bytes = 2 * (self.size() - 1) * count * size_of::<u64>() / self.size();
        // SAFETY: as the caller promised.
        self.collective(bytes, |exchange| unsafe { exchange.all_sum(self.gpu(), numbers, count) })
    }

    pub(super) unsafe fn all_to_all(&self, sent: &[Message], received: &[Message]) -> Result<()> {
        let bytes = sent.iter().filter(|message| message.peer != self.rank()).map(|message| message.bytes).sum();
        // SAFETY: as the caller promised.
        self.collective(bytes, |exchange| unsafe { exchange.all_to_all(self.gpu(), sent, received) })
    }

    fn collective(&self, bytes: usize, queue: impl FnOnce(&mut dyn Exchange) -> Result<()>) -> Result<()> {
        let Link { exchange, traffic } = &mut *self.0.link();
        queue(exchange.as_deref_mut().ok_or(RanksError::Aborted)?)?;
        traffic.collectives += 1;
        traffic.bytes_sent += bytes as u64;
        Ok(())
    }
}

impl Member {
    /// A thread that needs the stream's lock too takes that first.
    fn link(&self) -> MutexGuard<'_, Link> {
        self.link.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self) -> Result<()> {
        let (start, end) = (Instant::now(), self.gpu.stream().record_event(None)?);
        loop {
            // SAFETY: the event is live.
            let status = unsafe { result::event::query(end.cu_event()) };
            self.link().exchange.as_mut().ok_or(RanksError::Aborted)?.poll()?;
            match status {
                Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) if start.elapsed() < self.timeout => {
                    thread::yield_now()
                }
                Err(DriverError(CUresult::CUDA_ERROR_NOT_READY)) => {
                    return Err(RanksError::Timeout { timeout: self.timeout }.into());
                }
                status => return Ok(status?),
            }
        }
    }

    fn abort(&self) {
        if let Some(exchange) = self.link().exchange.take() {
            exchange.abort();
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        if self.link().exchange.is_some() && self.wait().is_err() {
            self.abort();
        }
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").field("rank", &self.rank()).field("size", &self.size()).finish_non_exhaustive()
    }
}
