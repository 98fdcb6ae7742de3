//! Checks and launches the element-wise kernels.

use crate::algorithms::common::column::Column;
use crate::call::Call;
use crate::runtime::abi::{Address, ELEMENTWISE_BATCH, ELEMENTWISE_THREADS, ElementwiseArguments, Shape};
use crate::runtime::{Entry, Launch};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::op::bits_of;
use crate::types::shape::Segmentation;
use crate::{Element, Error, Gpu, Index, Result, kernels};

pub(super) fn gather<T: Element, I: Index>(
    gpu: &Gpu,
    items: &dyn Read,
    indices: Column,
    fill: T,
    results: &mut dyn Write,
) -> Result<()> {
    Error::check_length("results", results.items(), indices.0.items())?;
    let mut call = gpu.call()?;
    let (shape, indices) = call.column(indices)?;
    let (reach, items, results) = (items.items(), call.read(items)?, call.write(results)?);
    let arguments =
        ElementwiseArguments { shape, items, indices, results, value: bits_of(fill), ..indexed::<T, I>(reach) };
    // SAFETY: there is a result for each index, and the kernel reads no item past its reach.
    unsafe { launch(&call, kernels::elementwise_gather(), &arguments) }
}

pub(super) fn scatter<T, I: Index>(gpu: &Gpu, items: &dyn Read, indices: Column, target: &mut dyn Write) -> Result<()> {
    Error::check_length("the items", items.items(), indices.0.items())?;
    let mut call = gpu.call()?;
    let (shape, indices) = call.column(indices)?;
    let (reach, items, results) = (target.items(), call.read(items)?, call.write(target)?);
    let arguments = ElementwiseArguments { shape, items, indices, results, ..indexed::<T, I>(reach) };
    // SAFETY: there is an item for each index, and the kernel writes no place past its reach.
    unsafe { launch(&call, kernels::elementwise_scatter(), &arguments) }
}

pub(super) fn adjacent_difference(gpu: &Gpu, item: Type, input: Column, results: &mut dyn Write) -> Result<()> {
    Error::check_length("results", results.items(), input.0.items())?;
    let mut call = gpu.call()?;
    let (shape, items) = call.column(input)?;
    let arguments = ElementwiseArguments { shape, items, results: call.write(results)?, ..Default::default() };
    // SAFETY: there is a result for each item.
    unsafe { launch(&call, kernels::adjacent_difference(item), &arguments) }
}

/// The arguments for indices `I` into `len` items of `T`.
fn indexed<T, I: Index>(len: usize) -> ElementwiseArguments {
    let (reach, wide) = (I::NONE.into().min(len as u64), (size_of::<I>() == 8).into());
    ElementwiseArguments { reach, wide, item_bytes: size_of::<T>() as u32, ..Default::default() }
}

pub(super) fn write_sequence<'a>(
    gpu: &'a Gpu,
    (items, segmentation): (&'a mut dyn Write, Segmentation<'a>),
    item_bytes: usize,
    start_and_step: (u64, u64),
) -> Result<()> {
    let mut call = gpu.call()?;
    let (shape, items) = (call.column_shape(segmentation, items.items())?, call.write(items)?);
    // SAFETY: the shape fits the items.
    unsafe { launch_sequence(&call, shape, items, item_bytes, start_and_step) }
}

/// Writes the bits `value`, `value + step` and so on.
///
/// # Safety
///
/// The call must hold `results`, and the shape must fit them.
pub(crate) unsafe fn launch_sequence(
    call: &Call,
    shape: Shape,
    results: Address,
    item_bytes: usize,
    (value, step): (u64, u64),
) -> Result<()> {
    let arguments =
        ElementwiseArguments { shape, results, value, step, item_bytes: item_bytes as u32, ..Default::default() };
    // SAFETY: the caller vouches for the only buffer.
    unsafe { launch(call, kernels::elementwise_sequence(), &arguments) }
}

/// # Safety
///
/// The arguments must keep that kernel within memory that the call holds.
unsafe fn launch(call: &Call, entry: Entry<ElementwiseArguments>, arguments: &ElementwiseArguments) -> Result<()> {
    let blocks = arguments.shape.longest.div_ceil((ELEMENTWISE_THREADS * ELEMENTWISE_BATCH).into());
    let launch = Launch { pdl: true, ..Launch::new(blocks, ELEMENTWISE_THREADS) };
    // SAFETY: the caller vouches for the arguments.
    unsafe { call.launch(&call.kernel(entry)?, launch, arguments) }
}
