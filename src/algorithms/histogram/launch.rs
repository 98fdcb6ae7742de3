//! Checks and launches a histogram.

use super::bins::Edges;
use super::even::{edge_rounding, even_edges, integer_range};
use crate::algorithms::common::column::Column;
use crate::algorithms::common::sizes::VECTOR_BYTES;
use crate::algorithms::elementwise::launch::launch_sequence;
use crate::runtime::Launch;
use crate::runtime::abi::{BIN_CACHE_BYTES, HISTOGRAM_MAX_THREADS, HistogramArguments};
use crate::tuning::{HistogramPolicy, Size};
use crate::types::buffer::Write;
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Result, kernels};

pub(super) fn histogram<'a>(
    gpu: &'a Gpu,
    column: Column<'a>,
    item: Type,
    edges: Edges<'a>,
    counts: &'a mut dyn Write,
) -> Result<()> {
    let (mut call, bins) = (gpu.call()?, counts.items());
    let (shape, items) = call.counted_column(column)?;
    let (order, counts) = (item.order(false), call.write(counts)?);
    let mut arguments = HistogramArguments { shape, order, items, counts, bins: bins as u32, ..Default::default() };
    let entry = match edges {
        Edges::Integers => {
            Error::check(!item.is_float(), "the items", "integers, for integer bins")?;
            kernels::histogram_integer(item)
        }
        Edges::Even { low, high } => {
            arguments.even = even_edges(low, high, bins)?;
            let rounding = edge_rounding(item, arguments.even);
            arguments.rounding = rounding.unwrap_or_default();
            if rounding.is_some() { kernels::histogram_rounded(item) } else { kernels::histogram_even(item) }
        }
        Edges::EvenIntegers { low, high } => {
            arguments.range = integer_range(item, low, high, bins)?;
            kernels::histogram_exact(item)
        }
        Edges::Given(edges) => {
            arguments.edges = call.read(edges)?;
            kernels::histogram_edge(item)
        }
    };
    let kernel = call.kernel(entry)?;

    let default = HistogramPolicy { threads: HISTOGRAM_MAX_THREADS, vectors: if bins <= 1024 { 2 } else { 4 } };
    let HistogramPolicy { threads, vectors } = call.policy(Size::of(&shape, item.bytes), default);
    // If the bins fit, each block counts in a private copy in shared memory, with one more bin for what it skips.
    let shared = u32::try_from((bins + 1) * size_of::<u32>()).ok().filter(|&bytes| bytes <= kernel.max_shared());
    arguments.is_private = shared.is_some().into();
    let mut launch = Launch { shared: shared.unwrap_or(BIN_CACHE_BYTES), pdl: true, ..Launch::new(1, threads) };
    // Each block ends with an atomic for every bin, so fewer blocks with more items are quicker.
    let wanted = (shape.longest * item.bytes as u64).div_ceil(u64::from(threads * vectors) * VECTOR_BYTES);
    launch.blocks = wanted.min(kernel.resident_blocks(launch)?.into());

    // The kernel adds to the counts, so they are zeroed first.
    let all_bins = call.shape(Segmentation::Whole, bins)?;
    // SAFETY: there is a count for each bin, and an edge more.
    unsafe {
        launch_sequence(&call, all_bins, counts, size_of::<u32>(), (0, 0))?;
        call.launch(&kernel, launch, &arguments)
    }
}
