//! Checks and launches a merge.

use crate::algorithms::common::sizes::WARP_SIZE;
use crate::algorithms::radix_sort::arguments::checked_value_bytes;
use crate::call::Call;
use crate::runtime::abi::{MERGE_ITEMS, MERGE_THREADS, MERGE_WIDE_ITEMS, MergeArguments, MergeBuffers, SortArguments};
use crate::runtime::{Kernel, Launch};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::{Error, Gpu, Order, Result, kernels};

/// For each block of a grid that has two waves.
const LEAST_TILES: u64 = 5;

/// Keys or values: the first buffer, the second, and the output.
type Operand<'a> = (&'a dyn Read, &'a dyn Read, &'a mut dyn Write);

fn buffers<'a>(call: &mut Call<'a>, (first, second, merged): Operand<'a>, lengths: [usize; 2]) -> Result<MergeBuffers> {
    Error::check_length("the first values", first.items(), lengths[0])?;
    Error::check_length("the second values", second.items(), lengths[1])?;
    Error::check_length("an output", merged.items(), lengths[0] + lengths[1])?;
    Ok(MergeBuffers { first: call.read(first)?, second: call.read(second)?, merged: call.write(merged)? })
}

/// For a `MergePipeline` whose merging threads each have so many `items` of a tile, and that makes `results` in all.
pub(super) fn pipeline_launch<A>(kernel: &Kernel<A>, threads: u32, items: u32, results: u64) -> Result<Launch> {
    let launch = Launch { pdl: true, ..Launch::new(0, threads + WARP_SIZE) };
    let (tiles, resident) = (results.div_ceil((threads * items).into()), u64::from(kernel.resident_blocks(launch)?));
    // A second wave evens out the blocks' speeds, which is worth its searches if each block still has several tiles.
    let waves = if tiles >= 2 * LEAST_TILES * resident { 2 } else { 1 };
    Ok(Launch { blocks: tiles.min(waves * resident), ..launch })
}

pub(super) fn merge<'a>(
    gpu: &'a Gpu,
    key: Type,
    order: &Order,
    keys: Operand<'a>,
    values: Option<(Operand<'a>, usize)>,
) -> Result<()> {
    let (lengths, SortArguments { order, key_mask, .. }) = ([keys.0.items(), keys.1.items()], order.arguments(key)?);
    let mut call = gpu.call()?;
    let [first_length, second_length] = lengths.map(|length| length as u64);
    let keys = buffers(&mut call, keys, lengths)?;
    let mut arguments = MergeArguments { order, keys, first_length, second_length, key_mask, ..Default::default() };
    if let Some((values, bytes)) = values {
        let values @ MergeBuffers { first, second, merged } = buffers(&mut call, values, lengths)?;
        (arguments.values, arguments.value_bytes) = (values, checked_value_bytes(bytes, &[first, second, merged])?);
    }

    let kernel = call.kernel(kernels::merge(key))?;
    let items = if key.bytes == 8 { MERGE_WIDE_ITEMS } else { MERGE_ITEMS };
    let launch = pipeline_launch(&kernel, MERGE_THREADS, items, first_length + second_length)?;
    // SAFETY: the buffers have these lengths, and the kernel keeps to them even if they are not sorted.
    unsafe { call.launch(&kernel, launch, &arguments) }
}
