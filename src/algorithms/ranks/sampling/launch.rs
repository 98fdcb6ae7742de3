//! The launches and collectives of one sampling step.

use super::chunks::Chunks;
use super::options::SampleOptions;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::algorithms::ranks::exchange::Gather;
use crate::algorithms::ranks::shard::{Shard, Split};
use crate::algorithms::ranks::top_k::Candidates;
use crate::algorithms::sampling::BoundBatch;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    Address, ChunkArguments, INDEX_ATTEMPTS, MAX_LISTED, PROGRESS_BYTES, ProcessShardArguments, SEARCH_SUMS,
    SHAPE_ROWS, SHARD_THREADS, SampleArguments, Shape, ShardRows, SoftmaxOffer, SplitLogProbArguments,
    SplitSampleArguments, TAKES_ANY, TAKES_NONE,
};
use crate::types::buffer::Write;
use crate::{Float, RawSlice, Result, kernels};

/// An address is null if the batch has no such buffer.
pub(super) struct Step<'a> {
    split: &'a Split,
    options: &'a SampleOptions,
    chunks: &'a Chunks,
    /// Without logits.
    rows: ShardRows,
    mask: Address,
    processed_log_probs: Address,
    log_probs: Address,
    top_log_probs: Address,
    top_tokens: Address,
}

impl<'a> Step<'a> {
    pub fn new<'b: 'a>(
        split: &'a Split,
        options: &'a SampleOptions,
        chunks: &'a Chunks,
        call: &mut Call<'a>,
        (slots, processors, wanted): BoundBatch<'b>,
        tokens: &RawSlice<u32>,
    ) -> Result<Self> {
        let largest_k = options.largest_k as u32;
        let rows = ShardRows {
            plain: SampleArguments { tokens: tokens.start(), ..slots },
            histories: processors.histories,
            rank: split.group.rank() as u32,
            ranks: split.group.size() as u32,
            first_token: split.first_column() as u32,
            vocabulary: split.whole_columns() as u32,
            largest_k,
            candidates: if largest_k <= SHARD_THREADS { largest_k } else { 0 },
            takes: options.takes,
            is_single_pass: wanted.is_single_pass.into(),
        };
        let mut write = |buffer: Option<&'b mut dyn Write>| buffer.map_or(Ok(0), |buffer| call.write(buffer));
        let (top_log_probs, top_tokens) = wanted.top.map(|(_, log_probs, tokens)| (log_probs, tokens)).unzip();
        Ok(Self {
            split,
            options,
            chunks,
            rows,
            mask: processors.mask,
            processed_log_probs: write(wanted.processed_log_probs)?,
            log_probs: write(wanted.log_probs)?,
            top_log_probs: write(top_log_probs)?,
            top_tokens: write(top_tokens)?,
        })
    }

    /// # Safety
    ///
    /// Here and below: there are rows, the call holds the shard, and the batch's buffers fit the plan.
    pub unsafe fn run<T: Float>(&self, call: &mut Call<'a>, shard: &Shard<T>) -> Result<()> {
        // SAFETY: as the caller promised.
        unsafe {
            if self.options.has_processors {
                let processed = self.process(call, shard)?;
                self.draw(call, &processed)?;
            } else {
                self.draw(call, shard)?;
            }
            if self.options.has_log_probs { self.write_log_probs(call, shard) } else { Ok(()) }
        }
    }

    fn rows_of<T>(&self, shard: &Shard<T>) -> ShardRows {
        let (count, longest, stride) = (shard.rows as u64, shard.columns as u64, shard.stride as u64);
        let shape = Shape { kind: SHAPE_ROWS, count, longest, stride, ..Default::default() };
        ShardRows { plain: SampleArguments { shape, logits: shard.items.start(), ..self.rows.plain }, ..self.rows }
    }

    fn block_for_each_row(&self, threads: u32) -> Launch {
        Launch { pdl: true, ..Launch::new(self.split.rows as u64, threads) }
    }

    unsafe fn process<T: Float>(&self, call: &mut Call, shard: &Shard<T>) -> Result<Shard<f32>> {
        let Shard { rows, columns, .. } = *shard;
        let items = self.split.scratch(call, rows * columns)?;
        let arguments = ProcessShardArguments { rows: self.rows_of(shard), mask: self.mask, processed: items.start() };
        let kernel = call.kernel(kernels::ranks_process(T::TYPE))?;
        // SAFETY: as the caller promised.
        unsafe { call.launch(&kernel, self.block_for_each_row(SHARD_THREADS), &arguments)? };
        Ok(Shard { items, rows, columns, stride: columns })
    }

