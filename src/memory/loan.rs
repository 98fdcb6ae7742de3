//! A block in a buffer's hands, and what it takes to get it back safely.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use cudarc::driver::sys::CUdeviceptr;
use cudarc::driver::{CudaSlice, CudaStream, DevicePtrMut};

use super::deferred::drop_later;
use super::driver::{Relaxed, StreamId, defer_error, is_quiet, stream_id};
use super::home::{Home, Ready};
use super::lane::Lane;
use super::ledger::Block;
use super::{GraphMemory, lock};
use crate::Result;

/// A block that returns to its home when dropped, once no graph and no other stream can be using it.
pub(super) struct Loan {
    pub home: Arc<Home>,
    block: Block,
    requested: usize,
    /// The graph that was being recorded when the block was lent, which gets to keep it if it outlives the buffer.
    graph: Option<Weak<GraphMemory>>,
    /// Absent while only the home stream has used the block, which saves creating, recording and awaiting events.
    exposure: OnceLock<Box<Exposure>>,
    /// Whether the buffer is gone already, so that no new graph can come to use the block.
    is_orphan: bool,
}

struct Exposure {
    /// Carries cudarc's events, and makes its views. Dropping it would free the block through the driver.
    slice: ManuallyDrop<CudaSlice<u8>>,
    /// The pool's other streams that have used the block. cudarc remembers one reader at most.
    visitors: Mutex<Vec<(StreamId, Weak<Lane>)>>,
}

impl Loan {
    pub fn new(home: Arc<Home>, requested: usize) -> Result<Self> {
        let graph = GraphMemory::current(&home)?;
        let block = home.take(requested, if graph.is_some() { Ready::Idle } else { Ready::InStreamOrder })?;
        home.pool.add_live(requested);
        let graph = graph.as_ref().map(Arc::downgrade);
        Ok(Self { home, block, requested, graph, exposure: OnceLock::new(), is_orphan: false })
    }

    /// Notes a use on `stream`, and returns the address if no events need to know.
    pub fn use_on(&self, stream: &CudaStream) -> Option<CUdeviceptr> {
        let (Home { pool, lane, .. }, id) = (&*self.home, stream_id(stream));
        if id == lane.id && stream.context() == pool.context() {
            return self.exposure.get().is_none().then_some(self.block.address);
        }
        let mut visitors = lock(&self.exposure().visitors);
        if !visitors.iter().any(|(known, lane)| *known == id && lane.strong_count() > 0)
            && let Some(lane) = pool.find_lane(id)
        {
            visitors.push((id, Arc::downgrade(&lane)));
        }
        None
    }

    pub fn slice(&self) -> &CudaSlice<u8> {
        &self.exposure().slice
    }

    /// The caller must not let the slice be replaced.
    pub fn slice_mut(&mut self) -> &mut CudaSlice<u8> {
        self.exposure();
        &mut self.exposure.get_mut().expect("it was made just now").slice
    }

    fn exposure(&self) -> &Exposure {
        self.exposure.get_or_init(|| {
            let Home { lane, stream, .. } = &*self.home;
            // cudarc would panic at an error that some destructor left for the next call.
            let pending = stream.context().check_err();
            // SAFETY: the block is this long, and the slice is leaked before the block goes back.
            let mut slice = unsafe { stream.upgrade_device_ptr(self.block.address, self.requested) };
            // All the home stream's work so far, the last tenant's included, counts as a write.
            drop(slice.device_ptr_mut(&lane.ordered_stream()));
            stream.context().record_err(pending);
            Box::new(Exposure { slice: ManuallyDrop::new(slice), visitors: Mutex::default() })
        })
    }

    /// The graphs that may yet use the block: its own, and any being recorded on a stream that has used it.
    fn heirs(&self) -> Vec<Arc<GraphMemory>> {
        let mut heirs = Vec::from_iter(self.graph.as_ref().and_then(Weak::upgrade));
        heirs.extend(GraphMemory::current(&self.home).unwrap_or_default());
        if let Some(exposure) = self.exposure.get() {
            let lanes = Vec::from_iter(lock(&exposure.visitors).iter().filter_map(|(_, lane)| lane.upgrade()));
            heirs.extend(lanes.iter().chain([&self.home.lane]).filter_map(|lane| lane.graph_being_recorded()));
        }
        heirs
    }

    /// Has the home stream wait for every other stream that used the block, unless a capture is in the way.
    fn settle(&mut self) -> Result<bool> {
        let Some(exposure) = self.exposure.get() else { return Ok(true) };
        let Home { pool, lane, stream } = &*self.home;
        let _relaxed = Relaxed::in_drop(stream.context());
        let (turn, home) = (lane.try_turn(), lane.ordered_stream());
        let (visitors, elsewhere) = (lock(&exposure.visitors).clone(), home != *stream);
        let must_wait = elsewhere || !visitors.is_empty() || stream.context().is_managing_stream_synchronization();
        if must_wait && (turn.is_none() || !is_quiet(&home)) {
            return Ok(false);
        }
        for (_, visitor) in visitors {
            match visitor.upgrade() {
                Some(visitor) if !visitor.precede(&home)? => return Ok(false),
                Some(_) => {}
                // The side stream has waited for each lane that closed.
                None => home.join(pool.side())?,
            }
        }
        // Leaking the slice waits for cudarc's events, and leaves the memory alone.
        self.exposure.take().map(|exposure| ManuallyDrop::into_inner(exposure.slice).leak());
        if elsewhere {
            // This thread's default stream may have used a view. Any work on the legacy stream orders it too.
            home.record_event(None)?;
        }
        Ok(true)
    }

    /// Moves the block to a loan that outlives this one's drop.
    fn orphan(&mut self) -> Self {
        let exposure = std::mem::take(&mut self.exposure);
        Self { home: self.home.clone(), graph: None, exposure, is_orphan: true, ..*self }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let heirs = if self.is_orphan { Vec::new() } else { self.heirs() };
        if !heirs.is_empty() {
            let loan = Arc::new(self.orphan());
            return heirs.iter().for_each(|graph| graph.held().loans.push(loan.clone()));
        }
        match self.settle() {
            Ok(true) => {
                self.home.pool.remove_live(self.requested);
                self.home.put(self.block);
            }
            Ok(false) => drop_later(self.orphan()),
            // Another stream may still be using the block, so it is never lent again.
            Err(error) => defer_error(self.home.stream.context(), Err(error)),
        }
    }
}
