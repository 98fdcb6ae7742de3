//! Columns: inputs of one segment, which is a whole buffer or its [`first`](crate::first) items.

use crate::call::Call;
use crate::runtime::abi::{Address, Shape};
use crate::types::buffer::Read;
use crate::types::shape::Segmentation;
use crate::{Error, Result};

/// The most items that a `u32` counts, with one to spare for their end.
pub(crate) const MAX_COUNTED: u64 = u32::MAX as u64 - 1;

/// A buffer and its segmentation, without its type.
pub(crate) type Column<'a> = (&'a dyn Read, Segmentation<'a>);

impl<'a> Call<'a> {
    /// The shape of `len` items that make one column.
    pub(crate) fn column_shape(&mut self, segmentation: Segmentation<'a>, len: usize) -> Result<Shape> {
        segmentation.check_column()?;
        self.shape(segmentation, len)
    }

    pub(crate) fn column(&mut self, (items, segmentation): Column<'a>) -> Result<(Shape, Address)> {
        Ok((self.column_shape(segmentation, items.items())?, self.read(items)?))
    }

    /// A column whose items are counted in a `u32`.
    pub(crate) fn counted_column(&mut self, (items, segmentation): Column<'a>) -> Result<(Shape, Address)> {
        Ok((self.counted_shape(segmentation, items.items())?, self.read(items)?))
    }

    /// The shape of such a column.
    pub(crate) fn counted_shape(&mut self, segmentation: Segmentation<'a>, len: usize) -> Result<Shape> {
        check_counted(len)?;
        self.column_shape(segmentation, len)
    }
}

pub(crate) fn check_counted(len: usize) -> Result<()> {
    Error::check_limit("a column's length", len as u64, MAX_COUNTED)
}
