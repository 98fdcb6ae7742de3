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
        if segmentation.covers_all() { self.uninit(items.items()) } else { self.zeros(items.items()) }
    }

    pub(crate) fn one_for_each_segment<R: Pod>(
        &self,
        (items, segmentation): (&dyn Read, Segmentation),
    ) -> Result<Buffer<R>> {
        self.uninit(segmentation.count(items.items())?)
    }
}
