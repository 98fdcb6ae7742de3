//! Checks and launches the kernels that move whole rows.

use crate::algorithms::common::sizes::{VECTOR_BYTES, widest_word};
use crate::call::Call;
use crate::runtime::abi::{Address, COMBINE_BATCH, GATHER_BATCH, ROWS_THREADS, RowsArguments, SHAPE_ROWS, Shape};
use crate::runtime::{Entry, Launch};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{AnyIndex, Error, Gpu, Result, kernels};

type Parts<'a> = (&'a dyn Read, Segmentation<'a>);

/// The items in `count` of the rows of `items`.
pub(super) fn items_in_rows((items, segmentation): Parts, count: usize) -> Result<usize> {
    segmentation.check_equal_rows("the rows to gather")?;
    let len = segmentation.longest(items.items()).checked_mul(count);
    len.ok_or(Error::TooLarge { what: "the results' length", size: u64::MAX, limit: u64::MAX - 1 })
}

pub(super) fn gather<I: AnyIndex>(
    gpu: &Gpu,
    (item, items): (Type, Parts),
    indices: Parts,
    repeats: usize,
    results: &mut dyn Write,
) -> Result<()> {
    Error::check(repeats > 0, "repeats", "at least 1")?;
    Error::check_length("results", results.items(), items_in_rows(items, indices.0.items())?)?;
    let mut call = gpu.call()?;
    let (shape, indices) = call.column(indices)?;
    let mut arguments = describe::<I>(&mut call, (item, items), (shape, indices), repeats, results)?;
    let bytes = word_bytes(&arguments);
    in_words(&mut arguments, bytes);
    // SAFETY: there is a row of results for each index, and the kernel reads no row past its reach.
    unsafe { launch(&call, kernels::rows_gather(), arguments, shape.longest, (GATHER_BATCH, 1)) }
}

pub(super) fn combine<I: AnyIndex>(
    gpu: &Gpu,
    (item, items): (Type, Parts),
    (indices, segmentation): Parts,
    weights: &dyn Read,
    results: &mut dyn Write,
) -> Result<()> {
    segmentation.check_equal_rows("the indices to combine")?;
    let mut call = gpu.call()?;
    let shape = call.shape(segmentation, indices.items())?;
    debug_assert_eq!(shape.kind, SHAPE_ROWS);
    Error::check_length("weights", weights.items(), indices.items())?;
    Error::check_length("results", results.items(), items_in_rows(items, shape.count as usize)?)?;
    let (indices, weights) = (call.read(indices)?, call.read(weights)?);
    let mut arguments =
        RowsArguments { weights, ..describe::<I>(&mut call, (item, items), (shape, indices), 1, results)? };
    let bytes = if word_bytes(&arguments) == VECTOR_BYTES { VECTOR_BYTES } else { item.bytes as u64 };
    in_words(&mut arguments, bytes);
    // SAFETY: there is a weight for each index and a row of results for each row of those, and the kernel reads no row
    // past its reach.
    unsafe { launch(&call, kernels::rows_combine(item), arguments, shape.count, (1, COMBINE_BATCH)) }
}

/// The arguments, in words of one byte.
fn describe<'a, I: AnyIndex>(
    call: &mut Call<'a>,
    (item, (items, segmentation)): (Type, Parts<'a>),
    (shape, indices): (Shape, Address),
    repeats: usize,
    results: &'a mut dyn Write,
) -> Result<RowsArguments> {
    let (rows, bytes) = (call.shape(segmentation, items.items())?, item.bytes as u64);
    Ok(RowsArguments {
        shape,
        items: call.read(items)?,
        indices,
        results: call.write(results)?,
        reach: rows.count.saturating_mul(repeats as u64).min(I::LARGEST + 1),
        // One row's stride may be any number.
        stride: if rows.count > 1 { rows.stride * bytes } else { 0 },
        row_words: rows.longest.saturating_mul(bytes),
        repeats: repeats as u64,
        wide: (size_of::<I>() == 8).into(),
        ..Default::default()
    })
}

fn word_bytes(in_bytes: &RowsArguments) -> u64 {
    widest_word(&[in_bytes.items, in_bytes.results, in_bytes.stride, in_bytes.row_words], VECTOR_BYTES)
}

fn in_words(arguments: &mut RowsArguments, word_bytes: u64) {
    arguments.stride /= word_bytes;
    arguments.row_words /= word_bytes;
    arguments.word_bytes = word_bytes as u32;
}

/// Gives each thread `batch` words of one of the `rows` of the results, and a row at least `least_threads`.
///
/// # Safety
///
/// The arguments must keep that kernel within memory that the call holds.
unsafe fn launch(
    call: &Call,
    entry: Entry<RowsArguments>,
    arguments: RowsArguments,
    rows: u64,
    (batch, least_threads): (u32, u32),
) -> Result<()> {
    let row_threads = arguments.row_words.div_ceil(batch.into());
    let threads = row_threads.clamp(least_threads.into(), ROWS_THREADS.into()).next_power_of_two();
    let pieces = row_threads.div_ceil(threads);
    let blocks = rows.div_ceil(u64::from(ROWS_THREADS) / threads) * pieces;
    // More pieces than a `u32` holds are more blocks than a launch takes.
    let arguments = RowsArguments { pieces: pieces as u32, log_threads: threads.ilog2(), ..arguments };
    // SAFETY: the caller vouches for the arguments.
    unsafe { call.launch(&call.kernel(entry)?, Launch { pdl: true, ..Launch::new(blocks, ROWS_THREADS) }, &arguments) }
}
