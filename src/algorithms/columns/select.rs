//! Keeps some of a column's items, in their order.

use std::fmt;

use super::Column;
use super::marks::{Counted, Footprint, plan_compaction};
use crate::runtime::abi::{BoundedOutput, COMPACT_FULL_SHARE, SelectArguments, SelectWhereArguments};
use crate::types::buffer::Read;
use crate::{Buffer, Element, Error, Expr, Gpu, Input, Readable, Result, Writable, kernels};

/// Which items [`Gpu::select`] keeps. An [`Expr`] of `bool`, as long as the column's buffer, converts to this.
#[derive(Clone, Copy)]
pub struct Keep<'a>(Rule<'a>);

#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "a box would make a call allocate")]
enum Rule<'a> {
    Flags(&'a dyn Read),
    Bitmap(&'a dyn Read),
    Where(Expr<'a, bool>),
}

impl<'a> Keep<'a> {
    /// Those whose byte is not zero. There is one for each item of the column's buffer.
    pub fn flags(flags: &'a impl Readable<u8>) -> Self {
        Self(Rule::Flags(flags))
    }

    /// Those whose bit is set. Each byte's lowest bit comes first, as in Arrow, and padding may follow the last.
    pub fn bitmap(bits: &'a impl Readable<u8>) -> Self {
        Self(Rule::Bitmap(bits))
    }
}

impl<'a> From<Expr<'a, bool>> for Keep<'a> {
    fn from(condition: Expr<'a, bool>) -> Self {
        Self(Rule::Where(condition))
    }
}

impl fmt::Debug for Keep<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keep").finish_non_exhaustive()
    }
}

/// Some of a column's items. `first(&items, &count)` is the next call's input.
#[derive(Debug)]
#[non_exhaustive]
pub struct Selected<T> {
    /// As long as the input's buffer. Those past the count are unspecified.
    pub items: Buffer<T>,
    /// One number.
    pub count: Buffer<u32>,
}

impl<T> Selected<T> {
    pub(super) fn parts(&mut self) -> Counted<'_> {
        (&mut self.items, &mut self.count)
    }
}

impl Gpu {
    /// The items to keep, in their order. The input is a whole buffer or its [`first`](crate::first) items.
    ///
    /// ```no_run
    /// use warpkit::{Expr, Gpu, Op, first};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (prices, ages) = (gpu.upload(&[5f32, 7.0, 9.0])?, gpu.upload(&[40u8, 12, 33])?);
    /// let kept = gpu.select(&prices, Expr::of(&ages).ge(18))?;
    /// assert_eq!(gpu.download(&gpu.reduce(first(&kept.items, &kept.count), Op::Sum)?)?, [14.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn select<'a, T: Element>(&self, input: impl Input<T>, keep: impl Into<Keep<'a>>) -> Result<Selected<T>> {
        let mut kept = self.room_to_select(input.parts())?;
        self.select_into(input, keep, &mut kept.items, &mut kept.count).map(|()| kept)
    }

    /// [`select`](Self::select) into a buffer of any length. The count includes the items for which there was no room.
    pub fn select_into<'a, T: Element>(
        &self,
        input: impl Input<T>,
        keep: impl Into<Keep<'a>>,
        kept: &mut impl Writable<T>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        select(self, input.parts(), Some(size_of::<T>()), &keep.into(), (kept, count), None)
    }

    /// The indices of the items that [`select`](Self::select) keeps, with which to [`gather`](Self::gather) columns.
    pub fn select_indices<'a, T>(&self, input: impl Input<T>, keep: impl Into<Keep<'a>>) -> Result<Selected<u32>> {
        let mut kept = self.room_to_select(input.parts())?;
        self.select_indices_into(input, keep, &mut kept.items, &mut kept.count).map(|()| kept)
    }

    /// [`select_indices`](Self::select_indices) into a buffer of any length.
    pub fn select_indices_into<'a, T>(
        &self,
        input: impl Input<T>,
        keep: impl Into<Keep<'a>>,
        indices: &mut impl Writable<u32>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        select(self, input.parts(), None, &keep.into(), (indices, count), None)
    }

    /// The items to keep and then the others, each in their order. For indices, partition an [`iota`](Self::iota).
    pub fn partition<'a, T: Element>(
        &self,
        input: impl Input<T>,
        keep: impl Into<Keep<'a>>,
    ) -> Result<(Selected<T>, Selected<T>)> {
        let column = input.parts();
        let (mut kept, mut rejected) = (self.room_to_select(column)?, self.room_to_select(column)?);
        select(self, column, Some(size_of::<T>()), &keep.into(), kept.parts(), Some(rejected.parts()))?;
        Ok((kept, rejected))
    }

    /// [`partition`](Self::partition) into two buffers of any length, each with its count.
    pub fn partition_into<'a, T: Element>(
        &self,
        input: impl Input<T>,
        keep: impl Into<Keep<'a>>,
        kept: (&mut impl Writable<T>, &mut impl Writable<u32>),
        rejected: (&mut impl Writable<T>, &mut impl Writable<u32>),
    ) -> Result<()> {
        select(
            self,
            input.parts(),
            Some(size_of::<T>()),
            &keep.into(),
            (kept.0, kept.1),
            Some((rejected.0, rejected.1)),
        )
    }

    pub(super) fn room_to_select<T: Element>(&self, (items, _): Column) -> Result<Selected<T>> {
        Ok(Selected { items: self.uninit(items.items())?, count: self.uninit(1)? })
    }
}

/// Without `item_bytes`, the results are indices.
fn select<'a>(
    gpu: &'a Gpu,
    column: Column<'a>,
    item_bytes: Option<usize>,
    Keep(rule): &'a Keep<'a>,
    kept: Counted<'a>,
    rejected: Option<Counted<'a>>,
) -> Result<()> {
    let (mut call, len) = (gpu.call()?, column.0.items());
    let (shape, items) = call.counted_column(column)?;
    let mut select = SelectArguments {
        items,
        item_bytes: item_bytes.unwrap_or(0) as u32,
        kept: call.counted_output(kept)?,
        rejected: rejected.map_or(Ok(BoundedOutput::default()), |rejected| call.counted_output(rejected))?,
        ..Default::default()
    };
    let bytes = Footprint {
        share: COMPACT_FULL_SHARE,
        item: item_bytes.unwrap_or(0) + 1,
        staged: 0,
        node: size_of::<u32>(),
        threads: [256, 512],
    };
    let (entry, flags) = match *rule {
        Rule::Flags(flags) => {
            Error::check_length("the flags", flags.items(), len)?;
            (kernels::select_by_flags(), flags)
        }
        Rule::Bitmap(bits) => {
            Error::check_length("the bitmap", bits.items().min(len.div_ceil(8)), len.div_ceil(8))?;
            (kernels::select_by_bitmap(), bits)
        }
        Rule::Where(ref condition) => {
            let (kernel, expression) = condition.select_where(&mut call, shape)?;
            let launch;
            (launch, select.plan) = plan_compaction(&mut call, &kernel, shape, bytes)?;
            // SAFETY: the expression's buffers are as long as the column's, and the outlets say how much room they have.
            return unsafe { call.launch(&kernel, launch, &SelectWhereArguments { expression, select }) };
        }
    };
    let (kernel, flags) = (call.kernel(entry)?, call.read(flags)?);
    let (launch, plan) = plan_compaction(&mut call, &kernel, shape, bytes)?;
    // SAFETY: there is a mark for each item, and the outlets say how much room they have.
    unsafe { call.launch(&kernel, launch, &SelectArguments { plan, flags, ..select }) }
}
