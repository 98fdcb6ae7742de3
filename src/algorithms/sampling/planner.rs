//! The launch shape of the kernels that are built on `device/sampling/cluster_select.cuh`.

use crate::Result;
use crate::algorithms::common::sizes::VECTOR_BYTES;
use crate::runtime::abi::GROUPS_PER_THREAD;
use crate::runtime::{Device, Kernel, Launch};
use crate::tuning::Size;

/// Wider clusters lose more in talking to each other than they gain in reading.
const BEST_CLUSTER: u32 = 8;
const MAX_THREADS: u32 = 1024;
/// A logit's key and its position.
const PACKED_KEY_BYTES: u32 = 8;

/// Chooses the threads of a block and the blocks of a cluster. Each row gets one cluster.
pub(super) struct Planner<'a, A> {
    pub kernel: &'a Kernel<A>,
    pub device: &'a Device,
    pub size: Size,
    /// The kernel does badly, or does not work, with fewer.
    pub least_threads: u32,
}

impl<A> Planner<'_, A> {
    /// Threads and cluster size for a card that nobody has tuned: use every multiprocessor, in one wave if possible.
    pub fn default_shape(&self) -> Result<(u32, u32)> {
        let vectors = self.size.length * self.size.width as u64 / VECTOR_BYTES;
        let multiprocessors = u64::from(self.device.multiprocessors);
        // Every warp repeats the fixed work of a selection, so the largest block pays only on a long row.
        let is_long = vectors * self.size.rows.min(multiprocessors) >= multiprocessors << 16;
        let most = if is_long { MAX_THREADS } else { MAX_THREADS / 2 };
        let threads = (vectors / u64::from(GROUPS_PER_THREAD)).clamp(1, most.into()).next_power_of_two() as u32;
        let mut cluster = 1;
        while cluster < BEST_CLUSTER && vectors > u64::from(2 * cluster * threads) {
            let wider = Launch { cluster: 2 * cluster, ..self.block(threads) };
            let blocks = self.size.rows * u64::from(wider.cluster);
            if blocks > multiprocessors || blocks > self.kernel.resident_blocks(wider)?.into() {
                break;
            }
            cluster = wider.cluster;
        }
        Ok((threads, cluster))
    }

    /// A cluster for each row, as near to the given shape as the card allows.
    pub fn launch(&self, threads: u32, cluster: u32) -> Result<Launch> {
        let mut launch = Launch { cluster, ..self.block(threads) };
        while launch.cluster > 1 && self.kernel.resident_blocks(launch)? == 0 {
            launch.cluster /= 2;
        }
        Ok(Launch { blocks: self.size.rows.saturating_mul(launch.cluster.into()), ..launch })
    }

    fn block(&self, threads: u32) -> Launch {
        // Each of a thread's groups brings room for one candidate, and for one more packed key to sort them in.
        let shared_per_thread = 2 * GROUPS_PER_THREAD * PACKED_KEY_BYTES;
        let fitting = 1 << (self.kernel.max_shared() / shared_per_thread).ilog2();
        let threads = threads.max(self.least_threads).min(MAX_THREADS).min(fitting);
        Launch { shared: threads * shared_per_thread, pdl: true, ..Launch::new(1, threads) }
    }
}
