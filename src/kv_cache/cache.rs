//! The prefix cache's public API, which joins a block manager to the memory on the device.

use std::fmt;
use std::ops::Range;

use bytemuck::Pod;
use cudarc::driver::{CudaView, CudaViewMut};

use super::layout::PrefixLayout;
use super::manager::BlockManager;
use super::prompt::{Content, Prompt, Salt};
use super::sequence::Sequence;
use super::stats::PrefixStats;
use super::storage::Storage;
use super::tables::{DeviceTables, Tables};
#[cfg(doc)]
use crate::Error;
use crate::{Gpu, Readable, Result, Writable};

/// An LLM server's paged cache of attention keys and values, in which sequences share the blocks of a common prefix.
///
/// It is a [`BlockManager`], which decides which block holds which tokens, with those blocks and their tables on the
/// device. The caller's kernels fill and read them. Blocks are reused in the order of the cache's stream, so that is
/// where those kernels belong.
///
#[doc = gpu_example!()]
/// use warpkit::kv_cache::{PrefixCache, PrefixLayout};
///
/// let gpu = warpkit::Gpu::new(0)?;
/// let mut cache = PrefixCache::<warpkit::bf16>::new(&gpu, PrefixLayout::new(2, 4, 64, 32))?;
/// let prompt = Vec::from_iter(0..100);
///
/// let sequence = cache.start(b"tenant", &prompt)?;
/// let todo = cache.uncommitted(sequence)?;
/// cache.update_tables()?;
/// // Launch the model on `prompt[todo]` here, with `cache.layer_mut(layer)`.
/// cache.commit(sequence, todo.end)?;
/// cache.release(sequence)?;
///
/// assert_eq!(cache.lookup(b"tenant", &prompt), 96);
/// assert_eq!(cache.lookup(b"another", &prompt), 0);
/// # Ok::<(), warpkit::Error>(())
/// ```
pub struct PrefixCache<T> {
    manager: BlockManager,
    storage: Storage<T>,
    tables: DeviceTables,
}

/// Sequences. A call that fails leaves them all as they were, and a refusal's [`PrefixError`](super::PrefixError)
/// says why.
impl<T: Pod> PrefixCache<T> {
    /// Takes all its memory from the `Gpu`'s pool now, and zeroes it.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if a size is zero.
    /// - [`Error::TooLarge`] if the number of blocks, of tokens or of the tables' entries does not fit in an `i32`.
    /// - [`Error::OutOfMemory`], or [`Error::OutOfHostMemory`] if the host cannot keep track of so many blocks.
    /// - [`Error::Capturing`] in a capture.
    pub fn new(gpu: &Gpu, layout: PrefixLayout) -> Result<Self> {
        layout.check_storage()?;
        gpu.call()?.check_not_capturing("making a prefix cache")?;
        let (storage, tables) = (Storage::new(gpu, layout)?, DeviceTables::new(gpu, layout)?);
        Ok(Self { manager: BlockManager::new(layout)?, storage, tables })
    }

    /// The bookkeeping, for its [`slot_mapping`](BlockManager::slot_mapping), its
    /// [`next_evictions`](BlockManager::next_evictions), and to look up a [`Prompt`].
    pub fn manager(&self) -> &BlockManager {
        &self.manager
    }

    /// The sizes that it was made with.
    pub fn layout(&self) -> PrefixLayout {
        self.manager.layout()
    }

    /// The figures as they stand.
    pub fn stats(&self) -> PrefixStats {
        self.manager.stats()
    }

    /// How many tokens at the start of `prompt` are cached: whole blocks, and never the last token.
    ///
    /// Only sequences with the same `salt` share blocks. Put in it whatever else the keys and values depend on, such as
    /// an adapter, and the tenant. Salts and tokens are compared in full, never by a hash alone.
    pub fn lookup(&self, salt: &[u8], prompt: &[u32]) -> usize {
        self.manager.lookup_content(Content { tokens: prompt, salts: &[Salt::over_all(salt)] })
    }

