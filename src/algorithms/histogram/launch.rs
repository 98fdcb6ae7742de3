//! Checks and launches a histogram.

use super::bins::Edges;
use super::even::{edge_rounding, even_edges, integer_range};
use crate::algorithms::common::sizes::VECTOR_BYTES;
use crate::algorithms::elementwise::launch::launch_sequence;
use crate::algorithms::jit::{AnyColumn, Declaration, Items, Named};
use crate::call::Call;
use crate::runtime::abi::{
    BIN_CACHE_BYTES, FusedHistogramArguments, HISTOGRAM_MAX_THREADS, HistogramArguments, Mirrored,
};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{HistogramPolicy, Size};
use crate::types::buffer::Write;
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Result, kernels};

pub(super) fn histogram<'a>(
    gpu: &'a Gpu,
    (items, segmentation): AnyColumn<'a>,
    item: Type,
    edges: Edges<'a>,
    counts: &'a mut dyn Write,
) -> Result<()> {
    let (mut call, bins) = (gpu.call()?, counts.items());
    let shape = call.counted_shape(segmentation, items.count()?)?;
    let (order, counts) = (item.order(false), call.write(counts)?);
    let mut arguments = HistogramArguments { shape, order, counts, bins: bins as u32, ..Default::default() };
    // The built-in kernel, and the binning that it has.
    let (entry, binning) = match edges {
        Edges::Integers => {
            Error::check(!item.is_float(), "the items", "integers, for integer bins")?;
            (kernels::histogram_integer(item), "IntegerBins")
        }
        Edges::Even { low, high } => {
            arguments.even = even_edges(low, high, bins)?;
            let rounding = edge_rounding(item, arguments.even);
            arguments.rounding = rounding.unwrap_or_default();
            match rounding {
                Some(_) => (kernels::histogram_rounded(item), "RoundedBins"),
                None => (kernels::histogram_even(item), "EvenBins"),
            }
        }
        Edges::EvenIntegers { low, high } => {
            arguments.range = integer_range(item, low, high, bins)?;
            (kernels::histogram_exact(item), "ExactBins")
        }
        Edges::Given(edges) => {
            arguments.edges = call.read(edges)?;
            (kernels::histogram_edge(item), "EdgeBins")
        }
    };
    match items {
        Items::Stored(items) => {
            arguments.items = call.read(items)?;
            let kernel = call.kernel(entry)?;
            // SAFETY: the shape fits the items, and there is a count for each bin and an edge more.
            unsafe { launch(&mut call, &kernel, item.bytes, arguments, |arguments| arguments) }
        }
        Items::Computed(formula) => {
            let (items, at_once) = (formula.bind(&mut call, &shape)?, formula.vector_items(item.bytes));
            let declaration =
                Declaration { name: "histogram", header: "jit/histogram", max_threads: HISTOGRAM_MAX_THREADS };
            let formula = Named { name: "Formula", formula, copies: item.bytes.min(4) * at_once + 3 };
            let body = format_args!("fused_histogram<Formula, {binning}, {}, {at_once}>", item.unsigned());
            let kernel = call.fused_kernel(declaration, &[Some(formula)], body)?;
            let widest = VECTOR_BYTES as usize / at_once;
            // SAFETY: as above.
            unsafe {
                launch(&mut call, &kernel, widest, arguments, |histogram| FusedHistogramArguments { items, histogram })
            }
        }
    }
}

/// Zeroes the counts, and runs a kernel that loads items of up to `item_bytes`. `complete` gives its arguments.
///
/// # Safety
///
/// Those arguments must keep the kernel within the call's buffers.
unsafe fn launch<A: Mirrored>(
    call: &mut Call,
    kernel: &Kernel<A>,
    item_bytes: usize,
    mut arguments: HistogramArguments,
    complete: impl FnOnce(HistogramArguments) -> A,
) -> Result<()> {
    let (shape, bins) = (arguments.shape, arguments.bins as usize);
    let default = HistogramPolicy { threads: HISTOGRAM_MAX_THREADS, vectors: if bins <= 1024 { 2 } else { 4 } };
    let HistogramPolicy { threads, vectors } = call.policy(Size::of(&shape, item_bytes), default);
    // If the bins fit, each block counts in a private copy in shared memory, with one more bin for what it skips.
    let shared = u32::try_from((bins + 1) * size_of::<u32>()).ok().filter(|&bytes| bytes <= kernel.max_shared());
    arguments.is_private = shared.is_some().into();
    let mut launch = Launch { shared: shared.unwrap_or(BIN_CACHE_BYTES), pdl: true, ..Launch::new(1, threads) };
    // Each block ends with an atomic for every bin, so fewer blocks with more items are quicker.
    let wanted = (shape.longest * item_bytes as u64).div_ceil(u64::from(threads * vectors) * VECTOR_BYTES);
    launch.blocks = wanted.min(kernel.resident_blocks(launch)?.into());

    // The kernel adds to the counts, so they are zeroed first.
    let all_bins = call.shape(Segmentation::Whole, bins)?;
    // SAFETY: as the caller promised.
    unsafe {
        launch_sequence(call, all_bins, arguments.counts, size_of::<u32>(), (0, 0))?;
        call.launch(kernel, launch, &complete(arguments))
    }
}
