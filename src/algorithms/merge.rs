//! Two sorted buffers into one.

use bytemuck::Pod;

use super::sort::checked_value_bytes;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{MERGE_THREADS, MERGE_TILE, MergeArguments, SortBuffers};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::{Buffer, Element, Error, Gpu, Order, Readable, Result, Writable, kernels};

impl Gpu {
    /// Merges two buffers that are each sorted in `order`. Of equal keys, those of `first` come first.
    ///
    /// If either is not sorted, the result is unspecified.
    ///
    /// ```no_run
    /// # use warpkit::{Gpu, Order};
    /// # let gpu = Gpu::new(0)?;
    /// let merged = gpu.merge(&gpu.upload(&[1, 4])?, &gpu.upload(&[2, 3, 5])?, Order::ASCENDING)?;
    /// assert_eq!(gpu.download(&merged)?, [1, 2, 3, 4, 5]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn merge<T: Element>(
        &self,
        first: &impl Readable<T>,
        second: &impl Readable<T>,
        order: Order,
    ) -> Result<Buffer<T>> {
        let mut merged = self.uninit(first.items() + second.items())?;
        self.merge_into(first, second, order, &mut merged)?;
        Ok(merged)
    }

    /// [`merge`](Self::merge) into a buffer as long as the two together.
    pub fn merge_into<T: Element>(
        &self,
        first: &impl Readable<T>,
        second: &impl Readable<T>,
        order: Order,
        merged: &mut impl Writable<T>,
    ) -> Result<()> {
        merge(self, T::TYPE, &order, (first, second, merged), None)
    }

    /// [`merge_into`](Self::merge_into), with a value of 1, 2, 4, 8 or 16 bytes that moves with each key. Each argument
    /// is the keys and then the values.
    pub fn merge_pairs_into<T: Element, V: Pod>(
        &self,
        first: (&impl Readable<T>, &impl Readable<V>),
        second: (&impl Readable<T>, &impl Readable<V>),
        order: Order,
        merged: (&mut impl Writable<T>, &mut impl Writable<V>),
    ) -> Result<()> {
        merge(
            self,
            T::TYPE,
            &order,
            (first.0, second.0, merged.0),
            Some(((first.1, second.1, merged.1), size_of::<V>())),
        )
    }
}

/// Keys or values: the first buffer, the second, and the output.
type Column<'a> = (&'a dyn Read, &'a dyn Read, &'a mut dyn Write);

fn buffers<'a>(call: &mut Call<'a>, (first, second, merged): Column<'a>, lengths: [usize; 2]) -> Result<SortBuffers> {
    Error::check_length("the first values", first.items(), lengths[0])?;
    Error::check_length("the second values", second.items(), lengths[1])?;
    Error::check_length("an output", merged.items(), lengths[0] + lengths[1])?;
    Ok(SortBuffers { input: call.read(first)?, alternate: call.read(second)?, output: call.write(merged)? })
}

fn merge<'a>(
    gpu: &'a Gpu,
    key: Type,
    order: &Order,
    keys: Column<'a>,
    values: Option<(Column<'a>, usize)>,
) -> Result<()> {
    let (lengths, mut sort) = ([keys.0.items(), keys.1.items()], order.arguments(key)?);
    let mut call = gpu.call()?;
    sort.keys = buffers(&mut call, keys, lengths)?;
    if let Some((values, bytes)) = values {
        sort.values = buffers(&mut call, values, lengths)?;
        sort.value_bytes = checked_value_bytes(bytes, sort.values)?;
    }
    let [first_length, second_length] = lengths.map(|length| length as u64);
    let launch = Launch::new((first_length + second_length).div_ceil(MERGE_TILE.into()), MERGE_THREADS);
    let kernel = call.kernel(kernels::merge(key))?;
    // SAFETY: the buffers have these lengths, and the kernel keeps to them even if they are not sorted.
    unsafe { call.launch(&kernel, launch, &MergeArguments { sort, first_length, second_length }) }
}
