//! Plans the launch of a kernel that gives each row a team of blocks (`device/sampling/team.cuh`).

use crate::Result;
use crate::call::Call;
use crate::runtime::abi::{
    ALL_REDUCE_BITS, ALL_REDUCE_BLOCKS, BINS_PER_THREAD, BUCKET_SORT_ITEMS, CHUNK_TOKENS, MAX_CHUNKS, POOLED_KEYS,
    RANDOM_WORDS, SAMPLE_CANDIDATES, SUMMARY_WORDS, TeamState, Teams, WEIGHT_BITS,
};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{SamplePolicy, Size};

const WORD_BYTES: u32 = size_of::<u64>() as u32;
/// A block with fewer chunks would leave some of its multiprocessor's schedulers idle.
const LEAST_PART_CHUNKS: u64 = 4;
/// A row of up to this many is quicker with one block than with the exchange between several.
const UNSPLIT_CHUNKS: u64 = 32;
/// Past this many blocks, a team's sums cost more than its reads gain.
const MOST_PARTS_FOR_PASSES: u64 = 40;
/// A longer row's weight might not fit a team's sum.
const LONGEST_SPLIT_ROW: u64 = (1 << (ALL_REDUCE_BITS - WEIGHT_BITS)) - 1;

/// Plans a team for each of `size.rows`, of at most `longest` logits, and takes their memory. Unless each makes a
/// single pass, its blocks wait for each other, so the launch is cooperative.
pub(super) fn plan<A>(
    call: &mut Call,
    kernel: &Kernel<A>,
    (size, longest): (Size, u64),
    is_single_pass: bool,
) -> Result<(Launch, Teams)> {
    let default = default_policy(size, call.device().multiprocessors.into(), is_single_pass);
    let SamplePolicy { mut threads, parts } = call.policy(size, default);
    let chunks = longest.div_ceil(CHUNK_TOKENS.into()).min(MAX_CHUNKS.into());
    let summary_words = SUMMARY_WORDS * chunks as u32;

    // The layout of storage.cuh.
    let shared = |threads: u32| {
        threads * BINS_PER_THREAD * 4 + (threads * BUCKET_SORT_ITEMS + SAMPLE_CANDIDATES + summary_words) * WORD_BYTES
    };
    while shared(threads) > kernel.max_shared() {
        threads /= 2;
    }
    let block = Launch { shared: shared(threads), pdl: true, ..Launch::new(size.rows, threads) };

    let most = if chunks > UNSPLIT_CHUNKS && longest <= LONGEST_SPLIT_ROW { parts.min(ALL_REDUCE_BLOCKS) } else { 1 };
    let fair_share = u64::from(kernel.resident_blocks(block)?) / size.rows;
    let blocks = fair_share.min(chunks.div_ceil(LEAST_PART_CHUNKS)).clamp(1, most.into());
    if blocks == 1 {
        return Ok((block, Teams { size: 1, ..Default::default() }));
    }

    let (count, published_words) = (size.rows as usize, RANDOM_WORDS + summary_words);
    let teams = Teams {
        states: call.state("the sampler's teams", count * size_of::<TeamState>())?,
        pooled: if is_single_pass { 0 } else { call.scratch(count * (POOLED_KEYS * WORD_BYTES) as usize)? },
        published: call.state("the sampler's summaries", count * (published_words * WORD_BYTES) as usize)?,
        published_words,
        size: blocks as u32,
    };
    Ok((Launch { blocks: size.rows * blocks, cooperative: !is_single_pass, ..block }, teams))
}

/// Each block more makes the exchanges of later passes slower, so those teams stay within a block for each multiprocessor.
/// Where a long row gets only a few of those, that is one large block.
fn default_policy(size: Size, multiprocessors: u64, is_single_pass: bool) -> SamplePolicy {
    let share = multiprocessors / size.rows;
    let is_large = (1..=4).contains(&share) && size.length >= 1 << 16;
    let parts = if is_single_pass || share <= 4 { ALL_REDUCE_BLOCKS } else { share.min(MOST_PARTS_FOR_PASSES) as u32 };
    SamplePolicy { threads: if is_large { 1024 } else { 512 }, parts }
}
