//! Device memory straight from the driver.

use std::sync::Arc;

use cudarc::driver::{CudaContext, result};

use crate::context::RestoreContext;
use crate::error::Result;

/// One allocation, for uses on streams that warpkit does not know. So freeing it waits for the whole card.
pub struct Memory {
    pub context: &'static Arc<CudaContext>,
    pub address: u64,
}

impl Memory {
    pub fn new(context: &'static Arc<CudaContext>, bytes: usize) -> Result<Self> {
        let _restore = RestoreContext::new();
        context.bind_to_thread()?;
        // SAFETY: any bits are a valid element. The driver refuses a size of 0.
        Ok(Self { context, address: unsafe { result::malloc_sync(bytes.max(1)) }? })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let _restore = RestoreContext::new();
        // SAFETY: all the work that could use it has finished. After a failure, it is leaked.
        let _ = self.context.synchronize().and_then(|()| unsafe { result::free_sync(self.address) });
    }
}
