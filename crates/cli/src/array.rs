//! An array on the host, and its rows on the device.

use std::ops::Range;

use anyhow::{Result, anyhow};
use npyz::{AutoSerialize, DType};
use warpkit::cudarc::driver::CudaView;
use warpkit::{Buffer, Element, Gpu, Shaped, bf16, f16, rows, segments};

/// An element type that both warpkit and NumPy have.
pub trait Item: Element {
    /// In this machine's byte order.
    fn dtype() -> DType;
}

macro_rules! numpy_types {
    ($($type:ty),*) => {$(
        impl Item for $type {
            fn dtype() -> DType {
                Self::default_dtype()
            }
        }
    )*};
}

numpy_types!(u8, u16, u32, u64, i8, i16, i32, i64, f16, f32, f64);

impl Item for bf16 {
    fn dtype() -> DType {
        let as_ml_dtypes_saves_it = if cfg!(target_endian = "little") { "<V2" } else { ">V2" };
        DType::Plain(as_ml_dtypes_saves_it.parse().expect("it is a valid dtype"))
    }
}

/// As `vec![0; len]`, but an error if the host has no room.
pub fn zeroed<T: Item>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| anyhow!("no host memory for {} bytes", len * size_of::<T>()))
}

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
        let (&columns, outer_shape) = array.shape.split_last().expect("the header was checked to have an axis");
        let count: usize = outer_shape.iter().product();
        let (gpu, _) = crate::device::open()?;
        let empty_rows = (columns == 0).then(|| gpu.zeros(count + 1)).transpose()?;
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

    /// Calls `work` with some of the rows.
    pub fn with_part<R>(&self, part: Range<usize>, work: impl FnOnce(Shaped<'_, &CudaView<T>>) -> R) -> R {
        let items = self.items.as_view().slice(part.start * self.columns..part.end * self.columns);
        match &self.empty_rows {
            Some(offsets) => work(segments(&items, &offsets.as_view().slice(..=part.len()))),
            None => work(rows(&items, self.columns)),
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
