//! The best k items of each segment.

use super::sieve::Sieve;
use super::sort_launch;
use crate::call::Call;
use crate::runtime::abi::*;
use crate::runtime::{Kernel, Launch};
use crate::tuning::{Size, TopKPolicy};
use crate::types::buffer::{Read, Write};
use crate::types::element::{Kind, Type};
use crate::types::shape::Segmentation;
use crate::{Buffer, Element, Error, Gpu, Index, Input, Order, Readable, Result, Writable, kernels};

/// A row up to this long is fetched into L2 while the one before it is sorted. A wave of longer ones would not fit.
const PREFETCHED_ROW_BYTES: u64 = 128 << 10;

/// Which items [`Gpu::top_k`] picks. A plain `k` converts to [`TopK::largest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopK {
    /// How many items to take from each segment.
    pub k: usize,
    /// Whether the smallest items are the best.
    pub smallest: bool,
    /// Whether they must come out best first.
    pub sorted: bool,
    /// The index of each segment's first item.
    pub first_index: u64,
}

impl TopK {
    /// The `k` largest items, largest first.
    pub fn largest(k: usize) -> Self {
        Self { k, smallest: false, sorted: true, first_index: 0 }
    }

    /// The `k` smallest items, smallest first.
    pub fn smallest(k: usize) -> Self {
        Self { smallest: true, ..Self::largest(k) }
    }

    /// Allows any order, which saves a sort when k is in the thousands. The order is still the same on every run.
    #[must_use]
    pub fn unsorted(self) -> Self {
        Self { sorted: false, ..self }
    }

    /// Counts indices from `first_index`, as for a shard of a vocabulary that starts there.
    #[must_use]
    pub fn first_index(self, first_index: u64) -> Self {
        Self { first_index, ..self }
    }
}

impl From<usize> for TopK {
    fn from(k: usize) -> Self {
        Self::largest(k)
    }
}

/// What [`Gpu::top_k`] returns: k items for each segment, one segment after another.
#[derive(Debug)]
#[non_exhaustive]
pub struct Top<T> {
    /// The items, with their own bits.
    pub values: Buffer<T>,
    /// Where each stands in its segment.
    pub indices: Buffer<u32>,
}

impl Gpu {
    /// Finds the best k items of each segment, and their indices.
    ///
    /// The result is exact, and the same on every run. Items compare in [`Element`]'s order, and the smaller index wins
    /// a tie. `k` may be as large as a row. A segment whose length is on the device may turn out shorter than `k`: its
    /// result is then padded with [`Index::NONE`] and the worst value of the order.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.1f32, 0.7, 0.2, 0.9, 0.0, 0.9])?;
    /// let top = gpu.top_k(rows(&logits, 3), 2)?;
    /// assert_eq!(gpu.download(&top.indices)?, [1, 2, 0, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn top_k<T: Element>(&self, input: impl Input<T>, k: impl Into<TopK>) -> Result<Top<T>> {
        let (options, (items, cut)) = (k.into(), input.parts());
        let len = output_len(cut, items.items(), options.k)?;
        let mut top = Top { values: self.uninit(len)?, indices: self.uninit(len)? };
        self.top_k_into(input, options, &mut top.values, &mut top.indices)?;
        Ok(top)
    }

    /// [`top_k`](Self::top_k) into buffers of k items for each segment. The indices may be `u32` or `u64`.
    pub fn top_k_into<T: Element, I: Index>(
        &self,
        input: impl Input<T>,
        k: impl Into<TopK>,
        values: &mut impl Writable<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        top_k(self, T::TYPE, input.parts(), None, k.into(), values, (indices, I::NONE.into()))
    }

    /// [`top_k_into`](Self::top_k_into) that reports the caller's own index for each item, [`Index::NONE`] included.
    ///
    /// `indices_of_items` is laid out as the items are. It has no say in ties, which the earlier item wins.
    pub fn top_k_indexed_into<T: Element, I: Index>(
        &self,
        input: impl Input<T>,
        indices_of_items: &impl Readable<I>,
        k: impl Into<TopK>,
        values: &mut impl Writable<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        top_k(self, T::TYPE, input.parts(), Some(indices_of_items), k.into(), values, (indices, I::NONE.into()))
    }
}

fn output_len(cut: Segmentation, len: usize, k: usize) -> Result<usize> {
    let count = cut.count(len)?;
    if let Segmentation::Whole | Segmentation::Rows { .. } = cut {
        Error::check_limit("k", k as u64, cut.longest(len) as u64)?;
    }
    Error::check_limit("k", k as u64, MAX_RANKED_ROW)?;
    Ok(count.saturating_mul(k))
}

fn top_k(
    gpu: &Gpu,
    item: Type,
    (items, cut): (&dyn Read, Segmentation),
    indices_of_items: Option<&dyn Read>,
    options: TopK,
    values: &mut dyn Write,
    (indices, none): (&mut dyn Write, u64),
) -> Result<()> {
    let len = items.items();
    let outputs = output_len(cut, len, options.k)?;
    Error::check_length("values", values.items(), outputs)?;
    Error::check_length("indices", indices.items(), outputs)?;
    cut.check_indices_reach(len, none)?;
    Error::check_limit("first_index", options.first_index, none - cut.longest(len) as u64)?;
    if let Some(own) = indices_of_items {
        Error::check_length("the items' indices", own.items(), len)?;
        Error::check(options.first_index == 0, "first_index", "0 when the items have indices of their own")?;
    }
    if outputs == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let arguments = TopKArguments {
        shape: call.shape(cut, len)?,
        items: call.read(items)?,
        values: call.write(values)?,
        indices: call.write(indices)?,
        indices_of_items: indices_of_items.map_or(Ok(0), |own| call.read(own))?,
        wide: (none == u64::MAX).into(),
        ..Default::default()
    };
    // SAFETY: the lengths are checked above.
    unsafe { select(&mut call, item, options, arguments) }
}

