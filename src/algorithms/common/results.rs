//! The buffers that the plain form of an algorithm allocates for its results.

use bytemuck::Pod;

use crate::types::buffer::Read;
use crate::types::shape::Segmentation;
use crate::{Buffer, Gpu, Result};

impl Gpu {
    /// Items outside every segment are never written, so their results start as zeros.
    pub(crate) fn one_for_each_item<R: Pod>(
        &self,
        (items, segmentation): (&dyn Read, Segmentation),
    ) -> Result<Buffer<R>> {
        self.one_for_each_of(items.items(), segmentation)
    }

    /// The same for `len` items, which need not be in a buffer.
    pub(crate) fn one_for_each_of<R: Pod>(&self, len: usize, segmentation: Segmentation) -> Result<Buffer<R>> {
        if segmentation.covers_all() { self.uninit(len) } else { self.zeros(len) }
    }

    pub(crate) fn one_for_each_segment<R: Pod>(
        &self,
        (items, segmentation): (&dyn Read, Segmentation),
    ) -> Result<Buffer<R>> {
        self.uninit(segmentation.count(items.items())?)
    }
}
