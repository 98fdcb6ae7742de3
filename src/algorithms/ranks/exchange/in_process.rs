//! A transport for ranks that are threads of one process: they meet on the host, and copy from each other's memory.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaEvent, result};

use super::{Exchange, Gather, Message};
use crate::error::RanksError;
use crate::runtime::abi::Address;
use crate::{Gpu, Op, RawSlice, Result, axis};

/// What a rank brings to a meeting: its messages, which are ready once the event has happened.
struct Offer {
    sent: Vec<Message>,
    context: Arc<CudaContext>,
    event: CudaEvent,
}

#[derive(Default)]
struct Meetings {
    /// For the meeting that is gathering, by rank.
    offers: Vec<Option<Offer>>,
    /// Those of the last that was complete. No rank can be more than one meeting ahead of another.
    last: Arc<[Offer]>,
    completed: u64,
    has_rank_left: bool,
}

pub(in crate::algorithms::ranks) struct InProcess {
    rank: usize,
    size: usize,
    timeout: Duration,
    shared: Arc<(Mutex<Meetings>, Condvar)>,
}

impl InProcess {
    /// An end for each rank.
    pub fn connect(size: usize, timeout: Duration) -> impl Iterator<Item = Self> {
        let meetings = Meetings { offers: Vec::from_iter((0..size).map(|_| None)), ..Default::default() };
        let shared = Arc::new((Mutex::new(meetings), Condvar::new()));
        (0..size).map(move |rank| Self { rank, size, timeout, shared: shared.clone() })
    }

    /// Waits for every rank's offer, and has the stream wait for their events.
    fn meet(&self, gpu: &Gpu, sent: &[Message]) -> Result<Arc<[Offer]>> {
        let (stream, (meetings, changed)) = (gpu.stream(), &*self.shared);
        let offer = Offer { sent: sent.into(), context: stream.context().clone(), event: stream.record_event(None)? };
        let mut meetings = meetings.lock().unwrap_or_else(PoisonError::into_inner);
        let number = meetings.completed;
        meetings.offers[self.rank] = Some(offer);
        if meetings.offers.iter().all(Option::is_some) {
            meetings.last = meetings.offers.iter_mut().flat_map(Option::take).collect();
            meetings.completed += 1;
            changed.notify_all();
        }
        let is_gathering = |meetings: &mut Meetings| meetings.completed == number && !meetings.has_rank_left;
        let (mut meetings, _) =
            changed.wait_timeout_while(meetings, self.timeout, is_gathering).unwrap_or_else(PoisonError::into_inner);
        if meetings.completed == number {
            meetings.offers[self.rank] = None;
            let timeout = RanksError::Timeout { timeout: self.timeout };
            return Err(if meetings.has_rank_left { RanksError::Aborted } else { timeout }.into());
        }
        let offers = meetings.last.clone();
        drop(meetings);
        offers.iter().try_for_each(|offer| stream.wait(&offer.event))?;
        Ok(offers)
    }
}

impl Exchange for InProcess {
    unsafe fn all_gather(&mut self, gpu: &Gpu, gathers: &[Gather]) -> Result<()> {
        let (mut sent, mut received) = (Vec::new(), Vec::new());
        for (peer, &Gather { from, to, bytes }) in
            (0..self.size).flat_map(|peer| gathers.iter().map(move |it| (peer, it)))
        {
            sent.push(Message { peer, address: from, bytes });
            received.push(Message { peer, address: to + (peer * bytes) as u64, bytes });
        }
        // SAFETY: as the caller promised.
        unsafe { self.all_to_all(gpu, &sent, &received) }
    }

    unsafe fn all_sum(&mut self, gpu: &Gpu, numbers: Address, count: usize) -> Result<()> {
        let (mut call, bytes, context) = (gpu.call()?, count * size_of::<u64>(), gpu.stream().context());
        let to = call.scratch(self.size * bytes)?;
        // SAFETY: the scratch has room for every rank's numbers, and the caller vouches for its own.
        let (all, mut sums) = unsafe {
            self.all_gather(gpu, &[Gather { from: numbers, to, bytes }])?;
            (RawSlice::<u64>::new(context, to, self.size * count), RawSlice::<u64>::new(context, numbers, count))
        };
        gpu.reduce_into(axis(&all, 1, self.size, count), Op::Sum, &mut sums)
    }

    unsafe fn all_to_all(&mut self, gpu: &Gpu, sent: &[Message], received: &[Message]) -> Result<()> {
        let (call, stream) = (gpu.call()?, gpu.stream());
        if self.size > 1 {
            call.check_not_capturing("an exchange between threads")?;
        }
        let copy = |to: &Message, from: &Message, context: &Arc<CudaContext>| {
            let (to_context, from_context) = (stream.context().cu_ctx(), context.cu_ctx());
            // SAFETY: each rank vouches for its own side. The sender keeps its memory until the second meeting.
            unsafe {
                match context == stream.context() {
                    true => result::memcpy_dtod_async(to.address, from.address, to.bytes, stream.cu_stream()),
                    false => result::memcpy_peer_async(
                        to_context,
                        to.address,
                        from_context,
                        from.address,
                        to.bytes,
                        stream.cu_stream(),
                    ),
                }
            }
        };
        if self.size == 1 {
            return Ok(received.iter().zip(sent).try_for_each(|(to, from)| copy(to, from, stream.context()))?);
        }

        for (peer, offer) in self.meet(gpu, sent)?.iter().enumerate() {
            let offered = offer.sent.iter().filter(|message| message.peer == self.rank);
            let expected = received.iter().filter(|message| message.peer == peer);
            // The ranks are running different plans.
            if !offered.clone().map(|it| it.bytes).eq(expected.clone().map(|it| it.bytes)) {
                return Err(RanksError::Aborted.into());
            }
            expected.zip(offered).try_for_each(|(to, from)| copy(to, from, &offer.context))?;
        }
        self.meet(gpu, &[]).map(drop)
    }

    fn poll(&mut self) -> Result<()> {
        Ok(())
    }

    /// A stream only ever waits for events that have been recorded, so leaving is enough.
    fn abort(self: Box<Self>) {}
}

impl Drop for InProcess {
    fn drop(&mut self) {
        let (meetings, changed) = &*self.shared;
        meetings.lock().unwrap_or_else(PoisonError::into_inner).has_rank_left = true;
        changed.notify_all();
    }
}
