//! The part of a card that a stream owns, if it comes from a green context.
//!
//! The driver's functions are found by name, because cudarc declares them only for some of its CUDA versions.

use std::ffi::c_void;
use std::ptr::null_mut;

use cudarc::driver::CudaStream;
use cudarc::driver::sys::{CUresult, CUstream};

use super::driver;
use crate::Result;

const CU_DEV_RESOURCE_TYPE_SM: u32 = 1;
/// A card with clusters is always divided in pairs of neighbouring multiprocessors.
const LEAST_COSCHEDULED: u32 = 2;

/// The multiprocessors of a green context.
pub(super) struct Partition {
    pub multiprocessors: u32,
    /// How many of them are sure to lie close enough together to run one cluster.
    pub coscheduled: u32,
}

/// `CUdevResource`, as it describes multiprocessors.
#[derive(Default)]
#[repr(C, align(8))]
struct Resource {
    _header: [u32; 24],
    count: u32,
    _least_partition: u32,
    /// A driver for CUDA 12 does not give it.
    coscheduled: u32,
    _rest: [u32; 11],
}

impl Partition {
    /// `None` if the stream has the whole card.
    pub fn of(stream: &CudaStream) -> Result<Option<Self>> {
        type GetContext = unsafe extern "C" fn(CUstream, &mut *mut c_void) -> CUresult;
        type GetResource = unsafe extern "C" fn(*mut c_void, &mut Resource, u32) -> CUresult;
        let driver = driver::probe()?;
        // SAFETY: these are the functions' signatures.
        let found = unsafe {
            (driver.get::<GetContext>("cuStreamGetGreenCtx"), driver.get::<GetResource>("cuGreenCtxGetDevResource"))
        };
        // Green contexts came with CUDA 12.4.
        let (Ok(get_context), Ok(get_resource)) = found else { return Ok(None) };

        stream.context().bind_to_thread()?;
        let (mut context, mut resource) = (null_mut(), Resource::default());
        // SAFETY: the stream is live, and so its green context is too.
        unsafe {
            get_context(stream.cu_stream(), &mut context).result()?;
            if context.is_null() {
                return Ok(None);
            }
            get_resource(context, &mut resource, CU_DEV_RESOURCE_TYPE_SM).result()?;
        }
        Ok(Some(Self { multiprocessors: resource.count, coscheduled: resource.coscheduled.max(LEAST_COSCHEDULED) }))
    }
}
