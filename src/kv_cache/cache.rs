//! The prefix cache's public API, which joins the index to the memory on the device.

use std::fmt;
use std::ops::Range;

use bytemuck::Pod;
use cudarc::driver::{CudaView, CudaViewMut};

use super::copy::BlockShape;
use super::index::{Index, PrefixStats, Sequence};
use super::layout::PrefixLayout;
use crate::runtime::abi::BlockArray;
use crate::{Buffer, Error, Gpu, Readable, Result, Writable};

/// An LLM server's paged cache of attention keys and values, in which sequences share the blocks of a common prefix.
///
/// The cache decides which block holds which tokens, and the caller's kernels fill and read them. Blocks are reused in
/// the order of the cache's stream, so that is where those kernels belong.
///
#[doc = gpu_example!()]
/// use warpkit::memory::{PrefixCache, PrefixLayout};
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
    layout: PrefixLayout,
    index: Index,
    storage: Storage<T>,
    tables: Buffer<u32>,
}

/// The block tables on the device, as of the last [`PrefixCache::update_tables`]. Their addresses never change.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tables<'a> {
    /// `[max_sequences][table_width]`: each sequence's blocks in order, and then [`NO_BLOCK`](super::NO_BLOCK).
    pub blocks: CudaView<'a, u32>,
    /// `[max_sequences]`: each sequence's length in tokens, committed or not, and 0 for a free row.
    pub lengths: CudaView<'a, u32>,
}

/// Sequences. A call that fails leaves them all as they were, and a refusal's [`PrefixError`](crate::memory::PrefixError)
/// says why.
impl<T: Pod> PrefixCache<T> {
    /// Takes all its memory from the `Gpu`'s pool now, and zeroes it.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if a size is zero, [`Error::TooLarge`] if the blocks, the tokens or the tables' entries
    /// do not fit in an `i32`, [`Error::OutOfMemory`], or [`Error::Capturing`] in a capture.
    pub fn new(gpu: &Gpu, layout: PrefixLayout) -> Result<Self> {
        layout.check()?;
        Error::check(size_of::<T>() > 0, "a prefix cache's item", "at least one byte")?;
        let items = gpu.zeros(layout.block_items().saturating_mul(layout.blocks))?;
        let shape = BlockShape {
            planes: 2 * layout.layers as u64,
            piece_bytes: (layout.piece_items() * size_of::<T>()) as u64,
        };
        let storage = Storage { gpu: gpu.clone(), items, shape, blocks: layout.blocks };
        Ok(Self { layout, storage, tables: gpu.upload(&layout.empty_tables())?, index: Index::new(layout) })
    }

    /// The sizes that it was made with.
    pub fn layout(&self) -> PrefixLayout {
        self.layout
    }

    /// The figures as they stand.
    pub fn stats(&self) -> PrefixStats {
        self.index.stats()
    }

    /// How many tokens at the start of `prompt` are cached: whole blocks, and never the last token.
    ///
    /// Only sequences with the same `salt` share blocks. Put in it whatever else the keys and values depend on, such as
    /// an adapter, and the tenant. Salts and tokens are compared in full, never by a hash alone.
    pub fn lookup(&self, salt: &[u8], prompt: &[u32]) -> usize {
        self.index.cached(salt, prompt).count() * self.layout.block_tokens
    }

    /// Whether `prompt` could be started now and then extended by `new_tokens`. It reserves nothing.
    pub fn fits(&self, salt: &[u8], prompt: &[u32], new_tokens: usize) -> bool {
        self.index.admit(salt, prompt, prompt.len().saturating_add(new_tokens)).is_ok()
    }

    /// Opens a sequence that shares what [`lookup`](Self::lookup) finds, and has blocks of its own for the rest.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the prompt is too long, or there are too few free blocks or no free row.
    pub fn start(&mut self, salt: &[u8], prompt: &[u32]) -> Result<Sequence> {
        self.index.start(salt, prompt)
    }

