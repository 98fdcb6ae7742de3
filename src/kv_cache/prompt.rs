//! Tokens, and whatever else their keys and values depend on.

use std::ops::Range;

/// Tokens with their *salts*: bytes that stand for whatever else the keys and values depend on.
///
/// Two prompts share a block only if they have the same tokens up to its end, and the same salts that start before its
/// end. Salts and tokens are compared in full, never by a hash alone.
///
/// ```
/// use warpkit::kv_cache::Prompt;
///
/// // The same question about two images, whose placeholder tokens are 40..60.
/// let question = Prompt::new(b"tenant", Vec::from_iter(0..70));
/// let cat = question.clone().salt(40..60, b"digest of a cat");
/// let dog = question.salt(40..60, b"digest of a dog");
///
/// assert_eq!(cat.prefix(32), dog.prefix(32));
/// assert_ne!(cat.prefix(48), dog.prefix(48));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Prompt {
    pub(super) tokens: Vec<u32>,
    /// In the order of their starts.
    pub(super) salts: Vec<Salt>,
}

impl Prompt {
    /// Tokens under one salt. Put in it the tenant, and anything that changes all the keys and values, such as an
    /// adapter.
    pub fn new(salt: &[u8], tokens: impl Into<Vec<u32>>) -> Self {
        Self { tokens: tokens.into(), salts: vec![Salt::over_all(salt)] }
    }

    /// Adds a salt over some positions, such as an image's digest over its placeholder tokens. The blocks that end
    /// before them are shared as if it were not there.
    ///
    /// The positions may lie past the last token. A sequence keeps its salts where they are, whether it grows or is
    /// truncated.
    #[must_use]
    pub fn salt(mut self, positions: Range<usize>, salt: &[u8]) -> Self {
        let place = self.salts.partition_point(|other| other.positions.start <= positions.start);
        self.salts.insert(place, Salt { positions, bytes: salt.into() });
        self
    }

    /// The tokens.
    pub fn tokens(&self) -> &[u32] {
        &self.tokens
    }

    /// Each salt with its positions, in the order of their starts. The one given to [`new`](Self::new) is the first,
    /// and covers `0..usize::MAX`.
    pub fn salts(&self) -> impl Iterator<Item = (Range<usize>, &[u8])> {
        self.salts.iter().map(|salt| (salt.positions.clone(), &*salt.bytes))
    }

    /// The first `tokens` tokens, or all if there are fewer, with the salts that start among them.
    ///
    /// Equal prefixes have equal keys and values, so a prefix is the key under which to keep its last block elsewhere.
    #[must_use]
    pub fn prefix(&self, tokens: usize) -> Self {
        let tokens = &self.tokens[..tokens.min(self.tokens.len())];
        // Even an empty prefix keeps the tenant's salt.
        Self { tokens: tokens.to_vec(), salts: starting_in(&self.salts, 0..tokens.len().max(1)).to_vec() }
    }

    pub(super) fn content(&self) -> Content<'_> {
        Content { tokens: &self.tokens, salts: &self.salts }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Salt {
    positions: Range<usize>,
    bytes: Box<[u8]>,
}

impl Salt {
    pub fn over_all(bytes: &[u8]) -> Self {
        Self { positions: 0..usize::MAX, bytes: bytes.into() }
    }
}

/// The tokens of a prompt or of one of its blocks, and the salts that start among them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Content<'a> {
    pub tokens: &'a [u32],
    pub salts: &'a [Salt],
}

impl Content<'_> {
    /// The part of a whole prompt that falls in its full block number `index`.
    pub fn block(self, index: usize, block_tokens: usize) -> Self {
        let positions = index * block_tokens..(index + 1) * block_tokens;
        Self { tokens: &self.tokens[positions.clone()], salts: starting_in(self.salts, positions) }
    }
}

fn starting_in(salts: &[Salt], positions: Range<usize>) -> &[Salt] {
    let before = |position| salts.partition_point(|salt| salt.positions.start < position);
    &salts[before(positions.start)..before(positions.end)]
}
