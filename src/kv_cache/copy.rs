//! Launches the batched block copy.

use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{Address, BlockArray, COPY_BLOCKS_THREADS, COPY_BLOCKS_WORDS, CopyBlocks};
use crate::{Result, kernels};

/// The shape of a block. A *plane* is one layer's keys or its values, and a block has one *piece* in each plane.
#[derive(Clone, Copy, Debug)]
pub struct BlockShape {
    pub planes: u64,
    pub piece_bytes: u64,
}

impl BlockShape {
    /// An array that holds one whole plane after another.
    pub fn paged(self, base: Address, blocks: usize) -> BlockArray {
        let (blocks, block_stride) = (blocks as u64, self.piece_bytes);
        BlockArray { base, blocks, block_stride, plane_stride: blocks * block_stride, ..BlockArray::default() }
    }

    /// An array that holds one whole block after another.
    pub fn packed(self, base: Address, blocks: usize) -> BlockArray {
        BlockArray {
            block_stride: self.planes * self.piece_bytes,
            plane_stride: self.piece_bytes,
            ..self.paged(base, blocks)
        }
    }

    /// # Safety
    ///
    /// Both arrays must have this shape and be held by `call`, as must their ids, of which there are `copies`.
    pub unsafe fn copy(self, call: &Call, from: BlockArray, to: BlockArray, copies: usize) -> Result<()> {
        let Self { planes, piece_bytes } = self;
        let word = [16, 4].into_iter().find(|&word| (from.base | to.base | piece_bytes).is_multiple_of(word));
        let word = word.unwrap_or(1);
        let (piece_words, copies) = (piece_bytes / word, copies as u64);
        let piece_threads = piece_words.div_ceil(COPY_BLOCKS_WORDS.into());
        let team = piece_threads.next_power_of_two().min(COPY_BLOCKS_THREADS.into());
        let piece_tiles = piece_threads.div_ceil(team);
        let blocks = copies.saturating_mul(planes * piece_tiles * team).div_ceil(COPY_BLOCKS_THREADS.into());

        let kernel = call.kernel(match word {
            16 => kernels::copy_blocks_16(),
            4 => kernels::copy_blocks_4(),
            _ => kernels::copy_blocks_1(),
        })?;
        let job = CopyBlocks { from, to, copies, planes, piece_words, piece_tiles, team_bits: team.ilog2() };
        // SAFETY: the caller vouches for the arrays, and the kernel skips ids outside them.
        unsafe { call.launch(&kernel, Launch::new(blocks, COPY_BLOCKS_THREADS), &job) }
    }
}
