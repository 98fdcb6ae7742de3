//! Orders the reuse of an address range that several streams allocate from.

use cudarc::driver::{CudaEvent, CudaStream, DriverError};

use crate::memory::driver::{StreamId, stream_id};

/// An event after each stream's latest free, kept until it has completed.
#[derive(Debug, Default)]
pub struct PendingFrees(Vec<(StreamId, CudaEvent)>);

impl PendingFrees {
    pub fn record(&mut self, stream: &CudaStream) -> Result<(), DriverError> {
        let id = stream_id(stream);
        match self.0.iter().find(|(other, _)| *other == id) {
            // The id may have belonged to a destroyed stream whose work still runs, so wait for the old event first.
            Some((_, freed)) => stream.wait(freed).and_then(|()| freed.record(stream)),
            None => stream.record_event(None).map(|freed| self.0.push((id, freed))),
        }
    }

    /// Has `stream` wait for every pending free. Free blocks merge, so any of them may be part of the block that it gets.
    pub fn order_before(&mut self, stream: &CudaStream) -> Result<(), DriverError> {
        self.0.retain(|(_, freed)| !freed.is_complete());
        self.0.iter().try_for_each(|(_, freed)| stream.wait(freed))
    }

    pub fn synchronize(&self) -> Result<(), DriverError> {
        self.0.iter().try_for_each(|(_, freed)| freed.synchronize())
    }
}
