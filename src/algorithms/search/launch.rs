//! Checks and launches a search.

use crate::algorithms::common::column::Column;
use crate::runtime::Launch;
use crate::runtime::abi::{SEARCH_BATCH, SEARCH_MAX_THREADS, SearchArguments};
use crate::{Element, Error, Gpu, Index, Order, Result, Writable, kernels};

/// A larger tree leaves the L1 cache too little for the steps below it.
const MOST_TREE_BYTES: u32 = 64 << 10;

pub(super) fn search<T: Element, I: Index>(
    gpu: &Gpu,
    sorted: Column,
    queries: Column,
    order: &Order,
    is_upper: bool,
    bounds: &mut impl Writable<I>,
) -> Result<()> {
    Error::check(order.bits.is_none(), "a search's order", "one that compares all bits")?;
    Error::check_length("results", bounds.items(), queries.0.items())?;
    sorted.1.check_indices_reach(sorted.0.items(), I::NONE.into())?;
    let mut call = gpu.call()?;
    let ((sorted_shape, sorted), (query_shape, queries)) = (call.column(sorted)?, call.column(queries)?);
    let kernel = call.kernel(kernels::search(T::TYPE))?;

    // Few queries get small blocks, to spread over the card. A tree has no more nodes than its block has queries.
    let (batches, key_bytes) = (query_shape.longest.div_ceil(SEARCH_BATCH.into()), size_of::<T>().max(4) as u64);
    let multiprocessors = u64::from(call.device().multiprocessors);
    let threads = (batches / multiprocessors).next_power_of_two().clamp(64, SEARCH_MAX_THREADS.into());
    let block_queries = (query_shape.longest / multiprocessors).max(threads * u64::from(SEARCH_BATCH));
    let most_nodes = u64::from(MOST_TREE_BYTES.min(kernel.max_shared())) / key_bytes;
    let levels = block_queries.min(2 * sorted_shape.longest + 1).min(most_nodes).ilog2();
    let mut launch = Launch { shared: (key_bytes << levels) as u32, pdl: true, ..Launch::new(0, threads as u32) };
    launch.blocks = batches.div_ceil(threads).min(kernel.resident_blocks(launch)?.into());

    let arguments = SearchArguments {
        sorted_shape,
        query_shape,
        order: T::TYPE.order(order.descending),
        sorted,
        queries,
        bounds: call.write(bounds)?,
        levels,
        wide: (size_of::<I>() == 8).into(),
        upper: is_upper.into(),
    };
    // SAFETY: each shape fits its buffer, and there is a result for each query.
    unsafe { call.launch(&kernel, launch, &arguments) }
}