    /// Whether `prompt` could be started now and then extended by `new_tokens`. It reserves nothing, and counts
    /// cached blocks as room.
    pub fn fits(&self, salt: &[u8], prompt: &[u32], new_tokens: usize) -> bool {
        self.manager.fits_content(Content { tokens: prompt, salts: &[Salt::over_all(salt)] }, new_tokens)
    }

    /// Opens a sequence that shares what [`lookup`](Self::lookup) finds, and has blocks of its own for the rest.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the prompt is too long, or there are too few free blocks or no free row.
    pub fn start(&mut self, salt: &[u8], prompt: &[u32]) -> Result<Sequence> {
        self.manager.start(Prompt::new(salt, prompt))
    }

    /// As [`start`](Self::start), but what is not cached has no blocks until it is [`reserve`](Self::reserve)d. This is
    /// how a chunked prefill begins.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::kv_cache::{PrefixCache, PrefixLayout, Prompt};
    ///
    /// let gpu = warpkit::Gpu::new(0)?;
    /// let mut cache = PrefixCache::<warpkit::bf16>::new(&gpu, PrefixLayout::new(2, 4, 64, 32))?;
    /// let prompt = Prompt::new(b"tenant", Vec::from_iter(0..100));
    /// let (first, second) = (cache.open(&prompt)?, cache.open(&prompt)?);
    ///
    /// let chunk = cache.reserve(first, 64)?;
    /// let slots = gpu.upload(&Vec::from_iter(cache.manager().slot_mapping(first, chunk.clone())?))?;
    /// cache.update_tables()?;
    /// // Launch the model on the chunk here. It writes their keys and values to `slots`.
    /// cache.commit(first, chunk.end)?;
    ///
    /// assert_eq!(cache.rematch(second)?, 64);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the prompt is too long, or there is no free row.
    pub fn open(&mut self, prompt: &Prompt) -> Result<Sequence> {
        self.manager.open(prompt)
    }

    /// Shares whatever more of the sequence's tokens others have cached by now, and returns how many are committed. See
    /// [`BlockManager::rematch`].
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown.
    pub fn rematch(&mut self, sequence: Sequence) -> Result<usize> {
        self.manager.rematch(sequence)
    }

    /// Gives slots to the next `positions` positions, whether or not their tokens are known, and returns them. If the
    /// first falls in a shared block, that block is copied first.
    ///
    /// # Errors
    ///
    /// Those of [`extend`](Self::extend).
    pub fn reserve(&mut self, sequence: Sequence, positions: usize) -> Result<Range<usize>> {
        self.manager.reserve(sequence, positions, |from, to| self.storage.copy_on_write(from, to))
    }

    /// Appends tokens, and [`reserve`](Self::reserve)s a slot for every token that has none.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown or would be too long, or there are too few free blocks.
    /// [`Error::Capturing`] if a block must be copied in a capture.
    pub fn extend(&mut self, sequence: Sequence, tokens: &[u32]) -> Result<()> {
        self.manager.extend(sequence, tokens, |from, to| self.storage.copy_on_write(from, to))
    }

    /// Declares that the first `tokens` tokens are written, or queued to be, so that their blocks can be shared.
    ///
    /// If another sequence has meanwhile committed a block with the same salt and the same tokens up to its end, this
    /// sequence switches to that block and frees its own. That changes its block table, as does letting go of the
    /// blocks that are now behind the [sliding window](PrefixLayout::sliding_window).
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown, or one of those positions has no token or no slot.
    pub fn commit(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        self.manager.commit(sequence, tokens)
    }

    /// Keeps only the first `tokens` positions, with their tokens and their slots, as when a draft is rejected.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown, or shorter than `tokens`, or if the next token would attend to a
    /// block that the sliding window has let go.
    pub fn truncate(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        self.manager.truncate(sequence, tokens)
    }

    /// Opens a second sequence with the same tokens and as many reserved positions. It shares all that is committed.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown, or there are too few free blocks or no free row.
    /// [`Error::Capturing`] if a block must be copied in a capture.
    pub fn fork(&mut self, sequence: Sequence) -> Result<Sequence> {
        self.manager.fork(sequence, |from, to| self.storage.copy_on_write(from, to))
    }

