//! Keeps a real card's stream busy.

use std::sync::Arc;

use warpkit::cudarc::driver::sys::{self, CUresult};
use warpkit::cudarc::driver::{CudaContext, CudaFunction, CudaStream, LaunchConfig};

const SPIN_FOR_TWO_SECONDS: &str = "
    .version 7.0
    .target sm_75
    .address_size 64
    .visible .entry spin() {
        .reg .u64 %now, %end;
        .reg .pred %early;
        mov.u64 %end, %globaltimer;
        add.u64 %end, %end, 2000000000;
    again:
        mov.u64 %now, %globaltimer;
        setp.lt.u64 %early, %now, %end;
        @%early bra again;
        ret;
    }";

/// A kernel of one thread, which runs far longer than the host takes to queue a few calls.
pub struct Spin(CudaFunction);

impl Spin {
    pub fn load(context: &Arc<CudaContext>) -> Self {
        Self(context.load_module(SPIN_FOR_TWO_SECONDS.into()).unwrap().load_function("spin").unwrap())
    }

    pub fn launch(&self, stream: &CudaStream) {
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: it has no parameters, and touches no memory.
        unsafe { stream.launch_builder(&self.0).launch(config) }.unwrap();
    }
}

pub fn is_busy(stream: &CudaStream) -> bool {
    // SAFETY: the stream is live.
    unsafe { sys::cuStreamQuery(stream.cu_stream()) == CUresult::CUDA_ERROR_NOT_READY }
}
