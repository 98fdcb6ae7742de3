//! Checks and launches a merge.

use crate::algorithms::radix_sort::arguments::checked_value_bytes;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    MERGE_ITEMS, MERGE_MOST_TILES, MERGE_THREADS, MERGE_WIDE_ITEMS, MergeArguments, MergeBuffers, SortArguments,
};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::{Error, Gpu, Order, Result, kernels};

/// Keys or values: the first buffer, the second, and the output.
type Operand<'a> = (&'a dyn Read, &'a dyn Read, &'a mut dyn Write);

fn buffers<'a>(call: &mut Call<'a>, (first, second, merged): Operand<'a>, lengths: [usize; 2]) -> Result<MergeBuffers> {
    Error::check_length("the first values", first.items(), lengths[0])?;
    Error::check_length("the second values", second.items(), lengths[1])?;
    Error::check_length("an output", merged.items(), lengths[0] + lengths[1])?;
    Ok(MergeBuffers { first: call.read(first)?, second: call.read(second)?, merged: call.write(merged)? })
}

/// A power of two: as many as still leave the card a few waves of blocks.
pub(super) fn tiles_per_block(call: &Call, tiles: u64) -> u64 {
    1 << (tiles / (8 * u64::from(call.device().multiprocessors))).clamp(1, MERGE_MOST_TILES.into()).ilog2()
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

    let tile = u64::from(MERGE_THREADS * if key.bytes == 8 { MERGE_WIDE_ITEMS } else { MERGE_ITEMS });
    let span = tile * tiles_per_block(&call, (first_length + second_length) / tile);
    arguments.span = span as u32;
    let launch = Launch { pdl: true, ..Launch::new((first_length + second_length).div_ceil(span), MERGE_THREADS) };
    let kernel = call.kernel(kernels::merge(key))?;
    // SAFETY: the buffers have these lengths, and the kernel keeps to them even if they are not sorted.
    unsafe { call.launch(&kernel, launch, &arguments) }
}
