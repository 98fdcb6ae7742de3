//! Plans and launches `device/top_k/part_list.cuh`, which gives each segment from offsets the blocks that it needs.

use crate::call::Call;
use crate::runtime::abi::{Address, ListPartsArguments, PART_LIST_THREADS, PartCounters, SegmentPart, Shape};
use crate::runtime::{Kernel, Launch};
use crate::{Result, kernels};

/// A list with an entry for each block of a later launch, which must follow each [`fill`](Self::fill) and clear it.
pub(super) struct PartList {
    kernel: Kernel<ListPartsArguments>,
    arguments: ListPartsArguments,
}

/// Some consecutive entries of the list.
#[derive(Clone, Copy)]
pub(super) struct Entries {
    pub address: Address,
    pub count: u64,
}

impl PartList {
    /// For the segments of at least `shortest` items, in parts of at most `part_length`.
    pub fn new(call: &mut Call, shape: Shape, shortest: u64, part_length: u64) -> Result<Self> {
        // A segment that is cut is longer than a part, so its parts are over half full.
        let most_split = if shape.longest > part_length { 2 * shape.longest / part_length } else { 0 };
        let most_whole = shape.longest.checked_div(shortest).map_or(shape.count, |fitting| fitting.min(shape.count));
        let arguments = ListPartsArguments {
            shape,
            list: call.state("top-k's parts", (most_split + most_whole) as usize * size_of::<SegmentPart>())?,
            counters: call.state("top-k's part counters", size_of::<PartCounters>())?,
            most_split,
            most_whole,
            shortest: shortest as u32,
            part_length: part_length as u32,
        };
        Ok(Self { kernel: call.kernel(kernels::top_k_parts())?, arguments })
    }

    pub fn all(&self) -> Entries {
        Entries { count: self.arguments.most_split + self.arguments.most_whole, ..self.split() }
    }

    /// Those for segments of several parts, which come first.
    pub fn split(&self) -> Entries {
        Entries { address: self.arguments.list, count: self.arguments.most_split }
    }

    pub fn whole(&self) -> Entries {
        let address = self.arguments.list + self.arguments.most_split * size_of::<SegmentPart>() as u64;
        Entries { address, count: self.arguments.most_whole }
    }

    pub fn fill(&self, call: &Call) -> Result<()> {
        let blocks = self.arguments.shape.count.div_ceil(PART_LIST_THREADS.into());
        let blocks = blocks.min(8 * u64::from(call.device().multiprocessors));
        // SAFETY: the shape is from a selection, and the kernel keeps to the list's room.
        unsafe {
            call.launch(&self.kernel, Launch { pdl: true, ..Launch::new(blocks, PART_LIST_THREADS) }, &self.arguments)
        }
    }
}
