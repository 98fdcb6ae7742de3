//! Which blocks hold each sequence's tokens. Nothing here calls the driver.

use std::fmt;
use std::ops::Range;

use super::blocks::{Blocks, Eviction};
use super::edges::NodeId;
use super::layout::{NO_BLOCK, PrefixLayout};
use super::prompt::{Content, Prompt};
use super::sequence::{Row, Rows, Sequence};
use super::stats::PrefixStats;
use super::tree::ROOT;
use crate::Result;
use crate::error::PrefixError;

/// A prefix cache's bookkeeping alone: it hands out block numbers, for an engine that owns its tensors.
///
/// The [module's page](super) has an example. A call that fails leaves every sequence as it was, and a refusal is an
/// [`Error::Prefix`](crate::Error::Prefix) with the [`PrefixError`] that its method lists. Any method that takes a
/// [`Sequence`] may also give [`UnknownSequence`](PrefixError::UnknownSequence).
///
/// A block that one call gives up may be handed out by the next, so run the work on the blocks in the order of the
/// calls, as one stream does.
///
/// # Copy on write
///
/// After a fork, or a truncation into a cached block, a sequence's last block is partly filled and shared. The call
/// that next adds a position to it first calls `copy(from, to)`, which must queue a copy of that block, or note it to be
/// made before any later write. If `copy` fails, so does the call, with that error.
pub struct BlockManager {
    layout: PrefixLayout,
    pub(super) blocks: Blocks,
    pub(super) rows: Rows,
    prompt_tokens: u64,
    hit_tokens: u64,
}

/// Cached blocks that continue a prompt.
struct Hit {
    /// Where they end, in blocks from the prompt's start.
    end: usize,
    /// The node at that place.
    node: NodeId,
    /// Those of them that are not behind the sliding window.
    blocks: Vec<u32>,
}

/// Admitting requests.
impl BlockManager {
    /// A manager whose blocks are all free. It ignores the layout's layers, planes, heads and head size.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if a size is zero.
    /// - [`Error::TooLarge`](crate::Error::TooLarge) if a number of blocks or tokens does not fit in an `i32`.
    /// - [`Error::OutOfHostMemory`](crate::Error::OutOfHostMemory) if the host cannot keep track of so many blocks.
    pub fn new(layout: PrefixLayout) -> Result<Self> {
        layout.check_blocks()?;
        let blocks = Blocks::new(layout.blocks, layout.block_tokens)?;
        Ok(Self { layout, blocks, rows: Rows::default(), prompt_tokens: 0, hit_tokens: 0 })
    }

    /// How many tokens at the start of `prompt` are cached: whole blocks, and never the last token, whose logits the
    /// caller needs. Under a sliding window, only the blocks in the window before that place need to be there.
    pub fn lookup(&self, prompt: &Prompt) -> usize {
        self.lookup_content(prompt.content())
    }

    /// Whether `prompt` could be opened now, with room for all of it and `new_tokens` more at once. It reserves
    /// nothing, and counts cached blocks as room, also under [`manual_eviction`](PrefixLayout::manual_eviction).
    pub fn fits(&self, prompt: &Prompt, new_tokens: usize) -> bool {
        self.fits_content(prompt.content(), new_tokens)
    }

    /// Opens a sequence that shares what [`lookup`](Self::lookup) finds. The rest has no blocks until it is
    /// [`reserve`](Self::reserve)d.
    ///
    /// # Errors
    ///
    /// [`TooManySequences`](PrefixError::TooManySequences) or [`TooLong`](PrefixError::TooLong).
    pub fn open(&mut self, prompt: &Prompt) -> Result<Sequence> {
        self.check_row()?;
        self.blocks_for(prompt.tokens.len())?;
        self.open_at(prompt.clone(), self.find_hit(prompt.content(), 0, ROOT))
    }

