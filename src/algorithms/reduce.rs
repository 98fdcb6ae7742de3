//! One result for each segment: a total, or where the extreme item stands.

use super::fold::{Strategy, Widths};
use super::monoid::Monoid;
use crate::call::Call;
use crate::runtime::Kernel;
use crate::runtime::abi::{MonoidArguments, Shape};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Buffer, Element, Error, Gpu, Holds, Index, Input, Op, Result, Writable};

impl Gpu {
    /// Combines the items of each segment into one. An empty segment gives the operator's identity.
    ///
    /// Floats are added in a tree that depends only on the shape, the card model and the tuning, so every run gives the
    /// same bits.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, Op, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let items = gpu.upload(&[1, 2, 3, 4, 5, 6])?;
    /// assert_eq!(gpu.download(&gpu.reduce(&items, Op::Sum)?)?, [21]);
    /// assert_eq!(gpu.download(&gpu.reduce(rows(&items, 3), Op::Max)?)?, [3, 6]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn reduce<T: Element>(&self, input: impl Input<T>, op: Op) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_segment::<T>(input.parts())?;
        self.reduce_into(input, op, &mut results)?;
        Ok(results)
    }

    /// [`reduce`](Self::reduce) into a buffer of one item for each segment. For a sum or a product its type may be
    /// [wider](Holds) than the items'.
    pub fn reduce_into<T: Element, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        op: Op,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        reduce(self, (T::TYPE, R::TYPE), input.parts(), op, Output::Values(results))
    }

    /// Where in each segment the greatest item stands, or [`Index::NONE`] if it is empty.
    ///
    /// The smaller index wins a tie, and the first NaN wins over any number.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.1f32, 0.7, 0.2, 0.9, 0.0, 0.9])?;
    /// assert_eq!(gpu.download(&gpu.argmax(rows(&logits, 3))?)?, [1, 0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn argmax<T: Element>(&self, input: impl Input<T>) -> Result<Buffer<u32>> {
        let mut indices = self.one_for_each_segment(input.parts())?;
        self.argmax_into(input, &mut indices)?;
        Ok(indices)
    }

    /// [`argmax`](Self::argmax) into a buffer of one `u32` or `u64` for each segment.
    pub fn argmax_into<T: Element, I: Index>(
        &self,
        input: impl Input<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        reduce(self, (T::TYPE, T::TYPE), input.parts(), Op::Max, Output::Indices(indices, I::NONE.into()))
    }

    /// [`argmax`](Self::argmax) for the least item. Here too the first NaN wins.
    pub fn argmin<T: Element>(&self, input: impl Input<T>) -> Result<Buffer<u32>> {
        let mut indices = self.one_for_each_segment(input.parts())?;
        self.argmin_into(input, &mut indices)?;
        Ok(indices)
    }

    /// [`argmin`](Self::argmin) into a buffer of one `u32` or `u64` for each segment.
    pub fn argmin_into<T: Element, I: Index>(
        &self,
        input: impl Input<T>,
        indices: &mut impl Writable<I>,
    ) -> Result<()> {
        reduce(self, (T::TYPE, T::TYPE), input.parts(), Op::Min, Output::Indices(indices, I::NONE.into()))
    }

    pub(super) fn one_for_each_segment<R: bytemuck::Pod>(
        &self,
        (items, cut): (&dyn Read, Segmentation),
    ) -> Result<Buffer<R>> {
        self.uninit(cut.count(items.items())?)
    }
}

enum Output<'a> {
    Values(&'a mut dyn Write),
    /// With the index that stands for none.
    Indices(&'a mut dyn Write, u64),
}

fn reduce(
    gpu: &Gpu,
    (item, result): (Type, Type),
    (items, cut): (&dyn Read, Segmentation),
    op: Op,
    output: Output,
) -> Result<()> {
    let mut call = gpu.call()?;
    let shape = call.shape(cut, items.items())?;
    let monoid = Monoid::new(op, item, result)?;
    let mut arguments = MonoidArguments { items: call.read(items)?, ..monoid.arguments() };
    match output {
        Output::Values(results) => {
            Error::check_length("results", results.items(), shape.count as usize)?;
            arguments.results = call.write(results)?;
        }
        Output::Indices(indices, none) => {
            Error::check_length("indices", indices.items(), shape.count as usize)?;
            cut.check_indices_reach(items.items(), none)?;
            (arguments.indices, arguments.wide) = (call.write(indices)?, (none == u64::MAX).into());
        }
    }

    let kernel = call.kernel(match Strategy::commutative(&shape) {
        Strategy::Rows => monoid.reduce_rows_kernel(),
        _ => monoid.reduce_segments_kernel(),
    })?;
    // SAFETY: the shape fits the items, and the output holds one for each segment.
    unsafe { launch_reduction(&mut call, &kernel, shape, monoid.reduce_widths(), arguments) }
}

/// # Safety
///
/// The kernel must be of the [`Strategy::commutative`] and have these widths, and the arguments must fit the shape.
pub(super) unsafe fn launch_reduction(
    call: &mut Call,
    kernel: &Kernel<MonoidArguments>,
    shape: Shape,
    widths: Widths,
    arguments: MonoidArguments,
) -> Result<()> {
    if shape.count == 0 {
        return Ok(());
    }
    let (launch, plan) = Strategy::commutative(&shape).plan(call, kernel, shape, widths)?;
    // SAFETY: the caller vouches for the arguments, and the plan brings its own memory.
    unsafe { call.launch(kernel, launch, &MonoidArguments { plan, ..arguments }) }
}
