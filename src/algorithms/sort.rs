//! Stable sorts of keys, of keys with values, and of keys with their indices.

use bytemuck::Pod;

use super::sort_launch;
use crate::call::Call;
use crate::runtime::abi::{Address, SortBuffers};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Buffer, Element, Error, Gpu, InOut, Index, Input, Order, Readable, Result, Writable};

/// What [`Gpu::argsort`] returns. Both buffers are laid out as the input is, with zeros outside its segments.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sorted<T> {
    /// Each segment's keys, in order.
    pub keys: Buffer<T>,
    /// Where each of them stood in its segment.
    pub indices: Buffer<u32>,
}

impl Gpu {
    /// Sorts each segment in place.
    ///
    /// The sort is stable, compares in [`Element`]'s order and keeps each key's bits. It needs scratch for one copy of
    /// the data, unless every segment is a row of a few thousand items or fewer. If the offsets of
    /// [`segments`](crate::segments) ever decrease, the result is unspecified.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, Order, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let mut keys = gpu.upload(&[3, 1, 2, 9, 7, 8])?;
    /// gpu.sort(rows(&mut keys, 3), Order::ASCENDING)?;
    /// assert_eq!(gpu.download(&keys)?, [1, 2, 3, 7, 8, 9]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn sort<T: Element>(&self, mut keys: impl InOut<T>, order: Order) -> Result<()> {
        let (keys, cut) = keys.parts_mut();
        sort(self, T::TYPE, cut, &order, Column::in_place(keys), None)
    }

    /// [`sort`](Self::sort) into another buffer of the same length.
    pub fn sort_into<T: Element>(
        &self,
        keys: impl Input<T>,
        order: Order,
        sorted: &mut impl Writable<T>,
    ) -> Result<()> {
        let (keys, cut) = keys.parts();
        sort(self, T::TYPE, cut, &order, Column::between(keys, sorted), None)
    }

    /// [`sort`](Self::sort), with a value that moves with each key. Values have 1, 2, 4, 8 or 16 bytes.
    pub fn sort_pairs<T: Element, V: Pod>(
        &self,
        mut keys: impl InOut<T>,
        values: &mut impl Writable<V>,
        order: Order,
    ) -> Result<()> {
        let (keys, cut) = keys.parts_mut();
        sort(self, T::TYPE, cut, &order, Column::in_place(keys), Some((Column::in_place(values), size_of::<V>())))
    }

    /// [`sort_pairs`](Self::sort_pairs) into other buffers of the same length.
    pub fn sort_pairs_into<T: Element, V: Pod>(
        &self,
        keys: impl Input<T>,
        values: &impl Readable<V>,
        order: Order,
        sorted_keys: &mut impl Writable<T>,
        sorted_values: &mut impl Writable<V>,
    ) -> Result<()> {
        let (keys, cut) = keys.parts();
        let values = (Column::between(values, sorted_values), size_of::<V>());
        sort(self, T::TYPE, cut, &order, Column::between(keys, sorted_keys), Some(values))
    }

    /// Sorts each segment as [`sort`](Self::sort) does, and says where each key came from.
    ///
    /// ```no_run
    /// # use warpkit::{Gpu, Order};
    /// # let gpu = Gpu::new(0)?;
    /// let sorted = gpu.argsort(&gpu.upload(&[0.5f32, 2.0, 0.5])?, Order::DESCENDING)?;
    /// assert_eq!(gpu.download(&sorted.indices)?, [1, 0, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn argsort<T: Element>(&self, keys: impl Input<T>, order: Order) -> Result<Sorted<T>> {
        let column = keys.parts();
        let mut sorted = Sorted { keys: self.one_for_each_item(column)?, indices: self.one_for_each_item(column)? };
        self.argsort_into(keys, order, &mut sorted.keys, &mut sorted.indices)?;
        Ok(sorted)
    }

    /// [`argsort`](Self::argsort) into buffers as long as the input. The indices may be `u32` or `u64`.
    pub fn argsort_into<T: Element, I: Index>(
        &self,
        keys: impl Input<T>,
        order: Order,
        sorted_keys: &mut impl Writable<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        let (keys, cut) = keys.parts();
        cut.check_indices_reach(keys.items(), I::NONE.into())?;
        let indices = (Column { source: Source::Indices, output: indices }, size_of::<I>());
        sort(self, T::TYPE, cut, &order, Column::between(keys, sorted_keys), Some(indices))
    }
}

/// Keys or values: where they come from, and where they go.
struct Column<'a> {
    source: Source<'a>,
    output: &'a mut dyn Write,
}

enum Source<'a> {
    Output,
    Buffer(&'a dyn Read),
    Indices,
}

impl<'a> Column<'a> {
    fn in_place(output: &'a mut dyn Write) -> Self {
        Self { source: Source::Output, output }
    }

    fn between(input: &'a dyn Read, output: &'a mut dyn Write) -> Self {
        Self { source: Source::Buffer(input), output }
    }

    fn len(&self) -> usize {
        if let Source::Buffer(input) = self.source { input.items() } else { self.output.items() }
    }

    fn buffers(self, call: &mut Call<'a>, what: &'static str, len: usize) -> Result<SortBuffers> {
        Error::check_length(what, self.len(), len)?;
        Error::check_length("an output", self.output.items(), len)?;
        let output = call.write(self.output)?;
        let input = match self.source {
            Source::Output => output,
            Source::Buffer(input) => call.read(input)?,
            Source::Indices => 0,
        };
        Ok(SortBuffers { input, alternate: 0, output })
    }
}

fn sort<'a>(
    gpu: &'a Gpu,
    key: Type,
    cut: Segmentation<'a>,
    order: &Order,
    keys: Column<'a>,
    values: Option<(Column<'a>, usize)>,
) -> Result<()> {
    let (len, mut arguments) = (keys.len(), order.arguments(key)?);
    let mut call = gpu.call()?;
    arguments.shape = call.shape(cut, len)?;
    arguments.keys = keys.buffers(&mut call, "keys", len)?;
    if let Some((values, bytes)) = values {
        arguments.values = values.buffers(&mut call, "values", len)?;
        arguments.value_bytes = checked_value_bytes(bytes, arguments.values)?;
    }
    // SAFETY: the shape fits `len` items, which is what each buffer holds.
    unsafe { sort_launch::run(&mut call, key, arguments) }
}

/// Values move as words of up to eight bytes, whatever their own type's alignment.
pub(super) fn checked_value_bytes(bytes: usize, buffers: SortBuffers) -> Result<u32> {
    Error::check(bytes.is_power_of_two() && bytes <= 16, "a value's size", "1, 2, 4, 8 or 16 bytes")?;
    let is_aligned = (buffers.input | buffers.alternate | buffers.output).is_multiple_of(bytes.min(8) as Address);
    Error::check(is_aligned, "the values' address", "a multiple of their size, or of 8")?;
    Ok(bytes as u32)
}