    /// Opens a second sequence with the same tokens and as many reserved positions. It shares all that is committed.
    ///
    /// # Errors
    ///
    /// [`TooManySequences`](PrefixError::TooManySequences), [`OutOfBlocks`](PrefixError::OutOfBlocks), or
    /// [`copy`'s](Self#copy-on-write).
    pub fn fork(&mut self, sequence: Sequence, copy: impl FnOnce(u32, u32) -> Result<()>) -> Result<Sequence> {
        let parent = self.rows.get(sequence)?;
        self.check_row()?;
        let (reserved, mut row) = (parent.reserved, Row { reserved: parent.committed, counted: 0, ..parent.clone() });
        row.blocks.truncate(self.blocks_for(row.committed)?);
        self.blocks.hold(&row.blocks[self.layout.blocks_behind_window(row.committed)..]);
        self.blocks.tree.reference(row.node);
        let child = self.rows.insert(row);
        if let Err(error) = self.grow(child, reserved, copy) {
            self.release(child)?;
            return Err(error);
        }
        Ok(child)
    }

    /// Closes a sequence. Its full, committed blocks stay cached.
    ///
    /// # Errors
    ///
    /// [`UnknownSequence`](PrefixError::UnknownSequence).
    pub fn release(&mut self, sequence: Sequence) -> Result<()> {
        let row = self.rows.remove(sequence)?;
        self.blocks.release(&row.blocks);
        self.blocks.tree.release(row.node);
        Ok(())
    }
}

/// Running a step.
impl BlockManager {
    /// Shares whatever more of the sequence's tokens others have cached by now, and returns how many are committed.
    ///
    /// Call it before reserving each chunk of a prefill. Positions that it finds count as committed even if they were
    /// reserved, and their slots are given up.
    ///
    /// # Errors
    ///
    /// [`UnknownSequence`](PrefixError::UnknownSequence).
    pub fn rematch(&mut self, sequence: Sequence) -> Result<usize> {
        let row = self.rows.get(sequence)?;
        let hit = self.find_hit(row.prompt.content(), row.committed / self.layout.block_tokens, row.node);
        self.share(sequence, hit)
    }

    /// Gives slots to the next `positions` positions, whether or not their tokens are known, and returns them.
    ///
    /// # Errors
    ///
    /// [`TooLong`](PrefixError::TooLong), [`OutOfBlocks`](PrefixError::OutOfBlocks), or
    /// [`copy`'s](Self#copy-on-write).
    pub fn reserve(
        &mut self,
        sequence: Sequence,
        positions: usize,
        copy: impl FnOnce(u32, u32) -> Result<()>,
    ) -> Result<Range<usize>> {
        let start = self.rows.get(sequence)?.reserved;
        let end = start.saturating_add(positions);
        self.grow(sequence, end, copy).map(|()| start..end)
    }

    /// Appends tokens, and reserves a slot for every token that has none. Naming the tokens of positions that are
    /// reserved already changes no block.
    ///
    /// # Errors
    ///
    /// Those of [`reserve`](Self::reserve).
    pub fn extend(
        &mut self,
        sequence: Sequence,
        tokens: &[u32],
        copy: impl FnOnce(u32, u32) -> Result<()>,
    ) -> Result<()> {
        self.grow(sequence, self.tokens(sequence)?.len() + tokens.len(), copy)?;
        self.rows.get_mut(sequence)?.prompt.tokens.extend_from_slice(tokens);
        Ok(())
    }

