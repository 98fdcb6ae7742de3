//! The ordering between streams that take turns with the parts of one address range.

use cudarc::driver::{CudaEvent, CudaStream, DriverError};

use crate::memory::driver::{StreamId, stream_id};

/// Each stream's latest free, until it is seen to have happened.
#[derive(Debug, Default)]
pub struct Frees(Vec<(StreamId, CudaEvent)>);

impl Frees {
    pub fn record(&mut self, stream: &CudaStream) -> Result<(), DriverError> {
        let id = stream_id(stream);
        match self.0.iter().find(|(other, _)| *other == id) {
            // The id may have been a stream's that is destroyed, and still at work.
            Some((_, freed)) => stream.wait(freed).and_then(|()| freed.record(stream)),
            None => stream.record_event(None).map(|freed| self.0.push((id, freed))),
        }
    }

    /// Has `stream` wait for them all: free blocks merge, so any of them may be a part of the block that it gets.
    pub fn precede(&mut self, stream: &CudaStream) -> Result<(), DriverError> {
        self.0.retain(|(_, freed)| !freed.is_complete());
        self.0.iter().try_for_each(|(_, freed)| stream.wait(freed))
    }

    pub fn synchronize(&self) -> Result<(), DriverError> {
        self.0.iter().try_for_each(|(_, freed)| freed.synchronize())
    }
}
