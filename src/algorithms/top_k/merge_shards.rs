//! Checks and launches the merge of the best k of rows that are split over several cards.

use super::options::TopK;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{MERGED_SHARDS, MergeShardsArguments};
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
    let mut arguments = MergeShardsArguments {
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
    let launch = |call: &Call, level: MergeShardsArguments| {
        // SAFETY: each side holds `outputs` for each of its shards, and the kernel writes only ranks below k.
        unsafe { call.launch(&kernel, Launch::new((level.shards * level.outputs).div_ceil(256), 256), &level) }
    };

    // Each level of a tree leaves one shard for every few, so the work is linear in the candidates.
    while arguments.shards > MERGED_SHARDS {
        let shards = arguments.shards.div_ceil(MERGED_SHARDS);
        let values = call.scratch(shards as usize * outputs * size_of::<T>())?;
        let indices = call.scratch(shards as usize * outputs * size_of::<I>())?;
        launch(&call, MergeShardsArguments { values, indices, ..arguments })?;
        arguments = MergeShardsArguments { candidate_values: values, candidate_indices: indices, shards, ..arguments };
    }
    launch(&call, arguments)
}