    /// Where to write the keys and values of some [`uncommitted`](Self::uncommitted) positions: for each,
    /// `block * block_tokens + offset`, as paged attention's writes take it.
    ///
    /// # Errors
    ///
    /// [`NotWritable`](PrefixError::NotWritable) if one of them is committed or not reserved.
    pub fn slot_mapping(
        &self,
        sequence: Sequence,
        positions: Range<usize>,
    ) -> Result<impl ExactSizeIterator<Item = i64> + '_> {
        let (Row { committed, reserved, blocks, .. }, size) = (self.rows.get(sequence)?, self.layout.block_tokens);
        if let Some(position) = positions.clone().find(|position| !(committed..reserved).contains(&position)) {
            return Err(PrefixError::NotWritable { position, committed: *committed, reserved: *reserved }.into());
        }
        Ok(positions.map(move |position| i64::from(blocks[position / size]) * size as i64 + (position % size) as i64))
    }

    /// Declares that the first `tokens` tokens are written, or queued to be, so that their blocks can be shared.
    ///
    /// This can change the sequence's block table in two ways. If another sequence has meanwhile committed a block
    /// with the same prefix, this one switches to that block and frees its own. And it lets go of the blocks that are
    /// now behind the [sliding window](PrefixLayout::sliding_window).
    ///
    /// # Errors
    ///
    /// [`PastEnd`](PrefixError::PastEnd) if one of those positions has no token or no slot.
    pub fn commit(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        let (row, size) = (self.rows.get(sequence)?, self.layout.block_tokens);
        check_end(tokens, row.reserved.min(row.prompt.tokens.len()))?;
        for index in row.committed / size..tokens / size {
            let row = self.rows.get_mut(sequence)?;
            let node = self.blocks.tree.reference_child(row.node, row.prompt.content().block(index, size));
            self.blocks.tree.release(std::mem::replace(&mut row.node, node));
            let published = self.blocks.publish(row.blocks[index], node);
            if std::mem::replace(&mut row.blocks[index], published) != published {
                self.rows.mark_stale(sequence, index..index + 1);
            }
        }
        self.advance(sequence, tokens)
    }

    /// Keeps only the first `tokens` positions, with their tokens and their slots, as when a draft is rejected.
    ///
    /// # Errors
    ///
    /// - [`PastEnd`](PrefixError::PastEnd) if the sequence has neither so many tokens nor so many slots.
    /// - [`BehindWindow`](PrefixError::BehindWindow) if the next token would attend to a block that the sliding window
    ///   has let go. That cannot happen if only uncommitted positions are dropped.
    pub fn truncate(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        let (row, layout) = (self.rows.get_mut(sequence)?, &self.layout);
        check_end(tokens, row.reserved.max(row.prompt.tokens.len()))?;
        let committed = row.committed.min(tokens);
        if tokens > 0 && layout.blocks_behind_window(committed) < layout.blocks_behind_window(row.committed) {
            return Err(PrefixError::BehindWindow { tokens, committed: row.committed }.into());
        }

        let (tree, size) = (&mut self.blocks.tree, layout.block_tokens);
        let node = (committed / size..row.committed / size).fold(row.node, |node, _| tree.parent(node));
        tree.reference(node);
        tree.release(std::mem::replace(&mut row.node, node));

        row.prompt.tokens.truncate(tokens);
        (row.committed, row.reserved, row.counted) = (committed, row.reserved.min(tokens), row.counted.min(tokens));
        let dropped = row.reserved.div_ceil(size)..row.blocks.len();
        self.blocks.release(row.blocks.drain(dropped.clone()).as_slice());
        self.rows.mark_stale(sequence, dropped);
        Ok(())
    }
}

/// Evicting.
impl BlockManager {
    /// The blocks that [`evict(blocks)`](Self::evict) would free now, in that order, and the tokens that they hold.
    ///
    /// Copy them elsewhere, and then evict them. To put one back, [`reserve`](Self::reserve) its positions in a
    /// sequence, copy it to the block that they get, and [`commit`](Self::commit) them. Under
    /// [`manual_eviction`](PrefixLayout::manual_eviction), no block goes in any other way.
    ///
    /// ```
    /// use warpkit::kv_cache::{BlockManager, PrefixLayout, Prompt};
    ///
    /// let mut manager = BlockManager::new(PrefixLayout::new(32, 8, 128, 3).manual_eviction())?;
    /// let prompt = Prompt::new(b"tenant", Vec::from_iter(0..48));
    /// let sequence = manager.open(&prompt)?;
    /// manager.reserve(sequence, 48, |_, _| unreachable!())?;
    /// manager.commit(sequence, 48)?;
    /// manager.release(sequence)?;
    ///
    /// let next = manager.next_evictions(2);
    /// assert_eq!((&next[0].prompt, &next[0].blocks[..]), (&prompt, &[1, 2][..]));
    /// // Queue the copies of blocks 1 and 2 here, and keep them under `prompt.prefix(32)` and `prompt.prefix(48)`.
    /// manager.evict(2);
    /// assert_eq!(manager.lookup(&prompt), 16);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn next_evictions(&self, blocks: usize) -> Vec<Eviction> {
        self.blocks.next_evictions(blocks)
    }

    /// Frees up to `blocks` cached blocks that no sequence holds, and returns how many it did.
    ///
    /// The least recently used go first, and of those that were released together, the last in the prompt. Other calls
    /// also evict when they need room, unless the layout asks for
    /// [`manual_eviction`](PrefixLayout::manual_eviction).
    pub fn evict(&mut self, blocks: usize) -> usize {
        (0..blocks).take_while(|_| self.blocks.evict_oldest()).count()
    }
}