    /// Appends tokens. If the first of them falls in a shared block, that block is copied first.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown or would be too long, or there are too few free blocks.
    /// [`Error::Capturing`] if a block must be copied in a capture.
    pub fn extend(&mut self, sequence: Sequence, tokens: &[u32]) -> Result<()> {
        self.index.extend(sequence, tokens, |from, to| self.storage.clone_block(from, to))
    }

    /// Declares that the first `tokens` tokens are written, or queued to be, so that their blocks can be shared.
    ///
    /// If another sequence has meanwhile committed a block with the same salt and the same tokens up to its end, this
    /// sequence switches to that block and frees its own. That changes its block table.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown, or shorter than `tokens`.
    pub fn commit(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        self.index.commit(sequence, tokens)
    }

    /// Keeps only the first `tokens` tokens, as when a draft is rejected.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown, or shorter than `tokens`.
    pub fn truncate(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        self.index.truncate(sequence, tokens)
    }

    /// Opens a second sequence with the same tokens, which shares all that is committed.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown, or there are too few free blocks or no free row.
    /// [`Error::Capturing`] if a block must be copied in a capture.
    pub fn fork(&mut self, sequence: Sequence) -> Result<Sequence> {
        self.index.fork(sequence, |from, to| self.storage.clone_block(from, to))
    }

    /// Closes a sequence. Its full, committed blocks stay cached.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown.
    pub fn release(&mut self, sequence: Sequence) -> Result<()> {
        self.index.release(sequence)
    }

    /// Forgets up to `blocks` cached blocks that no sequence holds, and returns how many it did.
    ///
    /// The least recently used go first, and a prefix loses its last block before its first. The cache also does this by
    /// itself when it needs room.
    pub fn evict(&mut self, blocks: usize) -> usize {
        self.index.evict(blocks)
    }

    /// A sequence's tokens.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown.
    pub fn tokens(&self, sequence: Sequence) -> Result<&[u32]> {
        Ok(&self.index.row(sequence)?.tokens)
    }

    /// The positions whose keys and values are still to be written. Do not write any others: their blocks may be shared.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown.
    pub fn uncommitted(&self, sequence: Sequence) -> Result<Range<usize>> {
        self.index.row(sequence).map(|row| row.committed..row.tokens.len())
    }

    /// A sequence's blocks, in order.
    ///
    /// # Errors
    ///
    /// [`Error::Prefix`] if the sequence is unknown.
    pub fn blocks(&self, sequence: Sequence) -> Result<&[u32]> {
        Ok(&self.index.row(sequence)?.blocks)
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
        let Self { index, tables, storage: Storage { gpu, .. }, .. } = self;
        index.write_changes(|positions, values| {
            let (changes, entries) = (gpu.upload(&[positions, values].concat())?, tables.len());
            let mut call = gpu.call()?;
            let (entry, ids) = (BlockShape { planes: 1, piece_bytes: 4 }, call.read(&changes)?);
            let from = entry.packed(ids + size_of_val(positions) as u64, values.len());
            let to = BlockArray { ids, ..entry.packed(call.write(tables)?, entries) };
            // SAFETY: `changes` holds a position and a value for each copy.
            unsafe { entry.copy(&call, from, to, values.len()) }
        })
    }