/// # Safety
///
/// The arguments' shape must fit their items, and their outputs must hold k, at least 1, for each segment.
pub(super) unsafe fn select(call: &mut Call, item: Type, options: TopK, buffers: TopKArguments) -> Result<()> {
    let arguments = TopKArguments {
        order: item.order(options.smallest),
        padding: worst_bits(item, options.smallest),
        k: options.k as u32,
        first_index: options.first_index,
        ..buffers
    };
    let shape = arguments.shape;
    if shape.kind == SHAPE_ROWS && shape.longest <= TOP_K_WARP_ROW && options.k <= 32 {
        let kernel = call.kernel(kernels::top_k_short(item))?;
        // SAFETY: the shape fits the items, and the outputs hold k for each row.
        return unsafe {
            call.launch(&kernel, Launch { pdl: true, ..Launch::new(shape.count.div_ceil(4), 128) }, &arguments)
        };
    }
    if sift(call, item, arguments)? || !options.sorted {
        return Ok(());
    }

    // The result is in index order, with any padding last, so a stable sort finishes it.
    let order = if options.smallest { Order::ASCENDING } else { Order::DESCENDING };
    let in_place = |output| SortBuffers { input: output, alternate: 0, output };
    let sort = SortArguments {
        shape: call
            .shape(Segmentation::Rows { columns: options.k, stride: options.k }, shape.count as usize * options.k)?,
        keys: in_place(arguments.values),
        values: in_place(arguments.indices),
        value_bytes: 4 << arguments.wide,
        ..order.arguments(item)?
    };
    // SAFETY: the outputs are those rows.
    unsafe { sort_launch::run(call, item, sort) }
}

/// Runs the sieve, first over parts of the segments if one could keep a cluster busy while the card idles. Returns
/// whether the result is sorted.
fn sift(call: &mut Call, item: Type, mut arguments: TopKArguments) -> Result<bool> {
    let kernel = call.kernel(kernels::top_k(item))?;
    let (shape, k) = (arguments.shape, u64::from(arguments.k));
    let ragged = shape.kind == SHAPE_SEGMENTS;
    let size = Size::of(&shape, item.bytes);
    let mut launch = plan(call, &kernel, size, k)?;

    // A part is one block's fair share, unless that is too little to be worth a second launch. Blocks that are sized
    // for a batch's average segment may be small, and then many of them share a multiprocessor.
    let block = Launch { cluster: 1, ..launch };
    let blocks = if ragged { kernel.resident_blocks(block)?.max(1) } else { call.device().multiprocessors };
    let share = size.rows * size.length / u64::from(blocks);
    let part = share.max(u64::from(64 * block.threads)).max(8 * k).min(MAX_RANKED_ROW / 2);
    if shape.longest >= (2 * u64::from(launch.cluster) * part).min(MAX_RANKED_ROW) {
        let parts = shape.longest / part;
        let slots = if ragged { parts } else { shape.count * parts };
        Error::check_limit("k, in a segment this long,", k, MAX_RANKED_ROW / parts)?;
        arguments.part = part;
        arguments.slot_values = call.scratch((slots * k) as usize * item.bytes)?;
        arguments.slot_indices = call.scratch((slots * k) as usize * size_of::<u64>())?;
        let first = plan(call, &kernel, Size { rows: slots, length: part, ..size }, k)?;
        if !ragged {
            launch = plan(call, &kernel, Size { length: parts * k, ..size }, k)?;
        }

        // Started early, the parts would crowd the multiprocessors that the last launch leaves free.
        let first = Launch { pdl: false, ..first };
        // SAFETY: the shape fits the items, and the scratch holds k for each slot.
        unsafe { call.launch(&kernel, first, &TopKArguments { fills_slots: 1, ..arguments })? };
    } else if shape.kind == SHAPE_ROWS && shape.longest * item.bytes as u64 <= PREFETCHED_ROW_BYTES {
        arguments.ahead = kernel.resident_blocks(launch)? / launch.cluster;
    }
    // SAFETY: the shape fits the items, and the outputs hold k for each segment.
    unsafe { call.launch(&kernel, launch, &arguments)? };
    Ok(k.min(shape.longest) <= u64::from(GROUPS_PER_THREAD * launch.threads))
}

fn plan(call: &Call, kernel: &Kernel<TopKArguments>, size: Size, k: u64) -> Result<Launch> {
    // With two cells for each of the k, few enough items survive.
    let least_threads = (2 * k / u64::from(GROUPS_PER_THREAD)).clamp(128, 1024).next_power_of_two() as u32;
    let sieve = Sieve { kernel, device: call.device(), size, least_threads };
    let (threads, cluster) = sieve.default_shape()?;
    let policy = call.policy(size, TopKPolicy { threads, cluster });
    // A policy whose blocks are too small for this k was tuned for other work.
    if policy.threads < least_threads {
        sieve.launch(threads, cluster)
    } else {
        sieve.launch(policy.threads, policy.cluster)
    }
}

/// The value that no other is worse than.
fn worst_bits(item: Type, smallest: bool) -> u64 {
    let order = item.order(true);
    match item.kind {
        Kind::Float { infinity } if !smallest => order.sign | infinity,
        _ => order.sign ^ if smallest { order.flip } else { 0 },
    }
}
