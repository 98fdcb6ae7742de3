//! Paged keys and values, shared between sequences that begin alike.

mod copy;
mod error;
mod index;
mod layout;
mod lru;
#[cfg(test)]
mod tests;
mod tree;

use std::fmt;
use std::ops::Range;

use bytemuck::Pod;
use copy::BlockShape;
use cudarc::driver::{CudaView, CudaViewMut};
pub use error::PrefixError;
use index::Index;
pub use index::Sequence;
pub use layout::PrefixLayout;

use crate::runtime::abi::BlockArray;
use crate::{Buffer, Error, Gpu, Readable, Result, Writable};

/// Pads the rows of the block tables. Copies skip it.
pub const NO_BLOCK: u32 = u32::MAX;

/// An LLM server's paged cache of attention keys and values, in which sequences share the blocks of a common prefix.
///
/// The cache decides which block holds which tokens, and the caller's kernels fill and read them. Blocks are reused in
/// the order of the cache's stream, so that is where those kernels belong.
///
/// ```no_run
/// use warpkit::memory::{PrefixCache, PrefixLayout};
///
/// let gpu = warpkit::Gpu::new(0)?;
/// let mut cache = PrefixCache::<warpkit::bf16>::new(&gpu, PrefixLayout::new(32, 8, 128, 1024))?;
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
    /// `[max_sequences][table_width]`: each sequence's blocks in order, and then [`NO_BLOCK`].
    pub blocks: CudaView<'a, u32>,
    /// `[max_sequences]`: each sequence's length in tokens, committed or not, and 0 for a free row.
    pub lengths: CudaView<'a, u32>,
}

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
    /// The tokens of all prompts that were started.
    pub prompt_tokens: u64,
    /// Those of them that were cached.
    pub hit_tokens: u64,
}

impl PrefixStats {
    /// The share of prompt tokens that were cached, or 0 before the first.
    pub fn hit_rate(&self) -> f64 {
        self.hit_tokens as f64 / self.prompt_tokens.max(1) as f64
    }
}

/// Sequences. A call that fails leaves them all as they were.
impl<T: Pod> PrefixCache<T> {
    /// Takes all its memory from the `Gpu`'s pool now, and zeroes it.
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
    pub fn start(&mut self, salt: &[u8], prompt: &[u32]) -> Result<Sequence> {
        self.index.start(salt, prompt)
    }

    /// Appends tokens. If the first of them falls in a shared block, that block is copied first.
    pub fn extend(&mut self, sequence: Sequence, tokens: &[u32]) -> Result<()> {
        self.index.extend(sequence, tokens, |from, to| self.storage.clone_block(from, to))
    }

    /// Declares that the first `tokens` tokens are written, or queued to be, so that their blocks can be shared.
    ///
    /// A block whose twin is already cached is traded for that twin, which changes the sequence's table.
    pub fn commit(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        self.index.commit(sequence, tokens)
    }

    /// Keeps only the first `tokens` tokens, as when a draft is rejected.
    pub fn truncate(&mut self, sequence: Sequence, tokens: usize) -> Result<()> {
        self.index.truncate(sequence, tokens)
    }

    /// Opens a second sequence with the same tokens, which shares all that is committed.
    pub fn fork(&mut self, sequence: Sequence) -> Result<Sequence> {
        self.index.fork(sequence, |from, to| self.storage.clone_block(from, to))
    }

    /// Closes a sequence. Its full, committed blocks stay cached.
    pub fn release(&mut self, sequence: Sequence) -> Result<()> {
        self.index.release(sequence)
    }

    /// Forgets up to `blocks` cached blocks that no sequence holds, and returns how many it did.
    ///
    /// They go least recently used first, and tails before heads, as they do by themselves when room is needed.
    pub fn evict(&mut self, blocks: usize) -> usize {
        self.index.evict(blocks)
    }

    /// A sequence's tokens.
    pub fn tokens(&self, sequence: Sequence) -> Result<&[u32]> {
        Ok(&self.index.row(sequence)?.tokens)
    }

    /// The positions whose keys and values are still to be written: the only ones that may be.
    pub fn uncommitted(&self, sequence: Sequence) -> Result<Range<usize>> {
        self.index.row(sequence).map(|row| row.committed..row.tokens.len())
    }

    /// A sequence's blocks, in order.
    pub fn blocks(&self, sequence: Sequence) -> Result<&[u32]> {
        Ok(&self.index.row(sequence)?.blocks)
    }
}

/// The device's side. Copies skip any id that is not a block's, and can be captured in a graph.
impl<T: Pod> PrefixCache<T> {
    /// Queues what has changed in the tables since the last time. Call it once a step, outside any capture.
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
    pub fn layer(&self, layer: usize) -> Result<CudaView<'_, T>> {
        Ok(self.storage.items.as_view().slice(self.layer_range(layer)?))
    }

    /// As [`layer`](Self::layer), for writing, with the tables that say where.
    pub fn layer_mut(&mut self, layer: usize) -> Result<(CudaViewMut<'_, T>, Tables<'_>)> {
        let range = self.layer_range(layer)?;
        Ok((self.storage.items.slice_mut(range), Tables::new(&self.tables, &self.layout)))
    }

    /// Copies blocks out, to `packed` as `[ids][layers][2][block_tokens][kv_heads][head_dim]`.
    pub fn gather(&self, ids: &impl Readable<u32>, packed: &mut impl Writable<T>) -> Result<()> {
        let (Storage { gpu, items, shape, blocks }, copies) = (&self.storage, self.check_packed(ids, packed)?);
        let mut call = gpu.call()?;
        let from = BlockArray { ids: call.read(ids)?, ..shape.paged(call.read(items)?, *blocks) };
        let to = shape.packed(call.write(packed)?, copies);
        // SAFETY: `packed` has a block for each id.
        unsafe { shape.copy(&call, from, to, copies) }
    }

    /// The reverse of [`gather`](Self::gather). A block that is named twice gets an unspecified mix.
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
