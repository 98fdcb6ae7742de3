//! Checks and launches a search.

use crate::algorithms::common::column::Column;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::algorithms::jit::{AnyColumn, Declaration, Items, Named};
use crate::call::Call;
use crate::runtime::abi::{
    FusedSearchArguments, INDEX_ITEMS_PER_QUERY, INDEX_LEAST_LEAF, INDEX_NODE_BITS, SEARCH_BATCH, SEARCH_MAX_THREADS,
    SearchArguments,
};
use crate::runtime::{Kernel, Launch};
use crate::{Element, Error, Gpu, Index, Order, Result, Writable, kernels};

/// A larger tree leaves the L1 cache too little for the steps below it.
const MOST_TREE_BYTES: u32 = 32 << 10;
/// For each multiprocessor. Fewer do not make up for the time that the grid waits for an index.
const LEAST_INDEXED_QUERIES: u64 = 2048;
/// For each multiprocessor. More would have the L1 cache, not the trips to memory, as their limit.
const MOST_SINGLE_QUERIES: u64 = 768;

pub(super) fn search<T: Element, I: Index>(
    gpu: &Gpu,
    sorted: Column,
    (queries, segmentation): AnyColumn,
    order: &Order,
    is_upper: bool,
    bounds: &mut impl Writable<I>,
) -> Result<()> {
    Error::check(order.bits.is_none(), "a search's order", "one that compares all bits")?;
    let len = queries.count()?;
    Error::check_length("results", bounds.items(), len)?;
    sorted.1.check_indices_reach(sorted.0.items(), I::NONE.into())?;
    let mut call = gpu.call()?;
    let ((sorted_shape, sorted), query_shape) = (call.column(sorted)?, call.column_shape(segmentation, len)?);
    let mut search = SearchArguments {
        sorted_shape,
        query_shape,
        order: T::TYPE.order(order.descending),
        sorted,
        bounds: call.write(bounds)?,
        wide: (size_of::<I>() == 8).into(),
        upper: is_upper.into(),
        ..Default::default()
    };
    match queries {
        Items::Stored(queries) => {
            search.queries = call.read(queries)?;
            let kernel = call.kernel(kernels::search(T::TYPE))?;
            let launch = plan(&mut call, &kernel, size_of::<T>(), &mut search)?;
            // SAFETY: each shape fits its buffer, and there is a result for each query.
            unsafe { call.launch(&kernel, launch, &search) }
        }
        Items::Computed(formula) => {
            let queries = formula.bind(&mut call, &query_shape)?;
            let declaration = Declaration { name: "search", header: "jit/search", max_threads: SEARCH_MAX_THREADS };
            // The kernel has two searches, another for single queries, and a sample.
            let formula = Named { name: "Formula", formula, copies: 2 * SEARCH_BATCH as usize + 3 };
            let body = format_args!("fused_search<Formula, {}, {}>", T::TYPE.unsigned(), search.order.float_sign != 0);
            let kernel = call.fused_kernel(declaration, &[Some(formula)], body)?;
            let launch = plan(&mut call, &kernel, size_of::<T>(), &mut search)?;
            // SAFETY: as above.
            unsafe { call.launch(&kernel, launch, &FusedSearchArguments { queries, search }) }
        }
    }
}

/// Also sets the levels of the tree, and any room for an index.
fn plan<A>(call: &mut Call, kernel: &Kernel<A>, item_bytes: usize, search: &mut SearchArguments) -> Result<Launch> {
    let (sorted, queries) = (search.sorted_shape.longest, search.query_shape.longest);
    // Few queries get a thread each, in small blocks, to spread over the card. Their tree is soon filled, and any other
    // has no more nodes than its block has queries.
    let (multiprocessors, key_bytes) = (u64::from(call.device().multiprocessors), item_bytes.max(4) as u64);
    let are_few = queries <= MOST_SINGLE_QUERIES * multiprocessors;
    let batches = if are_few { queries } else { queries.div_ceil(SEARCH_BATCH.into()) };
    // Every multiprocessor gets a block, and each of those about as many rounds.
    let rounds = batches.div_ceil(multiprocessors * u64::from(SEARCH_MAX_THREADS)).max(1);
    let threads = batches.div_ceil(multiprocessors * rounds).next_multiple_of(WARP_SIZE.into()).max(64);
    let block_queries = if are_few { 64 } else { (queries / multiprocessors).max(threads * u64::from(SEARCH_BATCH)) };
    let most_nodes = u64::from(MOST_TREE_BYTES.min(kernel.max_shared())) / key_bytes;
    search.levels = block_queries.min(2 * sorted + 1).min(most_nodes).ilog2();

    // The lengths on the device may be less than these, and the kernel asks again.
    let can_pay =
        sorted >> search.levels >= INDEX_LEAST_LEAF.into() && sorted / u64::from(INDEX_ITEMS_PER_QUERY) < queries;
    let cooperative = can_pay && queries >= LEAST_INDEXED_QUERIES * multiprocessors;
    if cooperative {
        let padded = |level| (sorted >> (level * INDEX_NODE_BITS)) + (1 << INDEX_NODE_BITS);
        let keys: u64 = (1..=sorted.ilog2() / INDEX_NODE_BITS).map(padded).sum();
        search.index = call.scratch((keys * key_bytes) as usize)?;
        search.barrier = call.state("search barrier", size_of::<u32>())?;
    }
    let launch = Launch {
        shared: (key_bytes << search.levels) as u32,
        pdl: true,
        cooperative,
        ..Launch::new(0, threads as u32)
    };
    Ok(Launch { blocks: batches.div_ceil(threads).min(kernel.resident_blocks(launch)?.into()), ..launch })
}
