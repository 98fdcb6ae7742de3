//! From a kernel's name to its launch.

mod device;
mod diagnostics;
mod driver;
mod jit;
mod kernels;
mod launch;

pub(crate) use device::Device;
pub use diagnostics::{Diagnostics, info};
pub(crate) use diagnostics::{Range, Topic};
pub(crate) use driver::probe;
use jit::Program;
pub(crate) use jit::USER_FILE;
pub(crate) use kernels::{Kernels, MAX_RECIPE, Module};
pub(crate) use launch::{Kernel, Launch};

/// The structs and constants that the CUDA sources mark `WARPKIT_MIRROR`.
pub(crate) mod abi {
    /// A device pointer; 0 is null.
    pub(crate) type Address = cudarc::driver::sys::CUdeviceptr;

    include!(concat!(env!("OUT_DIR"), "/abi.rs"));
}

/// One [`Module`] for each file in `cuda/kernels`, the headers, and how they were built.
pub(crate) mod modules {
    #[cfg(has_kernels)]
    use super::kernels::Image;
    use super::kernels::Module;

    include!(concat!(env!("OUT_DIR"), "/modules.rs"));
}
