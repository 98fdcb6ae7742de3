//! Checks a top-k or a k-th value, and turns it into a [`Selection`].

use super::axis::select_along;
use super::options::{TopIndices, TopK};
use super::rank::Rank;
use super::selection::{Selection, Wanted};
use super::strategy::select;
use crate::algorithms::jit::AnyColumn;
use crate::call::Call;
use crate::runtime::abi::{MAX_RANKED_ROW, TopKArguments};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::{Axis, Segmentation};
use crate::{Error, Gpu, Result};

/// Every few ranks take a launch, so this bounds the time that a call spends on the host.
const MAX_RANKS: u64 = 1 << 16;

pub(super) struct Outputs<'a> {
    pub values: Option<&'a mut dyn Write>,
    /// With the greatest index that their type holds.
    pub indices: (&'a mut dyn Write, u64),
}

impl<'a> Outputs<'a> {
    /// Checks that they hold `len` results, and that the indices reach from `first_index` over `longest` items.
    fn check(&self, len: usize, first_index: u64, longest: usize) -> Result<()> {
        let reach = self.indices.1 + 1;
        self.values.as_ref().map_or(Ok(()), |values| Error::check_length("values", values.items(), len))?;
        Error::check_length("indices", self.indices.0.items(), len)?;
        Error::check_limit("a segment's length, with 32-bit indices,", longest as u64, reach)?;
        Error::check_limit("first_index", first_index, reach - longest as u64)
    }

    /// The arguments that name the buffers, and the axis of [`Call::shape_or_axis`].
    fn arguments(self, call: &mut Call<'a>, item: Type, input: AnyColumn<'a>) -> Result<(TopKArguments, Option<Axis>)> {
        let ((items, segmentation), (indices, largest_index)) = (input, self.indices);
        let (shape, axis) = call.shape_or_axis(segmentation, items.count()?)?;
        let arguments = TopKArguments {
            shape,
            items: call.in_memory(items, item, (shape, axis))?,
            values: self.values.map_or(Ok(0), |values| call.write(values))?,
            indices: call.write(indices)?,
            largest_index,
            wide: (largest_index > u32::MAX.into()).into(),
            ..Default::default()
        };
        Ok((arguments, axis))
    }
}

/// The length of every segment, if the host knows it.
fn known_length(segmentation: Segmentation, len: usize) -> Option<usize> {
    (segmentation.has_equal_rows() || matches!(segmentation, Segmentation::Axis(_))).then(|| segmentation.longest(len))
}

pub(super) fn output_len(segmentation: Segmentation, len: usize, k: usize, has_values: bool) -> Result<usize> {
    let count = segmentation.count(len)?;
    if has_values && let Some(length) = known_length(segmentation, len) {
        Error::check_limit("k", k as u64, length as u64)?;
    }
    Error::check_limit("k", k as u64, MAX_RANKED_ROW)?;
    Ok(count.saturating_mul(k))
}

pub(super) fn rank_output_len(segmentation: Segmentation, len: usize, ranks: &[Rank]) -> Result<usize> {
    let count = segmentation.count(len)?;
    Error::check_limit("the number of ranks", ranks.len() as u64, MAX_RANKS)?;
    Error::check_limit("a segment's length, for a k-th value,", segmentation.longest(len) as u64, MAX_RANKED_ROW)?;
    ranks.iter().try_for_each(|rank| rank.check(known_length(segmentation, len)))?;
    Ok(count.saturating_mul(ranks.len()))
}

pub(super) fn top_k(
    gpu: &Gpu,
    item: Type,
    (items, segmentation): AnyColumn,
    indices_of_items: Option<&dyn Read>,
    TopIndices { top_k: options, page_table }: TopIndices,
    outputs: Outputs,
) -> Result<()> {
    let len = items.count()?;
    let results = output_len(segmentation, len, options.k, outputs.values.is_some())?;
    outputs.check(results, options.first_index, segmentation.longest(len))?;
    if let Some(own) = indices_of_items {
        Error::check_length("the items' indices", own.items(), len)?;
        Error::check(options.first_index == 0, "first_index", "0 when the items have indices of their own")?;
    }
    if let Some(table) = page_table {
        table.check(segmentation.count(len)?, segmentation.longest(len))?;
        Error::check(options.first_index == 0, "first_index", "0 with a page table")?;
    }
    if results == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let outputs =
        Outputs { values: outputs.values.map(|values| values as _), indices: (outputs.indices.0, outputs.indices.1) };
    let (buffers, axis) = outputs.arguments(&mut call, item, (items, segmentation))?;
    let buffers = TopKArguments {
        indices_of_items: indices_of_items.map_or(Ok(0), |own| call.read(own))?,
        page_table: page_table.map_or(Ok(Default::default()), |table| table.arguments(&mut call))?,
        ..buffers
    };
    // SAFETY: the lengths are checked above.
    unsafe { select_along(&mut call, selection_of(item, options, buffers), axis) }
}

/// Of `buffers`, only the shape and what describes the buffers count.
///
/// # Safety
///
/// As for [`Selection::new`].
pub(crate) unsafe fn launch_top_k(call: &mut Call, item: Type, options: TopK, buffers: TopKArguments) -> Result<()> {
    // SAFETY: as the caller promised.
    select(call, unsafe { selection_of(item, options, buffers) })
}

/// # Safety
///
/// As for [`Selection::new`].
unsafe fn selection_of(item: Type, options: TopK, buffers: TopKArguments) -> Selection<'static> {
    let wanted = match options.sorted {
        _ if buffers.values == 0 => Wanted::IndexOrder,
        true => Wanted::BestFirst,
        false => Wanted::AnyOrder,
    };
    let arguments = TopKArguments { k: options.k as u32, first_index: options.first_index, ..buffers };
    // SAFETY: as the caller promised.
    unsafe { Selection::new(item, options.smallest, wanted, arguments) }
}

pub(super) fn kth_value(
    gpu: &Gpu,
    item: Type,
    (items, segmentation): AnyColumn,
    ranks: &[Rank],
    values: &mut dyn Write,
    indices: (&mut dyn Write, u64),
) -> Result<()> {
    let len = items.count()?;
    let results = rank_output_len(segmentation, len, ranks)?;
    let outputs = Outputs { values: Some(values), indices: (indices.0, indices.1) };
    outputs.check(results, 0, segmentation.longest(len))?;
    if results == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let (buffers, axis) = outputs.arguments(&mut call, item, (items, segmentation))?;
    let arguments = TopKArguments { k: ranks.len() as u32, ..buffers };
    // SAFETY: the lengths are checked above.
    unsafe { select_along(&mut call, Selection::new(item, true, Wanted::Ranks(ranks), arguments), axis) }
}
