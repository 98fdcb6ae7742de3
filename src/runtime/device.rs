//! The limits of a card, or of a stream's part of it, that policies depend on.

use cudarc::driver::CudaStream;
use cudarc::driver::sys::CUdevice_attribute as Attribute;

use super::green_context::Partition;
use super::modules::TARGETS;
use crate::{Error, Result};

const OLDEST_TARGET: u32 = 75;
const LARGEST_CLUSTER: u32 = 16;

#[derive(Clone, Debug)]
pub(crate) struct Device {
    /// The compute capability: 90 for sm_90.
    pub card: u32,
    /// The SM target whose kernels run here. It may be older than the card, and then decides which features exist.
    pub target: u32,
    /// The SM target of kernels that are not built in. It is never older than `target`.
    pub compile_target: u32,
    /// Those that the stream can use. A green context has only some of the card's.
    pub multiprocessors: u32,
    /// The most blocks that a cluster on this stream can have. The driver may allow a kernel fewer.
    pub largest_cluster: u32,
    /// The most shared memory that one block can have, in bytes.
    pub shared_per_block: u32,
    /// The same without a forced target's limit.
    pub card_shared_per_block: u32,
    pub l2_bytes: u32,
}

impl Device {
    pub fn query(stream: &CudaStream, forced_target: Option<u32>) -> Result<Self> {
        let context = stream.context();
        let get = |attribute| context.attribute(attribute).map(|value| value as u32);
        let (major, minor) = context.compute_capability()?;
        let card = (10 * major + minor) as u32;
        if card < OLDEST_TARGET {
            return Err(Error::CardTooOld { card });
        }
        if let Some(target) = forced_target.filter(|target| !(OLDEST_TARGET..=card).contains(target)) {
            return Err(Error::setting(format!(
                "cannot force sm_{target}: this card runs sm_{OLDEST_TARGET} to sm_{card}"
            )));
        }
        let (multiprocessors, largest_cluster) = match Partition::of(stream)? {
            Some(partition) => (partition.multiprocessors, partition.coscheduled),
            None => (get(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?, LARGEST_CLUSTER),
        };
        let shared_per_block = get(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        Ok(Self {
            card,
            compile_target: forced_target.unwrap_or(card),
            target: forced_target.or(newest_target(TARGETS, card)).unwrap_or(card),
            multiprocessors,
            largest_cluster,
            shared_per_block: shared_per_block.min(forced_target.map_or(u32::MAX, shared_per_block_of)),
            card_shared_per_block: shared_per_block,
            l2_bytes: get(Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        })
    }

    pub fn has_clusters(&self) -> bool {
        self.target >= 90
    }
}

/// The most that a block has on the cards of a target.
fn shared_per_block_of(target: u32) -> u32 {
    1024 * match target {
        ..80 => 64,
        80 | 87 => 163,
        90..120 => 227,
        _ => 99,
    }
}

/// PTX runs on its own target and on every later card.
fn newest_target(built: &[u32], card: u32) -> Option<u32> {
    built.iter().copied().filter(|&target| target <= card).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_runs_the_newest_target_that_is_not_newer() {
        let picks = [70, 75, 87, 90, 103, 150].map(|card| newest_target(&[75, 86, 90, 120], card));
        assert_eq!(picks, [None, Some(75), Some(86), Some(90), Some(90), Some(120)]);
    }

    #[test]
    fn a_forced_target_has_its_own_shared_memory() {
        warpkit_sim::install_if_no_gpu();
        let stream = cudarc::driver::CudaContext::new(0).unwrap().default_stream();
        assert_eq!(Device::query(&stream, Some(75)).unwrap().shared_per_block, 64 << 10);
    }
}