/// Looking.
impl BlockManager {
    /// The sizes that it was made with.
    pub fn layout(&self) -> PrefixLayout {
        self.layout
    }

    /// The figures as they stand.
    pub fn stats(&self) -> PrefixStats {
        let (cached_blocks, free_blocks) = (self.blocks.cached(), self.blocks.free());
        PrefixStats {
            held_blocks: self.layout.blocks - cached_blocks - free_blocks,
            cached_blocks,
            free_blocks,
            evictions: self.blocks.evictions(),
            prompt_tokens: self.prompt_tokens,
            hit_tokens: self.hit_tokens,
        }
    }

    /// A sequence's tokens, as far as they are known.
    ///
    /// # Errors
    ///
    /// [`UnknownSequence`](PrefixError::UnknownSequence).
    pub fn tokens(&self, sequence: Sequence) -> Result<&[u32]> {
        Ok(&self.rows.get(sequence)?.prompt.tokens)
    }

    /// The positions that are reserved and not committed. Write no others: their blocks may be shared.
    ///
    /// # Errors
    ///
    /// [`UnknownSequence`](PrefixError::UnknownSequence).
    pub fn uncommitted(&self, sequence: Sequence) -> Result<Range<usize>> {
        let row = self.rows.get(sequence)?;
        Ok(row.committed..row.reserved)
    }

    /// A sequence's block table: the blocks of its reserved positions in order, with [`NO_BLOCK`] for those behind the
    /// sliding window.
    ///
    /// # Errors
    ///
    /// [`UnknownSequence`](PrefixError::UnknownSequence).
    pub fn blocks(&self, sequence: Sequence) -> Result<&[u32]> {
        Ok(&self.rows.get(sequence)?.blocks)
    }
}

impl BlockManager {
    pub(super) fn lookup_content(&self, prompt: Content) -> usize {
        self.find_hit(prompt, 0, ROOT).end * self.layout.block_tokens
    }

    pub(super) fn fits_content(&self, prompt: Content, new_tokens: usize) -> bool {
        self.admit(prompt, new_tokens, true).is_ok()
    }

    /// Opens a sequence and reserves all its tokens, or does neither.
    pub(super) fn start(&mut self, prompt: Prompt) -> Result<Sequence> {
        let hit = self.admit(prompt.content(), 0, !self.layout.manual_eviction)?;
        let sequence = self.open_at(prompt, hit)?;
        self.extend(sequence, &[], |_, _| unreachable!("a hit ends on a block's edge"))?;
        Ok(sequence)
    }

    /// What `prompt` would share, if there is room for the rest of it and `new_tokens` more.
    fn admit(&self, prompt: Content, new_tokens: usize, may_evict: bool) -> Result<Hit, PrefixError> {
        self.check_row()?;
        let blocks = self.blocks_for(prompt.tokens.len().saturating_add(new_tokens))?;
        let hit = self.find_hit(prompt, 0, ROOT);
        // Where cached blocks count as available, sharing one uses it up.
        let used_up = hit.blocks.iter().filter(|&&block| may_evict && !self.blocks.is_held(block)).count();
        self.check_blocks(blocks - hit.end + used_up, may_evict)?;
        Ok(hit)
    }

    /// The longest hit that continues a prompt whose first `start` blocks lead to `node`.
    fn find_hit(&self, prompt: Content, start: usize, node: NodeId) -> Hit {
        let size = self.layout.block_tokens;
        let (path, mut blocks) =
            self.blocks.tree.walk(node, prompt, start..prompt.tokens.len().saturating_sub(1) / size);

        // A hit cannot end where its window has a gap, so it ends before that gap.
        let window = |len: usize| self.layout.blocks_behind_window((start + len) * size).saturating_sub(start)..len;
        while let Some(gap) = window(blocks.len()).find(|&index| blocks[index] == NO_BLOCK) {
            blocks.truncate(gap);
        }
        let len = blocks.len();
        blocks.drain(..window(len).start);
        Hit { end: start + len, node: path[..len].last().copied().unwrap_or(node), blocks }
    }

