//! An array on the host, and its rows on the device.

use anyhow::{Context, Result};
use warpkit::{Buffer, Element, Gpu, Shaped, rows, segments};

/// An element type that both warpkit and NumPy have.
pub trait Item: Element + npyz::AutoSerialize {}
impl<T: Element + npyz::AutoSerialize> Item for T {}

/// Items in C order.
pub struct Array<T> {
    pub shape: Vec<usize>,
    pub items: Vec<T>,
}

/// An array on the device, cut along its last axis.
pub struct Rows<T> {
    pub gpu: Gpu,
    pub count: usize,
    pub columns: usize,
    outer_shape: Vec<usize>,
    items: Buffer<T>,
    /// Offsets for rows without columns, whose number the buffer's length cannot tell.
    empty_rows: Option<Buffer<u32>>,
}

impl<T: Item> Rows<T> {
    pub fn upload(array: &Array<T>) -> Result<Self> {
        let (&columns, outer_shape) =
            array.shape.split_last().context("an array of rank 0 has no axis to work along")?;
        let count: usize = outer_shape.iter().product();
        let (gpu, _) = crate::device::open()?;
        let empty_rows = (columns == 0).then(|| gpu.zeros(count.saturating_add(1))).transpose()?;
        Ok(Self {
            count,
            columns,
            outer_shape: outer_shape.to_vec(),
            items: gpu.upload(&array.items)?,
            empty_rows,
            gpu,
        })
    }

    pub fn input(&self) -> Shaped<'_, &Buffer<T>> {
        match &self.empty_rows {
            Some(offsets) => segments(&self.items, offsets),
            None => rows(&self.items, self.columns),
        }
    }

    /// Downloads a result that has `columns` items for each row, or one item and so one axis fewer.
    pub fn download<R: Item>(&self, result: &Buffer<R>, columns: Option<usize>) -> Result<Array<R>> {
        let shape = self.outer_shape.iter().copied().chain(columns).collect();
        Ok(Array { shape, items: self.gpu.download(result)? })
    }
}

impl<T> Array<T> {
    /// Each row along the last axis, even if it is empty.
    pub fn rows(&self) -> impl Iterator<Item = &[T]> {
        let (&columns, outer_shape) = self.shape.split_last().unwrap_or((&1, &[]));
        (0..outer_shape.iter().product()).map(move |row: usize| &self.items[row * columns..][..columns])
    }
}