    /// Closes a sequence. Its full, committed blocks stay cached.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown.
    pub fn release(&mut self, sequence: Sequence) -> Result<()> {
        self.manager.release(sequence)
    }

    /// Forgets up to `blocks` cached blocks that no sequence holds, and returns how many it did.
    ///
    /// The least recently used go first, and of those that were released together, the last in the prompt. The cache
    /// also does this when it needs room, unless the layout asks for
    /// [`manual_eviction`](PrefixLayout::manual_eviction).
    pub fn evict(&mut self, blocks: usize) -> usize {
        self.manager.evict(blocks)
    }

    /// A sequence's tokens.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown.
    pub fn tokens(&self, sequence: Sequence) -> Result<&[u32]> {
        self.manager.tokens(sequence)
    }

    /// The reserved positions whose keys and values are still to be written. Write no others: their blocks may be
    /// shared.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown.
    pub fn uncommitted(&self, sequence: Sequence) -> Result<Range<usize>> {
        self.manager.uncommitted(sequence)
    }

    /// A sequence's blocks in order, with [`NO_BLOCK`](super::NO_BLOCK) for those behind the sliding window.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown.
    pub fn blocks(&self, sequence: Sequence) -> Result<&[u32]> {
        self.manager.blocks(sequence)
    }
}

/// The device's side. Copies skip any id that is not a block's, and can be captured in a graph.
impl<T: Pod> PrefixCache<T> {
    /// Queues what has changed in the tables since the last time. Call it once a step, outside any capture.
    ///
    /// # Errors
    ///
    /// [`Error::Capturing`] in a capture, or [`Error::OutOfMemory`]. The changes then stay pending.
    pub fn update_tables(&mut self) -> Result<()> {
        self.tables.update(&mut self.manager.rows)
    }

    /// The block tables, for an attention kernel.
    pub fn tables(&self) -> Tables<'_> {
        self.tables.view()
    }

    /// One layer's items, as `[planes][blocks][block_tokens][kv_heads][head_dim]`. Two planes are the keys, and then
    /// the values.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] if there is no such layer.
    pub fn layer(&self, layer: usize) -> Result<CudaView<'_, T>> {
        self.storage.layer(layer)
    }

    /// As [`layer`](Self::layer), for writing, with the tables that say where.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] if there is no such layer.
    pub fn layer_mut(&mut self, layer: usize) -> Result<(CudaViewMut<'_, T>, Tables<'_>)> {
        Ok((self.storage.layer_mut(layer)?, self.tables.view()))
    }

    /// Copies blocks out, to `packed` as `[ids][layers][planes][block_tokens][kv_heads][head_dim]`.
    ///
    /// # Errors
    ///
    /// [`Error::WrongLength`] unless `packed` holds exactly one block for each id, or [`Error::WrongContext`].
    pub fn gather(&self, ids: &impl Readable<u32>, packed: &mut impl Writable<T>) -> Result<()> {
        self.storage.gather(ids, packed)
    }

    /// The reverse of [`gather`](Self::gather). A block that is named twice gets an unspecified mix.
    ///
    /// # Errors
    ///
    /// Those of [`gather`](Self::gather).
    pub fn scatter(&mut self, packed: &impl Readable<T>, ids: &impl Readable<u32>) -> Result<()> {
        self.storage.scatter(packed, ids)
    }

    /// Copies block `from[i]` onto block `to[i]`. The copies run at once, so no target should be named twice, or be
    /// another copy's source.
    ///
    /// # Errors
    ///
    /// [`Error::WrongLength`] if the lists differ in length, or [`Error::WrongContext`].
    pub fn clone_blocks(&mut self, from: &impl Readable<u32>, to: &impl Readable<u32>) -> Result<()> {
        self.storage.clone_blocks(from, to)
    }
}

impl<T> fmt::Debug for PrefixCache<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (layout, stats) = (self.manager.layout(), self.manager.stats());
        f.debug_struct("PrefixCache").field("layout", &layout).field("stats", &stats).finish()
    }
}
