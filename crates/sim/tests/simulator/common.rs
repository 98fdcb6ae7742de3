//! Wraps a few lines of PTX in a kernel, and runs it.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaStream, DevicePtr, DriverError, LaunchConfig, PushKernelArg};
use warpkit_sim::{Fault, take_fault};

/// The words in the buffer that [`Kernel::run`] passes.
pub const WORDS: usize = 1024;

pub fn stream() -> Arc<CudaStream> {
    warpkit_sim::install_as(90);
    let context = CudaContext::new(0).unwrap();
    // SAFETY: each test keeps its buffers on one stream.
    unsafe { context.disable_event_tracking() };
    context.new_stream().unwrap()
}

/// A kernel whose body can use `%buffer`, `%thread`, `%block`, `%mine` (the address of this thread's word in the
/// buffer), `tile` (1 KiB of shared memory), `%slot` (this thread's word in it) and the registers `%p`, `%h`, `%r`, `%d`.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub body: &'a str,
    pub blocks: u32,
    pub threads: u32,
    pub directives: &'a str,
    /// Module-level text.
    pub prelude: &'a str,
    pub is_cooperative: bool,
}

pub fn kernel(blocks: u32, threads: u32, body: &str) -> Kernel<'_> {
    Kernel { body, blocks, threads, directives: "", prelude: "", is_cooperative: false }
}

impl Kernel<'_> {
    pub fn in_pairs(self) -> Self {
        Self { directives: ".reqnctapercluster 2, 1, 1", ..self }
    }

    pub fn load(&self, stream: &Arc<CudaStream>) -> Result<CudaFunction, DriverError> {
        let Self { body, directives, prelude, .. } = self;
        let ptx = format!(
            ".version 8.0\n.target sm_90\n.address_size 64\n{prelude}
            .visible .entry sample(.param .u64 buffer) {directives} {{
                .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<8>, %thread, %block, %slot; .reg .b64 %d<4>, %buffer, %mine;
                .shared .align 16 .b8 tile[1024];
                ld.param.u64 %buffer, [buffer];
                mov.u32 %thread, %tid.x;
                mov.u32 %block, %ctaid.x;
                mad.lo.u32 %r0, %block, %ntid.x, %thread;
                mad.wide.u32 %mine, %r0, 4, %buffer;
                mad.lo.u32 %slot, %thread, 4, tile;
                {body}
                ret;
            }}"
        );
        stream.context().load_module(ptx.into())?.load_function("sample")
    }

    pub fn launch(&self, stream: &CudaStream, function: &CudaFunction, address: u64) -> Result<(), DriverError> {
        let config =
            LaunchConfig { grid_dim: (self.blocks, 1, 1), block_dim: (self.threads, 1, 1), shared_mem_bytes: 0 };
        let mut launch = stream.launch_builder(function);
        launch.arg(&address);
        // SAFETY: the kernel takes one pointer, and the simulator checks each use of it.
        unsafe { if self.is_cooperative { launch.launch_cooperative(config) } else { launch.launch(config) } }.map(drop)
    }

    /// Runs it on a zeroed buffer, and returns the buffer.
    pub fn run(&self) -> Result<Vec<u32>, Fault> {
        let stream = stream();
        let buffer = stream.alloc_zeros::<u32>(WORDS).unwrap();
        let launched =
            self.load(&stream).and_then(|function| self.launch(&stream, &function, buffer.device_ptr(&stream).0));
        launched.map_err(|error| take_fault().unwrap_or_else(|| panic!("{error} came with no fault")))?;
        Ok(stream.clone_dtoh(&buffer).unwrap())
    }

    /// Checks that the word of each thread in the grid ends up as `expected` says.
    #[track_caller]
    pub fn writes(&self, expected: impl Fn(u32) -> u32) {
        let expected: Vec<_> = (0..self.blocks * self.threads).map(expected).collect();
        assert_eq!(self.run().unwrap()[..expected.len()], expected, "{}", self.body);
    }
}
