//! A loaded kernel, and the shape of one launch.

use std::collections::HashMap;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUfunction_attribute, CUlaunchAttributeID};
use cudarc::driver::{CudaFunction, CudaStream};

use super::Device;
use crate::{Error, Result};

/// The most blocks in a grid.
const MAX_BLOCKS: u64 = i32::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Launch {
    /// All blocks of the grid, not its clusters. Zero launches nothing.
    pub blocks: u64,
    pub threads: u32,
    /// Dynamic shared memory, in bytes.
    pub shared: u32,
    /// Blocks in a cluster. More than one needs [`Device::has_clusters`].
    pub cluster: u32,
    /// Every block is resident at once, so that the grid can wait for itself.
    pub cooperative: bool,
    /// The kernel may start before the one ahead of it ends. It must call `pdl_wait` before it touches
    /// global memory.
    pub pdl: bool,
}

impl Launch {
    pub fn new(blocks: u64, threads: u32) -> Self {
        Self { blocks, threads, shared: 0, cluster: 1, cooperative: false, pdl: false }
    }
}

/// A loaded kernel whose one parameter is the struct `A`, as one stream can run it.
pub(crate) struct Kernel<A> {
    loaded: Arc<Loaded>,
    device: Device,
    arguments: PhantomData<fn(A)>,
}

/// What all the streams of a context share of a kernel.
pub(super) struct Loaded {
    function: CudaFunction,
    name: String,
    max_shared: u32,
    /// What the driver has answered to [`Kernel::occupancy`], by threads, shared memory and cluster size. A histogram asks
    /// anew for each number of bins, so there can be tens of thousands.
    occupancies: Mutex<HashMap<[u32; 3], u32>>,
}

impl Loaded {
    pub fn new(function: CudaFunction, name: String, device: &Device) -> Result<Self> {
        let static_shared = function.shared_size_bytes()? as u32;
        // A `Gpu` with no forced target may have the same function.
        let allowed = (device.card_shared_per_block - static_shared) as i32;
        function.set_attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, allowed)?;
        if device.has_clusters() {
            function.set_attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
        }
        Ok(Self { function, name, max_shared: device.shared_per_block - static_shared, occupancies: Mutex::default() })
    }
}

impl<A> Kernel<A> {
    pub(super) fn new(loaded: Arc<Loaded>, device: &Device) -> Self {
        Self { loaded, device: device.clone(), arguments: PhantomData }
    }

    pub fn name(&self) -> &str {
        &self.loaded.name
    }

    /// The most dynamic shared memory that a launch can ask for.
    pub fn max_shared(&self) -> u32 {
        self.loaded.max_shared
    }

    /// How many blocks of this launch the stream's multiprocessors hold at once. Zero if it cannot run at all.
    pub fn resident_blocks(&self, launch: Launch) -> Result<u32> {
        let (device, cluster) = (&self.device, launch.cluster);
        if launch.shared > self.max_shared()
            || (cluster > 1 && !device.has_clusters())
            || cluster > device.largest_cluster
        {
            return Ok(0);
        }
        let blocks = self.occupancy(Launch { cluster: 1, ..launch })? * device.multiprocessors;
        if cluster == 1 { Ok(blocks) } else { Ok(self.occupancy(launch)?.min(blocks / cluster) * cluster) }
    }

    /// How many blocks one multiprocessor holds or, for a launch in clusters, how many of those the whole card does.
    fn occupancy(&self, launch: Launch) -> Result<u32> {
        let Loaded { function, occupancies, .. } = &*self.loaded;
        let launch = Launch { blocks: launch.cluster.into(), cooperative: false, pdl: false, ..launch };
        let mut known = occupancies.lock().unwrap_or_else(PoisonError::into_inner);
        let key = [launch.threads, launch.shared, launch.cluster];
        if let Some(&count) = known.get(&key) {
            return Ok(count);
        }
        let count = if launch.cluster == 1 {
            function.occupancy_max_active_blocks_per_multiprocessor(launch.threads, launch.shared as _, None)?
        } else {
            let mut clusters = 0;
            // SAFETY: the function is loaded, and the configuration outlives the call.
            let query = |config: &_| unsafe {
                sys::cuOccupancyMaxActiveClusters(&mut clusters, function.cu_function(), config)
            };
            // A cluster that is too large for the card is an error on some drivers and zero on others.
            self.configure(ptr::null_mut(), launch, query).result().map_or(0, |()| clusters as u32)
        };
        known.insert(key, count);
        Ok(count)
    }

    /// # Safety
    ///
    /// The stream's context must be current. `arguments` must keep the kernel within memory that it may use.
    pub unsafe fn launch(&self, stream: &CudaStream, launch: Launch, arguments: &A) -> Result<()> {
        Error::check_limit("the number of thread blocks", launch.blocks, MAX_BLOCKS)?;

        let mut parameters = [ptr::from_ref(arguments).cast::<c_void>().cast_mut()];
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        let start = |config: &_| unsafe {
            sys::cuLaunchKernelEx(config, self.loaded.function.cu_function(), parameters.as_mut_ptr(), ptr::null_mut())
        };
        Ok(self.configure(stream.cu_stream(), launch, start).result()?)
    }

    fn configure<R>(&self, stream: sys::CUstream, launch: Launch, then: impl FnOnce(&sys::CUlaunchConfig) -> R) -> R {
        // SAFETY: an attribute is plain data, and zeros mean "ignore this one".
        let mut attributes: [sys::CUlaunchAttribute; 3] = unsafe { std::mem::zeroed() };
        let [cluster, cooperative, pdl] = &mut attributes;
        if launch.cluster > 1 {
            cluster.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
            (cluster.value.clusterDim.x, cluster.value.clusterDim.y, cluster.value.clusterDim.z) =
                (launch.cluster, 1, 1);
        }
        if launch.cooperative {
            cooperative.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
            cooperative.value.cooperative = 1;
        }
        if launch.pdl && self.device.target >= 90 {
            pdl.id = CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
            pdl.value.programmaticStreamSerializationAllowed = 1;
        }
        then(&sys::CUlaunchConfig {
            gridDimX: launch.blocks as u32,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: launch.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: launch.shared,
            hStream: stream,
            numAttrs: attributes.len() as u32,
            attrs: attributes.as_mut_ptr(),
        })
    }
}
