//! The sizes of a prefix cache.

use crate::{Error, Result};

/// Pads the rows of the block tables. Copies skip it.
pub const NO_BLOCK: u32 = u32::MAX;

/// The sizes of a [`PrefixCache`](super::PrefixCache).
///
/// Each layer's keys, and its values, are an array of `[blocks][block_tokens][kv_heads][head_dim]` items.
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
}

impl PrefixLayout {
    /// A cache of `blocks` blocks for a model of this shape.
    pub fn new(layers: usize, kv_heads: usize, head_dim: usize, blocks: usize) -> Self {
        Self { layers, kv_heads, head_dim, blocks, block_tokens: 16, max_sequences: 256, max_tokens: 32_768 }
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

    /// The items in one block, keys and values of all layers together.
    pub fn block_items(&self) -> usize {
        [self.layers, 2].into_iter().fold(self.piece_items(), usize::saturating_mul)
    }

    /// The entries in a row of the block tables.
    pub fn table_width(&self) -> usize {
        self.max_tokens.div_ceil(self.block_tokens.max(1))
    }

    /// The items of one block in one layer's keys.
    pub(super) fn piece_items(&self) -> usize {
        [self.kv_heads, self.head_dim].into_iter().fold(self.block_tokens, usize::saturating_mul)
    }

    /// The block tables, followed by the sequences' lengths.
    pub(super) fn empty_tables(&self) -> Vec<u32> {
        let mut tables = vec![NO_BLOCK; self.max_sequences * self.table_width()];
        tables.resize(tables.len() + self.max_sequences, 0);
        tables
    }

    pub(super) fn check(&self) -> Result<()> {
        let sizes = [self.block_items(), self.blocks, self.max_sequences, self.max_tokens];
        Error::check(!sizes.contains(&0), "each size of a prefix cache", "at least 1")?;
        // Attention kernels read these as i32.
        let limit = i32::MAX as u64;
        Error::check_limit("the number of blocks", self.blocks as u64, limit)?;
        Error::check_limit("max_tokens", self.max_tokens as u64, limit)?;
        let entries = self.max_sequences.saturating_mul(self.table_width() + 1);
        Error::check_limit("the size of the block tables", entries as u64, limit)
    }
}
