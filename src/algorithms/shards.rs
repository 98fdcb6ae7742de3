//! The best k of rows that are split over several cards.

use crate::runtime::Launch;
use crate::runtime::abi::MergeShardsArguments;
use crate::{Element, Error, Gpu, Index, Readable, Result, TopK, Writable, kernels};

impl Gpu {
    /// Merges the sorted [`top_k`](Self::top_k) results of each row's shards into the best k of the whole row.
    ///
    /// The candidates are `[shards][rows][k]`, as an all-gather leaves them, and the results are `[rows][k]`. The earlier
    /// shard wins a tie and padding loses it, so shards in order give exactly the unsplit result. Candidates that are not
    /// sorted give unspecified results.
    ///
    /// ```no_run
    /// let gpu = warpkit::Gpu::new(0)?;
    /// let (candidates, their_indices) = (gpu.upload(&[0.7f32, 0.2, 0.9, 0.7])?, gpu.upload(&[1u32, 0, 5, 3])?);
    /// let (mut values, mut indices) = (gpu.zeros(2)?, gpu.zeros(2)?);
    /// gpu.merge_top_k_into(&candidates, &their_indices, 2, &mut values, &mut indices)?;
    /// assert_eq!(gpu.download(&indices)?, [5, 1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn merge_top_k_into<T: Element, I: Index>(
        &self,
        candidate_values: &impl Readable<T>,
        candidate_indices: &impl Readable<I>,
        k: impl Into<TopK>,
        values: &mut impl Writable<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        let (options, candidates, outputs) = (k.into(), candidate_values.items(), values.items());
        Error::check(options.sorted && options.first_index == 0, "a merge's options", "sorted, with no first_index")?;
        Error::check_length("the candidates' indices", candidate_indices.items(), candidates)?;
        Error::check_length("indices", indices.items(), outputs)?;
        Error::check(outputs.is_multiple_of(options.k), "the number of values", "a multiple of k")?;
        let is_whole = candidates >= outputs && candidates.is_multiple_of(outputs);
        Error::check(is_whole, "the number of candidates", "that of the values, times the number of shards")?;
        if outputs == 0 {
            return Ok(());
        }

        let mut call = self.call()?;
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
}
