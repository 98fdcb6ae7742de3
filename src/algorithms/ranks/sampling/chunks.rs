//! How the chunks of the draw in index order fall on the ranks (`device/ranks/sampling/chunk_offers.cuh`).

use crate::algorithms::common::sizes::WARP_SIZE;
use crate::algorithms::ranks::exchange::Gather;
use crate::algorithms::ranks::shard::Split;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{CHUNK_TOKENS, ChunkArguments, ChunkOffer, MAX_CHUNKS, OFFER_WARPS, ShardChunks, ShardRows};
use crate::{Buffer, Float, Result, kernels};

// SAFETY: it is five `u32`.
unsafe impl bytemuck::Pod for ShardChunks {}
// SAFETY: as above.
unsafe impl bytemuck::Zeroable for ShardChunks {}

#[derive(Debug)]
pub(super) struct Chunks {
    tokens: u32,
    most_chunks: u32,
    most_edges: u32,
    shards: Buffer<ShardChunks>,
    chunk_of_seam: Buffer<u32>,
}

impl Chunks {
    /// The vocabulary is not empty, and fits 31 bits.
    pub fn new(split: &Split) -> Result<Self> {
        let starts = Vec::from_iter(split.starts.iter().map(|&start| start as u32));
        let vocabulary = split.whole_columns() as u32;
        let tokens = CHUNK_TOKENS * vocabulary.div_ceil(CHUNK_TOKENS * MAX_CHUNKS).next_power_of_two();

        let mut edges = 0;
        let shards = Vec::from_iter(starts.array_windows().map(|&[start, end]| {
            let first_chunk = start.div_ceil(tokens);
            let end_chunk = if end == vocabulary { end.div_ceil(tokens) } else { end / tokens };
            let (head, chunks) = ((first_chunk * tokens).min(end) - start, end_chunk.saturating_sub(first_chunk));
            let tail = (end - start - head).saturating_sub(chunks * tokens);
            edges += head + tail;
            ShardChunks { head, tail, first_chunk, chunks, edges_before: edges - head - tail }
        }));
        let is_within_chunk = |start: &&u32| !start.is_multiple_of(tokens) && **start < vocabulary;
        let mut seams = Vec::from_iter(starts.iter().filter(is_within_chunk).map(|start| start / tokens));
        seams.dedup();

        let most = |of: fn(&ShardChunks) -> u32| shards.iter().map(of).max().unwrap_or(0);
        let gpu = split.group.gpu();
        Ok(Self {
            tokens,
            most_chunks: most(|shard| shard.chunks),
            most_edges: most(|shard| shard.head + shard.tail),
            shards: gpu.upload(&shards)?,
            chunk_of_seam: gpu.upload(&seams)?,
        })
    }

    /// Makes this rank's offers. Returns what the step needs to read them all, and the gathers that bring the others'.
    ///
    /// # Safety
    ///
    /// The call must hold the rows, which are this rank's of the split.
    pub unsafe fn offer<'a, T: Float>(
        &'a self,
        split: &Split,
        call: &mut Call<'a>,
        rows: ShardRows,
    ) -> Result<(ChunkArguments, [Gather; 2])> {
        let Self { tokens, most_chunks, most_edges, .. } = *self;
        let offers = split.gathered::<[u8; size_of::<ChunkOffer>()]>(call, split.rows * most_chunks as usize)?;
        let edges = split.gathered::<T>(call, split.rows * most_edges as usize)?;
        let arguments = ChunkArguments {
            rows,
            shards: call.read(&self.shards)?,
            chunk_of_seam: call.read(&self.chunk_of_seam)?,
            offers: offers.all.start(),
            edges: edges.all.start(),
            seams: call.scratch(split.rows * self.chunk_of_seam.len() * tokens as usize * size_of::<T>())?,
            most_chunks,
            most_edges,
            seam_count: self.chunk_of_seam.len() as u32,
            chunk_tokens: tokens,
        };
        let blocks = rows.plain.shape.longest.div_ceil((tokens * OFFER_WARPS).into()).max(1);
        let launch = Launch { pdl: true, ..Launch::new(split.rows as u64 * blocks, WARP_SIZE * OFFER_WARPS) };
        // SAFETY: the scratch has room for every rank's offers and edges.
        unsafe { call.launch(&call.kernel(kernels::ranks_offer_chunks(T::TYPE))?, launch, &arguments)? };
        Ok((arguments, [offers.gather(), edges.gather()]))
    }
}
