//! Filters, groupings and the small steps between them. Every count stays on the device.

mod each;
mod histogram;
mod marks;
mod runs;
mod search;
mod select;

pub use histogram::Bins;
pub use runs::Groups;
pub use select::{Keep, Selected};

use crate::call::Call;
use crate::runtime::abi::{Address, Shape};
use crate::types::buffer::Read;
use crate::types::shape::Segmentation;
use crate::{Error, Result};

/// The most items that a `u32` counts, with one to spare for their end.
const MAX_COUNTED: u64 = u32::MAX as u64 - 1;

/// A buffer and how it is cut, without its type.
type Column<'a> = (&'a dyn Read, Segmentation<'a>);

impl<'a> Call<'a> {
    /// The shape of `len` items that make one column.
    fn column_shape(&mut self, cut: Segmentation<'a>, len: usize) -> Result<Shape> {
        let is_column = matches!(cut, Segmentation::Whole | Segmentation::First(_));
        Error::check(is_column, "a column", "a whole buffer or its `first` items, not rows or segments")?;
        self.shape(cut, len)
    }

    fn column(&mut self, (items, cut): Column<'a>) -> Result<(Shape, Address)> {
        Ok((self.column_shape(cut, items.items())?, self.read(items)?))
    }

    /// A column whose items are counted in a `u32`.
    fn counted_column(&mut self, column: Column<'a>) -> Result<(Shape, Address)> {
        Error::check_limit("a column's length", column.0.items() as u64, MAX_COUNTED)?;
        self.column(column)
    }
}
