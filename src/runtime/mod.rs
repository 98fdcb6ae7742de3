//! From a kernel's name to its launch.

mod device;
mod driver;
mod kernels;
mod launch;

pub(crate) use device::Device;
pub(crate) use driver::probe;
pub(crate) use kernels::{Kernels, Module};
pub(crate) use launch::{Kernel, Launch};

/// The structs and constants that the CUDA sources mark `WARPKIT_MIRROR`.
pub(crate) mod abi {
    /// A device pointer; 0 is null.
    pub(crate) type Address = cudarc::driver::sys::CUdeviceptr;

    include!(concat!(env!("OUT_DIR"), "/abi.rs"));
}

/// One [`Module`] for each file in `cuda/kernels`.
pub(crate) mod modules {
    #[cfg(has_kernels)]
    use super::kernels::Image;
    use super::kernels::Module;

    include!(concat!(env!("OUT_DIR"), "/modules.rs"));
}
