//! Checks and launches the element-wise kernels.

use crate::algorithms::common::column::Column;
use crate::algorithms::common::sizes::widest_word;
use crate::algorithms::jit::{AnyColumn, Declaration, Items, Named};
use crate::call::Call;
use crate::runtime::abi::{
    Address, ELEMENTWISE_BATCH, ELEMENTWISE_THREADS, ElementwiseArguments, FusedRecordArguments, RECORD_MAX_WORDS,
    RECORDS_GATHER, RECORDS_PERMUTE, RECORDS_SCATTER, RecordArguments, Shape,
};
use crate::runtime::{Entry, Launch};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{AnyIndex, Error, Gpu, Result, kernels};

/// What a kernel does with whole items. A fill and a gather have the bytes to fill with.
#[derive(Clone, Copy)]
pub(crate) enum Move<'a> {
    Fill(&'a [u8]),
    Gather(&'a [u8]),
    Scatter {
        item_bytes: usize,
    },
    /// A gather that writes nothing for an index that is out of range.
    Permute {
        item_bytes: usize,
    },
}

pub(super) fn fill<'a>(
    gpu: &'a Gpu,
    (items, segmentation): (&'a mut dyn Write, Segmentation<'a>),
    value: &[u8],
) -> Result<()> {
    let mut call = gpu.call()?;
    let (shape, results) = (call.column_shape(segmentation, items.items())?, call.write(items)?);
    // SAFETY: the shape fits the items.
    unsafe { launch_move(&call, Move::Fill(value), ElementwiseArguments { shape, results, ..Default::default() }) }
}

pub(super) fn gather<I: AnyIndex>(
    gpu: &Gpu,
    items: &dyn Read,
    indices: AnyColumn,
    fill: &[u8],
    results: &mut dyn Write,
) -> Result<()> {
    Error::check_length("results", results.items(), indices.0.count()?)?;
    let mut call = gpu.call()?;
    let (reach, items, results) = (items.items(), call.read(items)?, call.write(results)?);
    let arguments = ElementwiseArguments { items, results, ..indexed::<I>(reach) };
    // SAFETY: there is a result for each index, and the kernel reads no item past its reach.
    unsafe { move_by(call, indices, Move::Gather(fill), arguments) }
}

pub(super) fn scatter<I: AnyIndex>(
    gpu: &Gpu,
    (items, item_bytes): (&dyn Read, usize),
    indices: AnyColumn,
    target: &mut dyn Write,
) -> Result<()> {
    Error::check_length("the items", items.items(), indices.0.count()?)?;
    let mut call = gpu.call()?;
    let (reach, items, results) = (target.items(), call.read(items)?, call.write(target)?);
    let arguments = ElementwiseArguments { items, results, ..indexed::<I>(reach) };
    // SAFETY: there is an item for each index, and the kernel writes no place past its reach.
    unsafe { move_by(call, indices, Move::Scatter { item_bytes }, arguments) }
}

/// # Safety
///
/// With these indices, the reach must keep the move within memory that the call holds.
unsafe fn move_by<'a>(
    mut call: Call<'a>,
    (indices, segmentation): AnyColumn<'a>,
    how: Move,
    mut each: ElementwiseArguments,
) -> Result<()> {
    each.shape = call.column_shape(segmentation, indices.count()?)?;
    let formula = match indices {
        Items::Stored(indices) => {
            each.indices = call.read(indices)?;
            // SAFETY: as the caller promised.
            return unsafe { launch_move(&call, how, each) };
        }
        Items::Computed(formula) => formula,
    };
    let (records, indices) = (as_records(how, each)?, formula.bind(&mut call, &each.shape)?);
    let RecordArguments { words, kind, .. } = records;
    if words == 0 {
        return Ok(());
    }
    let (index_bits, word_bits) = (32 << each.wide, 8 * records.each.item_bytes);
    let kernel = call.fused_kernel(
        Declaration { name: "move_records", header: "jit/records", max_threads: ELEMENTWISE_THREADS },
        &[Some(Named { name: "Formula", formula, copies: ELEMENTWISE_BATCH as usize })],
        format_args!("fused_move_records<Formula, u{index_bits}, u{word_bits}, {words}, {kind}>"),
    )?;
    // SAFETY: as the caller promised.
    unsafe {
        call.launch(&kernel, grid(each.shape.longest * u64::from(words)), &FusedRecordArguments { indices, records })
    }
}

