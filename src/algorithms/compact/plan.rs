//! The plan and the outputs that selections and runs share.

use crate::algorithms::common::look_back::{default_prefetch_mib, tiles_in, with_look_back};
use crate::call::Call;
use crate::runtime::abi::{BoundedOutput, FLAG_LIST_BYTES_PER_THREAD, Shape, WorkPlan};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{ColumnsPolicy, Size};
use crate::types::buffer::Write;
use crate::{Error, Result};

/// What a compaction kernel needs for its items. Sizes are in bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Footprint {
    /// Items for each thread.
    pub share: u32,
    /// Read for each item.
    pub item: usize,
    /// Shared memory for each thread, besides its part of the flag list.
    pub staged: u32,
    /// The total that the threads scan, and that tiles pass on.
    pub total: usize,
    /// The threads of a block, for an input that fits in L2 and for one that does not. Each is the largest that leaves
    /// no registers or shared memory idle.
    pub threads: [u32; 2],
}

pub(super) fn plan_compaction<A>(
    call: &mut Call,
    kernel: &Kernel<A>,
    shape: Shape,
    bytes: Footprint,
) -> Result<(Launch, WorkPlan)> {
    let prefetch_mib = default_prefetch_mib(call.device(), shape.longest * bytes.item as u64);
    let default = ColumnsPolicy { threads: bytes.threads[usize::from(prefetch_mib > 0)], prefetch_mib };
    let ColumnsPolicy { threads, prefetch_mib } = call.policy(Size::of(&shape, bytes.item), default);

    let thread_bytes = FLAG_LIST_BYTES_PER_THREAD + bytes.staged;
    let threads = threads.min(kernel.max_shared() / thread_bytes / 32 * 32);
    let tile = u64::from(threads * bytes.share);
    // The tiles cover one place more than the items, so that even an empty input has a block to write its count.
    let launch = Launch { shared: threads * thread_bytes, ..Launch::new(shape.longest / tile + 1, threads) };
    let ahead = tiles_in(prefetch_mib, tile * bytes.item as u64);
    with_look_back(call, kernel, launch, WorkPlan { shape, ahead, ..Default::default() }, bytes.total)
}

/// Where results go, and the buffer for how many there are.
pub(super) type Counted<'a> = (&'a mut dyn Write, &'a mut dyn Write);

impl<'a> Call<'a> {
    /// An output of any length. The kernel counts the results that do not fit, but drops them.
    pub(super) fn bounded_output(&mut self, items: &'a mut dyn Write) -> Result<BoundedOutput> {
        let room = items.items().try_into().unwrap_or(u32::MAX);
        Ok(BoundedOutput { room, items: self.write(items)?, count: 0 })
    }

    pub(super) fn counted_output(&mut self, (items, count): Counted<'a>) -> Result<BoundedOutput> {
        Error::check_length("the count", count.items(), 1)?;
        Ok(BoundedOutput { count: self.write(count)?, ..self.bounded_output(items)? })
    }
}
