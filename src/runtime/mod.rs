//! From a kernel's name to its launch. This is the lowest layer: it works on a CUDA context, and knows no `Gpu`.

mod device;
pub(crate) mod driver;
mod dump;
mod green_context;
mod jit;
mod kernels;
mod launch;
mod nvtx;
mod settings;

pub(crate) use device::Device;
pub(crate) use dump::{Dump, Topic};
pub(crate) use jit::{DiskCache, Nvrtc, USER_FILE};
pub(crate) use kernels::{Entry, Kernels, Loader, MAX_CACHE_KEY};
pub(crate) use launch::{Kernel, Launch};
pub(crate) use nvtx::Range;
pub(crate) use settings::Settings;

/// The structs and constants that the CUDA sources mark `WARPKIT_MIRROR`.
pub(crate) mod abi {
    /// A device pointer; 0 is null.
    pub(crate) type Address = cudarc::driver::sys::CUdeviceptr;

    /// A struct that has a twin of the same layout in the headers.
    pub(crate) trait Mirrored: Copy + std::fmt::Debug {
        /// The name of both.
        const NAME: &str;
    }

    include!(concat!(env!("OUT_DIR"), "/abi.rs"));
}

/// One [`Module`] for each file in `cuda/kernels`, the headers, and how they were built.
pub(crate) mod modules {
    #[cfg(has_kernels)]
    use super::kernels::Image;
    use super::kernels::Module;

    include!(concat!(env!("OUT_DIR"), "/modules.rs"));
}
