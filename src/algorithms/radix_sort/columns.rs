//! Sorts a table by several columns: a stable sort by each, from the last to the first.

use std::fmt;

use super::launch::launch_sort;
use crate::algorithms::elementwise::launch::{Move, indexed, launch_move};
use crate::runtime::abi::{ElementwiseArguments, SortArguments};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{AnyIndex, Buffer, Element, Error, Gpu, Input, Order, Readable, Result, Writable};

const MAX_TIE_BREAKERS: usize = 7;

/// A column that breaks ties in [`Gpu::argsort_columns`], with its own order.
#[derive(Clone)]
pub struct SortKey<'a> {
    keys: &'a dyn Read,
    key: Type,
    order: Order,
}

impl<'a> SortKey<'a> {
    /// The buffer must be as long as the first column's.
    pub fn new<T: Element>(keys: &'a impl Readable<T>, order: Order) -> Self {
        Self { keys, key: T::TYPE, order }
    }
}

impl fmt::Debug for SortKey<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SortKey<{}>({} items, {:?})", self.key.name, self.keys.items(), self.order)
    }
}

impl Gpu {
    /// The order of a table's rows by `keys`, with ties broken by each column of `then` in turn, and last by the index:
    /// SQL's `ORDER BY`. [`gather`](Self::gather) any column by the result.
    ///
    /// The keys are a whole buffer or its [`first`](crate::first) items, and places past their count are zero. Each
    /// column costs a sort and its scratch, so columns that fit in 64 bits together are quicker packed into one.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Order, SortKey};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (years, scores) = (gpu.upload(&[2u16, 1, 2, 1])?, gpu.upload(&[0.5f32, 0.1, 0.9, 0.7])?);
    /// let order = gpu.argsort_columns(&years, Order::ASCENDING, &[SortKey::new(&scores, Order::DESCENDING)])?;
    /// assert_eq!(gpu.download(&order)?, [3, 1, 2, 0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments.
    /// - [`Error::WrongLength`] unless every column is as long as the keys' buffer.
    /// - [`Error::TooLarge`] for more than 7 columns in `then`.
    /// - Those of [`argsort`](Self::argsort).
    #[doc(alias = "lexsort", alias = "sorted_order")]
    pub fn argsort_columns<T: Element>(
        &self,
        keys: impl Input<T>,
        order: Order,
        then: &[SortKey],
    ) -> Result<Buffer<u32>> {
        let mut indices = self.one_for_each_item(keys.parts())?;
        self.argsort_columns_into(keys, order, then, &mut indices).map(|()| indices)
    }

    /// [`argsort_columns`](Self::argsort_columns) into indices as many as the keys' buffer holds.
    pub fn argsort_columns_into<T: Element, I: AnyIndex>(
        &self,
        keys: impl Input<T>,
        order: Order,
        then: &[SortKey],
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        let (keys, segmentation) = keys.parts();
        sort_columns::<I>(self, segmentation, &SortKey { keys, key: T::TYPE, order }, then, indices)
    }
}

fn sort_columns<'a, I: AnyIndex>(
    gpu: &'a Gpu,
    segmentation: Segmentation<'a>,
    first: &SortKey<'a>,
    then: &[SortKey<'a>],
    indices: &'a mut dyn Write,
) -> Result<()> {
    let (len, columns) = (first.keys.items(), || then.iter().rev().chain([first]));
    Error::check_limit("the number of columns that break ties", then.len() as u64, MAX_TIE_BREAKERS as u64)?;
    Error::check_length("the indices", indices.items(), len)?;
    segmentation.check_indices_reach(len, I::LARGEST + 1)?;
    let mut call = gpu.call()?;
    let (shape, indices) = (call.column_shape(segmentation, len)?, call.write(indices)?);
    let mut sorts = [SortArguments::default(); MAX_TIE_BREAKERS + 1];
    for (column, sort) in columns().zip(&mut sorts) {
        Error::check_length("a column", column.keys.items(), len)?;
        *sort = SortArguments { shape, value_bytes: size_of::<I>() as u32, ..column.order.arguments(column.key)? };
        sort.keys.input = call.read(column.keys)?;
    }

    // Only the last sort writes to the caller's buffer, as any of them can run out of memory.
    let widest = columns().map(|column| column.key.bytes).fold(0, usize::max);
    let (keys, so_far) = (call.scratch(len * widest)?, call.scratch(len * size_of::<I>())?);
    for (at, (column, mut sort)) in columns().zip(sorts).enumerate() {
        (sort.keys.output, sort.values.output) = (keys, if at == then.len() { indices } else { so_far });
        // SAFETY: the columns, the indices and the scratch all hold `len` items, which the shape fits.
        unsafe {
            if at > 0 {
                let (items, indices, results) = (sort.keys.input, so_far, keys);
                let gather = ElementwiseArguments { shape, items, indices, results, ..indexed::<I>(len) };
                launch_move(&call, Move::Gather(&[0; 8][..column.key.bytes]), gather)?;
                (sort.keys.input, sort.values.input) = (keys, so_far);
            }
            launch_sort(&mut call, column.key, sort)?;
        }
    }
    Ok(())
}