pub(super) fn adjacent_difference(gpu: &Gpu, item: Type, input: Column, results: &mut dyn Write) -> Result<()> {
    Error::check_length("results", results.items(), input.0.items())?;
    let mut call = gpu.call()?;
    let (shape, items) = call.column(input)?;
    let arguments = ElementwiseArguments { shape, items, results: call.write(results)?, ..Default::default() };
    // SAFETY: there is a result for each item.
    unsafe { launch(&call, kernels::adjacent_difference(item), &arguments) }
}

/// The arguments for indices `I` into `len` items. A negative index, read as unsigned, is past their reach.
pub(crate) fn indexed<I: AnyIndex>(len: usize) -> ElementwiseArguments {
    let (reach, wide) = ((I::LARGEST + 1).min(len as u64), (size_of::<I>() == 8).into());
    ElementwiseArguments { reach, wide, ..Default::default() }
}

pub(super) fn iota<'a>(
    gpu: &'a Gpu,
    (items, segmentation): (&'a mut dyn Write, Segmentation<'a>),
    item_bytes: usize,
) -> Result<()> {
    let mut call = gpu.call()?;
    let (shape, items) = (call.column_shape(segmentation, items.items())?, call.write(items)?);
    // SAFETY: the shape fits the items.
    unsafe { launch_sequence(&call, shape, items, item_bytes, (0, 1)) }
}

/// Moves each item in one access if its size and the buffers' addresses allow that, and else as a record of words.
///
/// # Safety
///
/// The shape and the reach must keep the move within memory that the call holds.
pub(crate) unsafe fn launch_move(call: &Call, how: Move, each: ElementwiseArguments) -> Result<()> {
    let records = as_records(how, each)?;
    let entry = match (how, records.words) {
        (Move::Fill(_), 1) => kernels::elementwise_sequence(),
        (Move::Gather(_), 1) => kernels::elementwise_gather(),
        (Move::Scatter { .. }, 1) => kernels::elementwise_scatter(),
        (_, words) => {
            let launch = grid(each.shape.longest * u64::from(words));
            // SAFETY: as the caller promised.
            return unsafe { call.launch(&call.kernel(kernels::elementwise_records())?, launch, &records) };
        }
    };
    // SAFETY: as the caller promised.
    unsafe { launch(call, entry, &records.each) }
}

pub(crate) fn check_record_size(bytes: usize) -> Result<()> {
    Error::check_limit("an item's size", bytes as u64, 8 * u64::from(RECORD_MAX_WORDS))
}

/// Cuts the items into the widest words that both buffers are aligned for.
fn as_records(how: Move, mut each: ElementwiseArguments) -> Result<RecordArguments> {
    let (value, bytes, kind) = match how {
        Move::Fill(value) | Move::Gather(value) => (value, value.len(), RECORDS_GATHER),
        Move::Scatter { item_bytes } => (&[][..], item_bytes, RECORDS_SCATTER),
        Move::Permute { item_bytes } => (&[][..], item_bytes, RECORDS_PERMUTE),
    };
    check_record_size(bytes)?;
    let mut fill = [0u64; RECORD_MAX_WORDS as usize];
    bytemuck::bytes_of_mut(&mut fill)[..value.len()].copy_from_slice(value);
    each.value = fill[0];
    each.item_bytes = widest_word(&[each.items, each.results, bytes as u64], 8) as u32;
    Ok(RecordArguments { each, fill, words: bytes as u32 / each.item_bytes, kind })
}

/// Writes the bits `value`, `value + step` and so on.
///
/// # Safety
///
/// The call must hold `results`, and the shape must fit them.
pub(crate) unsafe fn launch_sequence(
    call: &Call,
    shape: Shape,
    results: Address,
    item_bytes: usize,
    (value, step): (u64, u64),
) -> Result<()> {
    let arguments =
        ElementwiseArguments { shape, results, value, step, item_bytes: item_bytes as u32, ..Default::default() };
    // SAFETY: the caller vouches for the only buffer.
    unsafe { launch(call, kernels::elementwise_sequence(), &arguments) }
}

/// # Safety
///
/// The arguments must keep that kernel within memory that the call holds.
unsafe fn launch(call: &Call, entry: Entry<ElementwiseArguments>, arguments: &ElementwiseArguments) -> Result<()> {
    // SAFETY: the caller vouches for the arguments.
    unsafe { call.launch(&call.kernel(entry)?, grid(arguments.shape.longest), arguments) }
}

fn grid(places: u64) -> Launch {
    let blocks = places.div_ceil((ELEMENTWISE_THREADS * ELEMENTWISE_BATCH).into());
    Launch { pdl: true, ..Launch::new(blocks, ELEMENTWISE_THREADS) }
}
