//! Counts the items in each bin.

use std::fmt;
use std::ops::RangeInclusive;

use super::Column;
use super::each::sequence;
use crate::algorithms::fold::VECTOR_BYTES;
use crate::runtime::Launch;
use crate::runtime::abi::{HISTOGRAM_MAX_THREADS, HistogramArguments};
use crate::tuning::{HistogramPolicy, Size};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Buffer, Element, Error, Gpu, Input, Readable, Result, Writable, kernels};

const MAX_BINS: u64 = i32::MAX as u64;

/// The bins of a [`Gpu::histogram`] of `T`. Each holds its lower edge, and only the last holds its upper one too.
#[derive(Clone, Copy)]
pub struct Bins<'a, T> {
    count: usize,
    edges: Edges<'a>,
    item: std::marker::PhantomData<T>,
}

#[derive(Clone, Copy)]
enum Edges<'a> {
    Integers,
    Even { low: f64, high: f64 },
    Given(&'a dyn Read),
}

impl<'a, T> Bins<'a, T> {
    /// For integers: bin `i` counts the items that equal `i`.
    pub fn integers(count: usize) -> Self {
        Self::new(count, Edges::Integers)
    }

    /// Cuts a finite range evenly. As in numpy, items are compared as `f64` with the edges `low + i * width`.
    pub fn even(count: usize, range: RangeInclusive<f64>) -> Self {
        Self::new(count, Edges::Even { low: *range.start(), high: *range.end() })
    }

    /// A bin between each two neighbours. If the edges ever decrease, the counts are unspecified.
    pub fn edges(edges: &'a impl Readable<T>) -> Self {
        Self::new(edges.items().saturating_sub(1), Edges::Given(edges))
    }

    fn new(count: usize, edges: Edges<'a>) -> Self {
        Self { count, edges, item: std::marker::PhantomData }
    }

    fn checked_count(&self) -> Result<usize> {
        Error::check(self.count > 0, "the number of bins", "at least one")?;
        Error::check_limit("the number of bins", self.count as u64, MAX_BINS).map(|()| self.count)
    }
}

impl<T> fmt::Debug for Bins<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bins").field("count", &self.count).finish_non_exhaustive()
    }
}

impl Gpu {
    /// How many items each bin has. NaNs and items outside the bins are skipped. The input is a whole buffer or its
    /// [`first`](crate::first) items.
    ///
    /// ```no_run
    /// use warpkit::{Bins, Gpu};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[0.0, 0.5, 1.0, 7.0, f32::NAN])?;
    /// assert_eq!(gpu.download(&gpu.histogram(&items, Bins::even(2, 0.0..=1.0))?)?, [1, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn histogram<T: Element>(&self, input: impl Input<T>, bins: Bins<T>) -> Result<Buffer<u32>> {
        let mut counts = self.uninit(bins.checked_count()?)?;
        self.histogram_into(input, bins, &mut counts).map(|()| counts)
    }

    /// [`histogram`](Self::histogram) into a buffer of one item for each bin, whose old values do not matter.
    pub fn histogram_into<T: Element>(
        &self,
        input: impl Input<T>,
        bins: Bins<T>,
        counts: &mut impl Writable<u32>,
    ) -> Result<()> {
        Error::check_length("the counts", counts.items(), bins.checked_count()?)?;
        histogram(self, input.parts(), T::TYPE, bins.edges, counts)
    }
}

fn histogram<'a>(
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
            let bin_width = (high - low) / bins as f64;
            // Narrower bins would have edges that round to the same number.
            let is_valid = bin_width.is_normal() && bin_width > 4.0 * f64::EPSILON * low.abs().max(high.abs());
            Error::check(is_valid, "the bins' range", "finite, rising, and wide enough to tell the edges apart")?;
            arguments = HistogramArguments { low, high, bin_width, bins_per_unit: bin_width.recip(), ..arguments };
            kernels::histogram_even(item)
        }
        Edges::Given(edges) => {
            arguments.edges = call.read(edges)?;
            kernels::histogram_edge(item)
        }
    };
    let kernel = call.kernel(entry)?;

    let default = HistogramPolicy { threads: HISTOGRAM_MAX_THREADS, vectors: if bins <= 1024 { 2 } else { 4 } };
    let HistogramPolicy { threads, vectors } = call.policy(Size::of(&shape, item.bytes), default);
    let shared = u32::try_from((bins + 1) * size_of::<u32>()).ok().filter(|&bytes| bytes <= kernel.max_shared());
    arguments.is_private = shared.is_some().into();
    let mut launch = Launch { shared: shared.unwrap_or(0), pdl: true, ..Launch::new(1, threads) };
    // Each block ends with an atomic for every bin, so fewer blocks with more items are quicker.
    let wanted = (shape.longest * item.bytes as u64).div_ceil(u64::from(threads * vectors) * VECTOR_BYTES);
    launch.blocks = wanted.min(kernel.resident_blocks(launch)?.into());

    let all_bins = call.shape(Segmentation::Whole, bins)?;
    // SAFETY: there is a count for each bin, and an edge more.
    unsafe {
        sequence(&call, all_bins, counts, size_of::<u32>(), (0, 0))?;
        call.launch(&kernel, launch, &arguments)
    }
}