    fn open_at(&mut self, prompt: Prompt, hit: Hit) -> Result<Sequence> {
        let counted = prompt.tokens.len();
        self.prompt_tokens += counted as u64;
        self.blocks.tree.reference(ROOT);
        let sequence = self.rows.insert(Row { prompt, reserved: 0, committed: 0, blocks: vec![], node: ROOT, counted });
        self.share(sequence, hit).map(|_| sequence)
    }

    /// Commits a sequence up to the end of a hit, with the hit's blocks for its own. Returns the committed length.
    fn share(&mut self, sequence: Sequence, hit: Hit) -> Result<usize> {
        let (row, size) = (self.rows.get_mut(sequence)?, self.layout.block_tokens);
        let (found, tokens) = (row.committed / size..hit.end, hit.end * size);
        if found.is_empty() {
            return Ok(row.committed);
        }
        self.hit_tokens += tokens.min(row.counted).saturating_sub(row.committed) as u64;
        self.blocks.tree.reference(hit.node);
        self.blocks.tree.release(std::mem::replace(&mut row.node, hit.node));

        row.reserved = row.reserved.max(tokens);
        row.blocks.resize(row.reserved.div_ceil(size), NO_BLOCK);
        let replaced = &mut row.blocks[hit.end - hit.blocks.len()..hit.end];
        self.blocks.hold(&hit.blocks);
        self.blocks.release(replaced);
        replaced.copy_from_slice(&hit.blocks);
        self.rows.mark_stale(sequence, found);
        self.advance(sequence, tokens).map(|()| tokens)
    }

    /// Raises the committed length to `tokens`, and lets go of the blocks that this puts behind the window.
    fn advance(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        let row = self.rows.get_mut(sequence)?;
        let passed = self.layout.blocks_behind_window(row.committed)..self.layout.blocks_behind_window(tokens);
        row.committed = row.committed.max(tokens);
        if !passed.is_empty() {
            self.blocks.release(&row.blocks[passed.clone()]);
            row.blocks[passed.clone()].fill(NO_BLOCK);
            self.rows.mark_stale(sequence, passed);
        }
        Ok(())
    }

    /// Raises the reserved length to `reserved`.
    fn grow(&mut self, sequence: Sequence, reserved: usize, copy: impl FnOnce(u32, u32) -> Result<()>) -> Result<()> {
        let row = self.rows.get(sequence)?;
        if reserved <= row.reserved {
            return Ok(());
        }
        let entries = row.reserved / self.layout.block_tokens..self.blocks_for(reserved)?;
        let shared = row.blocks.get(entries.start).copied().filter(|&block| self.blocks.is_shared(block));
        let needed = entries.end - row.blocks.len() + usize::from(shared.is_some());
        self.check_blocks(needed, !self.layout.manual_eviction)?;

        let row = self.rows.get_mut(sequence)?;
        if let Some(shared) = shared {
            let own = self.blocks.take();
            copy(shared, own).inspect_err(|_| self.blocks.release(&[own]))?;
            self.blocks.release(&[shared]);
            row.blocks[entries.start] = own;
        }
        row.blocks.resize_with(entries.end, || self.blocks.take());
        row.reserved = reserved;
        self.rows.mark_stale(sequence, entries);
        Ok(())
    }

    fn blocks_for(&self, tokens: usize) -> Result<usize, PrefixError> {
        let PrefixLayout { max_tokens: limit, block_tokens, .. } = self.layout;
        (tokens <= limit).then(|| tokens.div_ceil(block_tokens)).ok_or(PrefixError::TooLong { tokens, limit })
    }

    fn check_blocks(&self, needed: usize, may_evict: bool) -> Result<(), PrefixError> {
        let available = self.blocks.free() + if may_evict { self.blocks.cached() } else { 0 };
        (needed <= available).then_some(()).ok_or(PrefixError::OutOfBlocks { needed, available })
    }

    fn check_row(&self) -> Result<(), PrefixError> {
        let limit = self.layout.max_sequences;
        (self.rows.len() < limit).then_some(()).ok_or(PrefixError::TooManySequences { limit })
    }
}

fn check_end(tokens: usize, len: usize) -> Result<(), PrefixError> {
    (tokens <= len).then_some(()).ok_or(PrefixError::PastEnd { tokens, len })
}

impl fmt::Debug for BlockManager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BlockManager").field("layout", &self.layout).field("stats", &self.stats()).finish()
    }
}
