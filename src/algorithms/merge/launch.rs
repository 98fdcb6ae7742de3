//! Checks and launches a merge.

use crate::algorithms::radix_sort::arguments::checked_value_bytes;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{MERGE_THREADS, MERGE_TILE, MergeArguments, SortBuffers};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::{Error, Gpu, Order, Result, kernels};

/// Keys or values: the first buffer, the second, and the output.
type Operand<'a> = (&'a dyn Read, &'a dyn Read, &'a mut dyn Write);

fn buffers<'a>(call: &mut Call<'a>, (first, second, merged): Operand<'a>, lengths: [usize; 2]) -> Result<SortBuffers> {
    Error::check_length("the first values", first.items(), lengths[0])?;
    Error::check_length("the second values", second.items(), lengths[1])?;
    Error::check_length("an output", merged.items(), lengths[0] + lengths[1])?;
    // The merge borrows the sort's struct, whose alternate buffer is its second input.
    Ok(SortBuffers { input: call.read(first)?, alternate: call.read(second)?, output: call.write(merged)? })
}

pub(super) fn merge<'a>(
    gpu: &'a Gpu,
    key: Type,
    order: &Order,
    keys: Operand<'a>,
    values: Option<(Operand<'a>, usize)>,
) -> Result<()> {
    let (lengths, mut sort) = ([keys.0.items(), keys.1.items()], order.arguments(key)?);
    let mut call = gpu.call()?;
    sort.keys = buffers(&mut call, keys, lengths)?;
    if let Some((values, bytes)) = values {
        sort.values = buffers(&mut call, values, lengths)?;
        sort.value_bytes = checked_value_bytes(bytes, sort.values)?;
    }
    let [first_length, second_length] = lengths.map(|length| length as u64);
    let launch = Launch::new((first_length + second_length).div_ceil(MERGE_TILE.into()), MERGE_THREADS);
    let kernel = call.kernel(kernels::merge(key))?;
    // SAFETY: the buffers have these lengths, and the kernel keeps to them even if they are not sorted.
    unsafe { call.launch(&kernel, launch, &MergeArguments { sort, first_length, second_length }) }
}
