//! Algorithms in which each place is independent of the others.

use crate::call::Call;
use crate::runtime::abi::{Address, ELEMENTWISE_BATCH, ELEMENTWISE_THREADS, ElementwiseArguments, Shape};
use crate::runtime::{Entry, Launch};
use crate::types::buffer::Write;
use crate::types::op::bits_of;
use crate::types::shape::Segmentation;
use crate::{Buffer, Element, Error, Gpu, InOut, Index, Input, Readable, Result, Writable, kernels};

impl Gpu {
    /// Sets a whole buffer, or its [`first`](crate::first) items, to `value`.
    pub fn fill<T: Element>(&self, mut items: impl InOut<T>, value: T) -> Result<()> {
        write_sequence(self, items.parts_mut(), size_of::<T>(), (bits_of(value), 0))
    }

    /// Sets a whole buffer, or its [`first`](crate::first) items, to 0, 1, 2 and so on.
    pub fn iota<I: Index>(&self, mut items: impl InOut<I>) -> Result<()> {
        let (items, cut) = items.parts_mut();
        cut.check_indices_reach(items.items(), I::NONE.into())?;
        write_sequence(self, (items, cut), size_of::<I>(), (0, 1))
    }

    /// `items[index]` for each index, or `fill` for one that is out of range, as [`Index::NONE`] always is. The indices
    /// are a whole buffer or its [`first`](crate::first) items, and places past their count are zero.
    ///
    /// ```no_run
    /// # let gpu = warpkit::Gpu::new(0)?;
    /// let (items, indices) = (gpu.upload(&[10, 20, 30])?, gpu.upload(&[2u32, 0, 9])?);
    /// assert_eq!(gpu.download(&gpu.gather(&items, &indices, -1)?)?, [30, 10, -1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn gather<T: Element, I: Index>(
        &self,
        items: &impl Readable<T>,
        indices: impl Input<I>,
        fill: T,
    ) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item(indices.parts())?;
        self.gather_into(items, indices, fill, &mut results).map(|()| results)
    }

    /// [`gather`](Self::gather) into a buffer as long as the indices'.
    pub fn gather_into<T: Element, I: Index>(
        &self,
        items: &impl Readable<T>,
        indices: impl Input<I>,
        fill: T,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        Error::check_length("results", results.items(), indices.parts().0.items())?;
        let mut call = self.call()?;
        let (shape, lookups) = call.column(indices.parts())?;
        let (reach, items, results) = (items.items(), call.read(items)?, call.write(results)?);
        let arguments =
            ElementwiseArguments { shape, items, lookups, results, value: bits_of(fill), ..indexed::<T, I>(reach) };
        // SAFETY: there is a result for each index, and the kernel reads no item past its reach.
        unsafe { launch_each(&call, kernels::elementwise_gather(), &arguments) }
    }

    /// Sets `target[indices[i]]` to `items[i]`. An index that is out of range, as [`Index::NONE`] always is, writes
    /// nothing. Where indices repeat, the place gets any one of their items.
    ///
    /// The indices are a whole buffer or its [`first`](crate::first) items, and there is an item for each of that
    /// buffer's.
    pub fn scatter<T: Element, I: Index>(
        &self,
        items: &impl Readable<T>,
        indices: impl Input<I>,
        target: &mut impl Writable<T>,
    ) -> Result<()> {
        Error::check_length("the items", items.items(), indices.parts().0.items())?;
        let mut call = self.call()?;
        let (shape, lookups) = call.column(indices.parts())?;
        let (reach, items, results) = (target.items(), call.read(items)?, call.write(target)?);
        let arguments = ElementwiseArguments { shape, items, lookups, results, ..indexed::<T, I>(reach) };
        // SAFETY: there is an item for each index, and the kernel writes no place past its reach.
        unsafe { launch_each(&call, kernels::elementwise_scatter(), &arguments) }
    }

    /// The first item, and then each item minus the one before it. Integers wrap. The input is a whole buffer or its
    /// [`first`](crate::first) items, and places past their count are zero.
    pub fn adjacent_difference<T: Element>(&self, input: impl Input<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item(input.parts())?;
        self.adjacent_difference_into(input, &mut results).map(|()| results)
    }

    /// [`adjacent_difference`](Self::adjacent_difference) into a buffer as long as the input's.
    pub fn adjacent_difference_into<T: Element>(
        &self,
        input: impl Input<T>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        Error::check_length("results", results.items(), input.parts().0.items())?;
        let mut call = self.call()?;
        let (shape, items) = call.column(input.parts())?;
        let arguments = ElementwiseArguments { shape, items, results: call.write(results)?, ..Default::default() };
        // SAFETY: there is a result for each item.
        unsafe { launch_each(&call, kernels::adjacent_difference(T::TYPE), &arguments) }
    }
}

/// The arguments for indices `I` into `len` items of `T`.
pub(super) fn indexed<T, I: Index>(len: usize) -> ElementwiseArguments {
    let (reach, wide) = (I::NONE.into().min(len as u64), (size_of::<I>() == 8).into());
    ElementwiseArguments { reach, wide, item_bytes: size_of::<T>() as u32, ..Default::default() }
}

fn write_sequence<'a>(
    gpu: &'a Gpu,
    (items, cut): (&'a mut dyn Write, Segmentation<'a>),
    item_bytes: usize,
    start_and_step: (u64, u64),
) -> Result<()> {
    let mut call = gpu.call()?;
    let (shape, items) = (call.column_shape(cut, items.items())?, call.write(items)?);
    // SAFETY: the shape fits the items.
    unsafe { sequence(&call, shape, items, item_bytes, start_and_step) }
}

/// # Safety
///
/// The call must hold `results`, and the shape must fit them.
pub(super) unsafe fn sequence(
    call: &Call,
    shape: Shape,
    results: Address,
    item_bytes: usize,
    (value, step): (u64, u64),
) -> Result<()> {
    let arguments =
        ElementwiseArguments { shape, results, value, step, item_bytes: item_bytes as u32, ..Default::default() };
    // SAFETY: the caller vouches for the only buffer.
    unsafe { launch_each(call, kernels::elementwise_sequence(), &arguments) }
}

/// # Safety
///
/// The arguments must keep that kernel within memory that the call holds.
pub(super) unsafe fn launch_each(
    call: &Call,
    entry: Entry<ElementwiseArguments>,
    arguments: &ElementwiseArguments,
) -> Result<()> {
    let blocks = arguments.shape.longest.div_ceil((ELEMENTWISE_THREADS * ELEMENTWISE_BATCH).into());
    let launch = Launch { pdl: true, ..Launch::new(blocks, ELEMENTWISE_THREADS) };
    // SAFETY: the caller vouches for the arguments.
    unsafe { call.launch(&call.kernel(entry)?, launch, arguments) }
}
