//! The memory that one call of an algorithm works in.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use crate::Result;
use crate::runtime::abi::Address;

#[derive(Default)]
pub(crate) struct Memory(Mutex<Vec<(&'static str, CudaSlice<u8>)>>);

pub(crate) struct Lease<'a> {
    stream: &'a Arc<CudaStream>,
    states: MutexGuard<'a, Vec<(&'static str, CudaSlice<u8>)>>,
    scratch: Vec<CudaSlice<u8>>,
}

impl Memory {
    pub fn lease<'a>(&'a self, stream: &'a Arc<CudaStream>) -> Result<Lease<'a>> {
        Ok(Lease { stream, states: self.0.lock().unwrap_or_else(PoisonError::into_inner), scratch: Vec::new() })
    }
}

impl Lease<'_> {
    pub fn scratch(&mut self, bytes: usize) -> Result<Address> {
        // SAFETY: scratch may hold garbage.
        let block = self.scratch.push_mut(unsafe { self.stream.alloc(bytes.max(1))? });
        Ok(block.device_ptr(self.stream).0)
    }

    pub fn state(&mut self, name: &'static str, bytes: usize) -> Result<Address> {
        let block = match self.states.iter().rfind(|(known, block)| *known == name && block.len() >= bytes) {
            Some((_, block)) => block,
            None => &self.states.push_mut((name, self.stream.alloc_zeros(bytes.max(1))?)).1,
        };
        Ok(block.device_ptr(self.stream).0)
    }
}
