//! The keys and values of all blocks, on the device.

use std::ops::Range;

use bytemuck::Pod;
use cudarc::driver::{CudaView, CudaViewMut};

use super::copy::BlockShape;
use super::layout::PrefixLayout;
use crate::runtime::abi::BlockArray;
use crate::{Buffer, Error, Gpu, Readable, Result, Writable};

pub struct Storage<T> {
    gpu: Gpu,
    layout: PrefixLayout,
    shape: BlockShape,
    /// `[layers][planes][blocks][block_tokens][kv_heads][head_dim]`.
    items: Buffer<T>,
}

impl<T: Pod> Storage<T> {
    pub fn new(gpu: &Gpu, layout: PrefixLayout) -> Result<Self> {
        Error::check(size_of::<T>() > 0, "a prefix cache's item", "at least one byte")?;
        let items = gpu.zeros(layout.block_items().saturating_mul(layout.blocks))?;
        let shape = BlockShape {
            planes: (layout.layers * layout.planes) as u64,
            piece_bytes: (layout.piece_items() * size_of::<T>()) as u64,
        };
        Ok(Self { gpu: gpu.clone(), layout, shape, items })
    }

    pub fn layer(&self, layer: usize) -> Result<CudaView<'_, T>> {
        self.items.slice(self.layer_range(layer)?)
    }

    pub fn layer_mut(&mut self, layer: usize) -> Result<CudaViewMut<'_, T>> {
        self.items.slice_mut(self.layer_range(layer)?)
    }

    pub fn gather(&self, ids: &impl Readable<u32>, packed: &mut impl Writable<T>) -> Result<()> {
        let (copies, Self { gpu, layout, shape, items }) = (self.check_packed(ids, packed)?, self);
        let mut call = gpu.call()?;
        let from = BlockArray { ids: call.read(ids)?, ..shape.paged(call.read(items)?, layout.blocks) };
        let to = shape.packed(call.write(packed)?, copies);
        // SAFETY: `packed` has a block for each id.
        unsafe { shape.copy(&call, from, to, copies) }
    }

    pub fn scatter(&mut self, packed: &impl Readable<T>, ids: &impl Readable<u32>) -> Result<()> {
        let (copies, Self { gpu, layout, shape, items }) = (self.check_packed(ids, packed)?, self);
        let mut call = gpu.call()?;
        let from = shape.packed(call.read(packed)?, copies);
        let to = BlockArray { ids: call.read(ids)?, ..shape.paged(call.write(items)?, layout.blocks) };
        // SAFETY: `packed` has a block for each id.
        unsafe { shape.copy(&call, from, to, copies) }
    }

    pub fn clone_blocks(&mut self, from: &impl Readable<u32>, to: &impl Readable<u32>) -> Result<()> {
        Error::check_length("the list of target blocks", to.items(), from.items())?;
        let mut call = self.gpu.call()?;
        let all = self.shape.paged(call.write(&mut self.items)?, self.layout.blocks);
        let sources = BlockArray { ids: call.read(from)?, ..all };
        let targets = BlockArray { ids: call.read(to)?, ..all };
        // SAFETY: both lists have an id for each copy.
        unsafe { self.shape.copy(&call, sources, targets, from.items()) }
    }

    pub fn copy_on_write(&mut self, from: u32, to: u32) -> Result<()> {
        let mut call = self.gpu.call()?;
        call.check_not_capturing("a copy on write")?;
        let all = self.shape.paged(call.write(&mut self.items)?, self.layout.blocks);
        let block = |first: u32| BlockArray { first: first.into(), ..all };
        // SAFETY: both sides are the storage, and have no ids.
        unsafe { self.shape.copy(&call, block(from), block(to), 1) }
    }

    fn check_packed(&self, ids: &impl Readable<u32>, packed: &impl Readable<T>) -> Result<usize> {
        let items = ids.items().saturating_mul(self.layout.block_items());
        Error::check_length("the packed blocks", packed.items(), items).map(|()| ids.items())
    }

    fn layer_range(&self, layer: usize) -> Result<Range<usize>> {
        Error::check_limit("the layer", layer as u64, self.layout.layers as u64 - 1)?;
        let items = self.items.len() / self.layout.layers;
        Ok(layer * items..(layer + 1) * items)
    }
}
