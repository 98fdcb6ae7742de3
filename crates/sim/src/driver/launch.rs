//! Launches and occupancy.

use std::slice;

use super::green_context::{COSCHEDULED, partition_of};
use super::handles::Handle;
use super::module::{KERNELS, Kernel};
use super::status::{Error, Out, Status, require};
use super::stream;
use crate::card::{MAX_BLOCK, MAX_GRID, card};
use crate::execute::{self, Launch};
use crate::fault::{Fault, FaultKind};
use crate::program::{Shape, volume};

const COOPERATIVE: u32 = 2;
const CLUSTER_DIMENSION: u32 = 4;
const LARGEST_PORTABLE_CLUSTER: u32 = 8;

/// `CUlaunchConfig`. Only the C ABI and this module make one, so `attributes` points to `attribute_count` of them.
#[repr(C)]
pub struct Config {
    grid: [u32; 3],
    block: [u32; 3],
    dynamic_shared_bytes: u32,
    stream: Handle,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    _padding: u32,
    value: [u32; 16],
}

impl Config {
    fn new(
        grid: [u32; 3],
        block: [u32; 3],
        dynamic_shared_bytes: u32,
        stream: Handle,
        attributes: &[Attribute],
    ) -> Self {
        Self {
            grid,
            block,
            dynamic_shared_bytes,
            stream,
            attributes: attributes.as_ptr(),
            attribute_count: attributes.len() as u32,
        }
    }

    fn attribute<const N: usize>(&self, id: u32) -> Option<[u32; N]> {
        // SAFETY: see the type. Only the part of a value that its id defines is read.
        (0..self.attribute_count as usize).find_map(|index| unsafe {
            let attribute = self.attributes.add(index);
            ((*attribute).id == id).then(|| (&raw const (*attribute).value).cast::<[u32; N]>().read())
        })
    }
}

impl Kernel {
    fn occupancy(&self, threads: u32, dynamic_shared_bytes: u64) -> u32 {
        if threads > self.max_threads() || dynamic_shared_bytes > self.max_dynamic_shared.into() {
            return 0;
        }
        card().occupancy(threads, u64::from(self.program.static_shared_bytes) + dynamic_shared_bytes)
    }

    fn largest_cluster(&self) -> u32 {
        card().largest_cluster.min(if self.allows_large_clusters { u32::MAX } else { LARGEST_PORTABLE_CLUSTER })
    }

    /// How many clusters so many SMs hold at once. One always fits, as it would with the real number of SMs.
    fn resident_clusters(&self, shape: &Shape, multiprocessors: u32) -> u32 {
        let per_sm = self.occupancy(volume(shape.block) as u32, shape.dynamic_shared_bytes.into());
        (per_sm * multiprocessors / volume(shape.cluster) as u32).max(per_sm.min(1))
    }

    fn refuse(&self, error: Error, problem: String) -> Error {
        error.because(Fault::new(FaultKind::InvalidLaunch, format!("kernel {}: {problem}", self.program.name)))
    }

    /// The shape of a launch, if the card would accept it.
    fn shape(&self, config: &Config) -> Result<Shape, Error> {
        let &Config { grid, block, dynamic_shared_bytes, .. } = config;
        let cluster = config.attribute(CLUSTER_DIMENSION).or(self.program.required_cluster).unwrap_or([1; 3]);
        let within = |extent: [u32; 3], limit: [u32; 3]| (0..3).all(|axis| (1..=limit[axis]).contains(&extent[axis]));
        let differs = |required: Option<[u32; 3]>, extent| required.is_some_and(|required| required != extent);

        let (error, problem) = if !within(grid, MAX_GRID) {
            (Error::INVALID_VALUE, format!("a grid of {grid:?} is empty or too large"))
        } else if !within(block, MAX_BLOCK)
            || volume(block) > self.max_threads().into()
            || differs(self.program.required_block, block)
        {
            (Error::INVALID_VALUE, format!("a block of {block:?} is outside its launch bounds"))
        } else if dynamic_shared_bytes > self.max_dynamic_shared {
            let limit = self.max_dynamic_shared;
            (
                Error::INVALID_VALUE,
                format!("{dynamic_shared_bytes} bytes of dynamic shared memory exceed its limit of {limit}"),
            )
        } else if !(1..=self.largest_cluster().into()).contains(&volume(cluster))
            || differs(self.program.required_cluster, cluster)
        {
            (Error::INVALID_CLUSTER_SIZE, format!("a cluster of {cluster:?} is not allowed"))
        } else if (0..3).any(|axis| grid[axis] % cluster[axis] != 0) {
            (Error::INVALID_CLUSTER_SIZE, format!("clusters of {cluster:?} do not divide a grid of {grid:?}"))
        } else {
            return Ok(Shape { grid, cluster, block, dynamic_shared_bytes });
        };
        Err(self.refuse(error, problem))
    }
}

