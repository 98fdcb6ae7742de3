//! Checks and launches the merge of the best k of rows that are split over several cards.

use super::options::TopK;
use crate::runtime::Launch;
use crate::runtime::abi::MergeShardsArguments;
use crate::{Element, Error, Gpu, Index, Readable, Result, Writable, kernels};

pub(super) fn merge_shards<T: Element, I: Index>(
    gpu: &Gpu,
    (candidate_values, candidate_indices): (&impl Readable<T>, &impl Readable<I>),
    options: TopK,
    values: &mut impl Writable<T>,
    indices: &mut impl Writable<I>,
) -> Result<()> {
    let (candidates, outputs) = (candidate_values.items(), values.items());
    Error::check(options.sorted && options.first_index == 0, "a merge's options", "sorted, with no first_index")?;
    Error::check_length("the candidates' indices", candidate_indices.items(), candidates)?;
    Error::check_length("indices", indices.items(), outputs)?;
    Error::check(outputs.is_multiple_of(options.k), "the number of values", "a multiple of k")?;
    let is_whole = candidates >= outputs && candidates.is_multiple_of(outputs);
    Error::check(is_whole, "the number of candidates", "that of the values, times the number of shards")?;
    if outputs == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let arguments = MergeShardsArguments {
        order: T::TYPE.order(options.smallest),
        candidate_values: call.read(candidate_values)?,
        candidate_indices: call.read(candidate_indices)?,
        values: call.write(values)?,
        indices: call.write(indices)?,
        outputs: outputs as u64,
        shards: (candidates / outputs) as u64,
        k: options.k as u64,
        wide: (size_of::<I>() == 8).into(),
    };
    let kernel = call.kernel(kernels::merge_shards(T::TYPE))?;
    // SAFETY: the lengths are checked above, and the kernel writes only ranks below k.
    unsafe { call.launch(&kernel, Launch::new(candidates.div_ceil(256) as u64, 256), &arguments) }
}
