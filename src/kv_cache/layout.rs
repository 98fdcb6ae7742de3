//! The sizes of a prefix cache.

use crate::{Error, Result};

/// Pads the rows of the block tables, and stands for a block behind a sliding window. Copies skip it.
pub const NO_BLOCK: u32 = u32::MAX;

/// The sizes of a [`PrefixCache`](super::PrefixCache) or a [`BlockManager`](super::BlockManager).
///
/// A layer has a *plane* for its keys and one for its values, each of `[blocks][block_tokens][kv_heads][head_dim]`
/// items.
///
/// ```
/// use warpkit::kv_cache::PrefixLayout;
///
/// let windowed = PrefixLayout::new(32, 8, 128, 4096).sliding_window(4096);
/// assert_eq!(windowed.block_items(), 32 * 2 * 16 * 8 * 128);
///
/// let latent = PrefixLayout::new(61, 1, 576, 4096).planes(1).block_tokens(64);
/// assert_eq!(latent.block_items(), 61 * 64 * 576);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PrefixLayout {
    /// The model's attention layers.
    pub layers: usize,
    /// Key and value heads in a layer.
    pub kv_heads: usize,
    /// Items in a head.
    pub head_dim: usize,
    /// Blocks in the cache.
    pub blocks: usize,
    /// Tokens in a block: 16 unless set.
    pub block_tokens: usize,
    /// Rows in the block tables: 256 unless set.
    pub max_sequences: usize,
    /// The longest sequence: 32,768 unless set.
    pub max_tokens: usize,
    /// Planes in a layer: 2 unless set.
    pub planes: usize,
    /// How many tokens a token attends to, itself included: all before it unless set.
    pub sliding_window: Option<usize>,
    /// Whether cached blocks go only when the caller evicts them: `false` unless set.
    pub manual_eviction: bool,
}

impl PrefixLayout {
    /// A cache of `blocks` blocks for a model of this shape.
    pub fn new(layers: usize, kv_heads: usize, head_dim: usize, blocks: usize) -> Self {
        Self {
            layers,
            kv_heads,
            head_dim,
            blocks,
            block_tokens: 16,
            max_sequences: 256,
            max_tokens: 32_768,
            planes: 2,
            sliding_window: None,
            manual_eviction: false,
        }
    }

    /// Sets the tokens in a block.
    #[must_use]
    pub fn block_tokens(self, block_tokens: usize) -> Self {
        Self { block_tokens, ..self }
    }

    /// Sets how many sequences can be open at once.
    #[must_use]
    pub fn max_sequences(self, max_sequences: usize) -> Self {
        Self { max_sequences, ..self }
    }

    /// Sets the longest sequence.
    #[must_use]
    pub fn max_tokens(self, max_tokens: usize) -> Self {
        Self { max_tokens, ..self }
    }

    /// Sets the planes in a layer. Latent attention (MLA) keeps one vector for each token, and so has 1.
    #[must_use]
    pub fn planes(self, planes: usize) -> Self {
        Self { planes, ..self }
    }

    /// Says that a token attends only to itself and the `tokens - 1` before it, in every layer.
    ///
    /// A commit then lets go of the blocks that no later token attends to. They stay cached, and their entries in the
    /// sequence's table become [`NO_BLOCK`], so the attention kernel must not read behind the window.
    #[must_use]
    pub fn sliding_window(self, tokens: usize) -> Self {
        Self { sliding_window: Some(tokens), ..self }
    }

    /// Leaves all eviction to the caller, who can then see every block
    /// [before it goes](super::BlockManager::next_evictions).
    ///
    /// A call that finds too few free blocks is refused with [`OutOfBlocks`](super::PrefixError::OutOfBlocks), which
    /// says how many to evict before trying again.
    #[must_use]
    pub fn manual_eviction(self) -> Self {
        Self { manual_eviction: true, ..self }
    }

    /// The items in one block, with all planes of all layers together.
    pub fn block_items(&self) -> usize {
        [self.layers, self.planes].into_iter().fold(self.piece_items(), usize::saturating_mul)
    }

    /// The entries in a row of the block tables.
    pub fn table_width(&self) -> usize {
        self.max_tokens.div_ceil(self.block_tokens.max(1))
    }

    /// The items of one block in one plane.
    pub(super) fn piece_items(&self) -> usize {
        [self.kv_heads, self.head_dim].into_iter().fold(self.block_tokens, usize::saturating_mul)
    }

    /// How many of a sequence's first blocks hold nothing that the token at `position`, or any later one, attends to.
    pub(super) fn blocks_behind_window(&self, position: usize) -> usize {
        self.sliding_window.map_or(0, |window| position.saturating_sub(window - 1) / self.block_tokens)
    }

    /// Checks the sizes that a block manager uses.
    pub(super) fn check_blocks(&self) -> Result<()> {
        let window = self.sliding_window.unwrap_or(1);
        check_sizes(&[self.blocks, self.block_tokens, self.max_sequences, self.max_tokens, window])?;
        check_i32("the number of blocks", self.blocks)?;
        check_i32("block_tokens", self.block_tokens)?;
        check_i32("max_tokens", self.max_tokens)
    }

    /// Checks those, and the sizes of the arrays on the device.
    pub(super) fn check_storage(&self) -> Result<()> {
        check_sizes(&[self.block_items()])?;
        self.check_blocks()?;
        check_i32("the size of the block tables", self.max_sequences.saturating_mul(self.table_width() + 1))
    }
}

fn check_sizes(sizes: &[usize]) -> Result<()> {
    Error::check(!sizes.contains(&0), "each size of a prefix cache", "at least 1")
}

/// Attention kernels read block numbers, lengths and offsets into the tables as `i32`.
fn check_i32(what: &'static str, size: usize) -> Result<()> {
    Error::check_limit(what, size as u64, i32::MAX as u64)
}