pub unsafe extern "C" fn cuLaunchKernelEx(
    config: &Config,
    kernel: Handle,
    arguments: *const *const u8,
    extra: usize,
) -> Status {
    IS_LAUNCHING.set(true);
    // SAFETY: the caller makes the same promise.
    let status = unsafe { launch(config, kernel, arguments, extra) };
    IS_LAUNCHING.set(false);
    status
}

thread_local! {
    static IS_LAUNCHING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Whether this thread is inside a launch, so that an allocator that counts can leave out the simulator's own work.
pub fn is_launching() -> bool {
    IS_LAUNCHING.get()
}

/// # Safety
///
/// As for [`cuLaunchKernelEx`].
unsafe fn launch(config: &Config, kernel: Handle, arguments: *const *const u8, extra: usize) -> Status {
    let kernel = KERNELS.get(kernel)?;
    let shape = kernel.shape(config)?;
    let partition = partition_of(config.stream);
    if partition.is_some() && volume(shape.cluster) > COSCHEDULED.into() {
        let problem = format!("a cluster of {:?} does not fit the stream's green context", shape.cluster);
        return Err(kernel.refuse(Error::INVALID_CLUSTER_SIZE, problem));
    }
    let multiprocessors = partition.unwrap_or(card().multiprocessors);
    let is_cooperative = config.attribute(COOPERATIVE).is_some_and(|[flag]| flag != 0);
    if is_cooperative && volume(shape.clusters()) > kernel.resident_clusters(&shape, multiprocessors).into() {
        let problem = format!("a cooperative grid of {:?} does not fit on {multiprocessors} SMs", shape.grid);
        return Err(kernel.refuse(Error::COOPERATIVE_LAUNCH_TOO_LARGE, problem));
    }

    let program = kernel.program;
    require(extra == 0 && (program.parameters.is_empty() || !arguments.is_null()))?;
    let mut parameters = Vec::new();
    for (index, place) in program.parameters.iter().enumerate() {
        parameters.resize(place.start, 0);
        // SAFETY: the API asks for a pointer to each of the kernel's parameters.
        parameters.extend_from_slice(unsafe { slice::from_raw_parts(*arguments.add(index), place.len()) });
    }
    stream::submit(config.stream, move || {
        Ok(execute::run(&Launch { program: &program, shape, parameters: &parameters, is_cooperative })?)
    })
}

#[rustfmt::skip]
pub unsafe extern "C" fn cuLaunchKernel(
    kernel: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
    shared_bytes: u32, stream: Handle, arguments: *const *const u8, extra: usize,
) -> Status {
    let config = Config::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes, stream, &[]);
    // SAFETY: the caller makes the same promise.
    unsafe { cuLaunchKernelEx(&config, kernel, arguments, extra) }
}

#[rustfmt::skip]
pub unsafe extern "C" fn cuLaunchCooperativeKernel(
    kernel: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
    shared_bytes: u32, stream: Handle, arguments: *const *const u8,
) -> Status {
    let attributes = [Attribute { id: COOPERATIVE, _padding: 0, value: [1; 16] }];
    let config = Config::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z], shared_bytes, stream, &attributes);
    // SAFETY: the caller makes the same promise.
    unsafe { cuLaunchKernelEx(&config, kernel, arguments, 0) }
}

pub extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<u32>,
    kernel: Handle,
    threads: u32,
    shared_bytes: u64,
) -> Status {
    blocks.set(KERNELS.get(kernel)?.occupancy(threads, shared_bytes))
}

pub extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<u32>,
    kernel: Handle,
    threads: u32,
    shared_bytes: u64,
    _flags: u32,
) -> Status {
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes)
}

pub extern "C" fn cuOccupancyMaxActiveClusters(clusters: Out<u32>, kernel: Handle, config: &Config) -> Status {
    let kernel = KERNELS.get(kernel)?;
    clusters.set(kernel.resident_clusters(&kernel.shape(config)?, card().multiprocessors))
}

pub extern "C" fn cuOccupancyMaxPotentialClusterSize(size: Out<u32>, kernel: Handle, _config: &Config) -> Status {
    size.set(KERNELS.get(kernel)?.largest_cluster())
}