    /// The block tables, for an attention kernel.
    pub fn tables(&self) -> Tables<'_> {
        Tables::new(&self.tables, &self.layout)
    }

    /// One layer's items, as `[2][blocks][block_tokens][kv_heads][head_dim]`: the keys, and then the values.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] if there is no such layer.
    pub fn layer(&self, layer: usize) -> Result<CudaView<'_, T>> {
        Ok(self.storage.items.as_view().slice(self.layer_range(layer)?))
    }

    /// As [`layer`](Self::layer), for writing, with the tables that say where.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] if there is no such layer.
    pub fn layer_mut(&mut self, layer: usize) -> Result<(CudaViewMut<'_, T>, Tables<'_>)> {
        let range = self.layer_range(layer)?;
        Ok((self.storage.items.slice_mut(range), Tables::new(&self.tables, &self.layout)))
    }

    /// Copies blocks out, to `packed` as `[ids][layers][2][block_tokens][kv_heads][head_dim]`.
    ///
    /// # Errors
    ///
    /// [`Error::WrongLength`] unless `packed` holds exactly one block for each id, or [`Error::WrongContext`].
    pub fn gather(&self, ids: &impl Readable<u32>, packed: &mut impl Writable<T>) -> Result<()> {
        let (Storage { gpu, items, shape, blocks }, copies) = (&self.storage, self.check_packed(ids, packed)?);
        let mut call = gpu.call()?;
        let from = BlockArray { ids: call.read(ids)?, ..shape.paged(call.read(items)?, *blocks) };
        let to = shape.packed(call.write(packed)?, copies);
        // SAFETY: `packed` has a block for each id.
        unsafe { shape.copy(&call, from, to, copies) }
    }

    /// The reverse of [`gather`](Self::gather). A block that is named twice gets an unspecified mix.
    ///
    /// # Errors
    ///
    /// Those of [`gather`](Self::gather).
    pub fn scatter(&mut self, packed: &impl Readable<T>, ids: &impl Readable<u32>) -> Result<()> {
        let (copies, Storage { gpu, items, shape, blocks }) = (self.check_packed(ids, packed)?, &mut self.storage);
        let mut call = gpu.call()?;
        let from = shape.packed(call.read(packed)?, copies);
        let to = BlockArray { ids: call.read(ids)?, ..shape.paged(call.write(items)?, *blocks) };
        // SAFETY: `packed` has a block for each id.
        unsafe { shape.copy(&call, from, to, copies) }
    }

    /// Copies block `from[i]` onto block `to[i]`. The copies run at once, so no target should be named twice, or be
    /// another copy's source.
    ///
    /// # Errors
    ///
    /// [`Error::WrongLength`] if the lists differ in length, or [`Error::WrongContext`].
    pub fn clone_blocks(&mut self, from: &impl Readable<u32>, to: &impl Readable<u32>) -> Result<()> {
        Error::check_length("the list of target blocks", to.items(), from.items())?;
        let Storage { gpu, items, shape, blocks } = &mut self.storage;
        let mut call = gpu.call()?;
        let all = shape.paged(call.write(items)?, *blocks);
        let (sources, targets) =
            (BlockArray { ids: call.read(from)?, ..all }, BlockArray { ids: call.read(to)?, ..all });
        // SAFETY: both lists have an id for each copy.
        unsafe { shape.copy(&call, sources, targets, from.items()) }
    }

    fn check_packed(&self, ids: &impl Readable<u32>, packed: &impl Readable<T>) -> Result<usize> {
        Error::check_length(
            "the packed blocks",
            packed.items(),
            ids.items().saturating_mul(self.layout.block_items()),
        )?;
        Ok(ids.items())
    }

    fn layer_range(&self, layer: usize) -> Result<Range<usize>> {
        Error::check_limit("the layer", layer as u64, self.layout.layers as u64 - 1)?;
        let items = self.storage.items.len() / self.layout.layers;
        Ok(layer * items..(layer + 1) * items)
    }
}

impl<T> fmt::Debug for PrefixCache<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrefixCache").field("layout", &self.layout).field("stats", &self.index.stats()).finish()
    }
}

impl<'a> Tables<'a> {
    fn new(tables: &'a Buffer<u32>, layout: &PrefixLayout) -> Self {
        let (blocks, lengths) = tables.as_view().split_at(tables.len() - layout.max_sequences);
        Self { blocks, lengths }
    }
}

/// The keys and values of all blocks, on the device.
struct Storage<T> {
    gpu: Gpu,
    items: Buffer<T>,
    shape: BlockShape,
    blocks: usize,
}

impl<T> Storage<T> {
    fn clone_block(&mut self, from: u32, to: u32) -> Result<()> {
        let mut call = self.gpu.call()?;
        call.check_not_capturing("a copy on write")?;
        let all = self.shape.paged(call.write(&mut self.items)?, self.blocks);
        let block = |first: u32| BlockArray { first: first.into(), ..all };
        // SAFETY: both sides are the storage, and have no ids.
        unsafe { self.shape.copy(&call, block(from), block(to), 1) }
    }
}