    unsafe fn draw<T: Float>(&self, call: &mut Call<'a>, shard: &Shard<T>) -> Result<()> {
        let (split, group, rows) = (self.split, &self.split.group, self.rows_of(shard));
        let key_bytes = 4 + (rows.vocabulary - 1).checked_ilog2().map_or(0, |bit| bit / 8 + 1);
        let searches = if rows.largest_k > rows.candidates { 2 } else { u32::from(rows.takes == TAKES_ANY) };
        let mut arguments = SplitSampleArguments {
            chunks: ChunkArguments { rows, ..Default::default() },
            processed_log_probs: self.processed_log_probs,
            finished: call.state("sample", size_of::<u32>())?,
            lists: rows.ranks,
            key_bytes,
            rounds: searches * key_bytes,
            ..Default::default()
        };

        let mut gathers = [Gather::default(); 4];
        let mut candidates = None;
        if rows.candidates > 0 {
            let offered = Candidates::offer(split, call, shard, (rows.candidates as usize).into())?;
            gathers[..2].copy_from_slice(&candidates.insert(offered).gathers());
        }
        if rows.takes != TAKES_NONE || searches > 0 {
            // SAFETY: as the caller promised.
            (arguments.chunks, [gathers[2], gathers[3]]) = unsafe { self.chunks.offer::<T>(split, call, rows)? };
        }
        // SAFETY: the call holds the scratch.
        unsafe { group.all_gather(&gathers)? };
        if let Some(candidates) = candidates {
            (arguments.best_logits, arguments.best_tokens) =
                (candidates.best.all.start(), candidates.places.all.start());
            if rows.ranks * rows.candidates > MAX_LISTED {
                let len = split.rows * rows.candidates as usize;
                let (mut logits, mut tokens) = (split.scratch(call, len)?, split.scratch(call, len)?);
                candidates.merge_into(group.gpu(), &mut logits, &mut tokens)?;
                (arguments.best_logits, arguments.best_tokens, arguments.lists) = (logits.start(), tokens.start(), 1);
            }
        }

        // The attempts follow the sums, so that the first all-reduce can take both.
        let [sums, attempts] = [SEARCH_SUMS, INDEX_ATTEMPTS].map(|each| split.rows * each as usize);
        if searches > 0 {
            let words = split.scratch::<u64>(call, sums + attempts)?;
            (arguments.sums, arguments.attempts) = (words.start(), words.part(sums, attempts).start());
            arguments.progress = call.scratch(split.rows * PROGRESS_BYTES as usize)?;
        }
        let kernel = call.kernel(kernels::ranks_sample(T::TYPE))?;
        for launch in 0..=arguments.rounds {
            // SAFETY: the scratch has a part for each row, and the kernel checks what other ranks send.
            unsafe {
                if launch > 0 {
                    group.all_sum(arguments.sums, if launch == 1 { sums + attempts } else { sums })?;
                }
                let arguments = SplitSampleArguments { launch, ..arguments };
                call.launch(&kernel, self.block_for_each_row(SHARD_THREADS), &arguments)?;
            }
        }
        Ok(())
    }

    /// The collective is the plan's, whichever of the results this batch wants.
    unsafe fn write_log_probs<T: Float>(&self, call: &mut Call, shard: &Shard<T>) -> Result<()> {
        let (split, top_count) = (self.split, self.options.top_count);
        let offers = split.gathered::<[u8; size_of::<SoftmaxOffer>()]>(call, split.rows)?;
        let mut arguments = SplitLogProbArguments {
            rows: self.rows_of(shard),
            offers: offers.all.start(),
            log_probs: self.log_probs,
            top_log_probs: self.top_log_probs,
            ..Default::default()
        };
        let kernel = call.kernel(kernels::ranks_softmax(T::TYPE))?;
        // SAFETY: as the caller promised.
        unsafe { call.launch(&kernel, self.block_for_each_row(SHARD_THREADS), &arguments)? };

        let top = (top_count > 0).then(|| Candidates::offer(split, call, shard, top_count.into())).transpose()?;
        let [logits, tokens] = top.as_ref().map(Candidates::gathers).unwrap_or_default();
        // SAFETY: the call holds the scratch.
        unsafe { split.group.all_gather(&[offers.gather(), logits, tokens])? };
        if let Some(top) = top.filter(|_| self.top_tokens != 0) {
            let len = split.rows * top_count;
            let mut logits = split.scratch(call, len)?;
            // SAFETY: the call holds the top tokens, which are as many.
            top.merge_into(split.group.gpu(), &mut logits, &mut unsafe { split.view(self.top_tokens, len) })?;
            (arguments.top_logits, arguments.top_count) = (logits.start(), top_count as u32);
        }
        // SAFETY: as the caller promised.
        unsafe {
            call.launch(
                &call.kernel(kernels::ranks_log_probs(T::TYPE))?,
                self.block_for_each_row(WARP_SIZE),
                &arguments,
            )
        }
    }
}
