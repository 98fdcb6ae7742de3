//! A prefix cache's figures.

/// A prefix cache's figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PrefixStats {
    /// Blocks that some sequence holds.
    pub held_blocks: usize,
    /// Blocks that no sequence holds, kept for a hit until their room is needed.
    pub cached_blocks: usize,
    /// Blocks that hold nothing.
    pub free_blocks: usize,
    /// Cached blocks that were forgotten.
    pub evictions: u64,
    /// The tokens of all prompts that were started or opened.
    pub prompt_tokens: u64,
    /// Those of them that were cached, then or at a [`rematch`](super::BlockManager::rematch).
    pub hit_tokens: u64,
}

impl PrefixStats {
    /// The share of prompt tokens that were cached, or 0 before the first.
    pub fn hit_rate(&self) -> f64 {
        self.hit_tokens as f64 / self.prompt_tokens.max(1) as f64
    }
}
