//! Running totals within each segment.

use super::fold::{Tiled, Widths, plan_tiles};
use super::op::bits_of;
use crate::call::Call;
use crate::data::{Read, Write};
use crate::element::Type;
use crate::runtime::abi::{Address, FoldArguments, Shape};
use crate::runtime::modules::SCAN;
use crate::shape::Cut;
use crate::{Buffer, Element, Error, Gpu, Holds, InOut, Input, Op, Result, Writable};

/// What [`Gpu::scan`] computes, with results of type `R`. A plain [`Op`] converts to [`Scan::inclusive`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scan<R> {
    /// What combines the items.
    pub op: Op,
    /// Whether each result leaves out its own item.
    pub exclusive: bool,
    /// What each segment starts from, if not the operator's identity.
    pub initial: Option<R>,
}

impl<R> Scan<R> {
    /// Result `i` covers the segment's items up to and including `i`.
    pub fn inclusive(op: Op) -> Self {
        Self { op, exclusive: false, initial: None }
    }

    /// Result `i` covers the segment's items before `i`.
    pub fn exclusive(op: Op) -> Self {
        Self { exclusive: true, ..Self::inclusive(op) }
    }

    /// Starts each segment from `value`.
    #[must_use]
    pub fn initial(self, value: R) -> Self {
        Self { initial: Some(value), ..self }
    }
}

impl<R> From<Op> for Scan<R> {
    fn from(op: Op) -> Self {
        Self::inclusive(op)
    }
}

impl Gpu {
    /// The running totals of each segment, laid out as the items are. Places that no segment covers are zero.
    ///
    /// Floats are added in a tree that depends only on the shape, the card model and the tuning, so every run gives the
    /// same bits.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, Op, Scan};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let lengths = gpu.upload(&[3u32, 0, 2])?;
    /// assert_eq!(gpu.download(&gpu.scan(&lengths, Op::Sum)?)?, [3, 3, 5]);
    /// assert_eq!(gpu.download(&gpu.scan(&lengths, Scan::exclusive(Op::Sum).initial(10))?)?, [10, 13, 13]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn scan<T: Element>(&self, input: impl Input<T>, scan: impl Into<Scan<T>>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item::<T>(input.parts())?;
        self.scan_into(input, scan, &mut results)?;
        Ok(results)
    }

    /// [`scan`](Self::scan) into a buffer as long as the input's. Places that no segment covers are not written. For a
    /// sum or a product its type may be [wider](Holds) than the items'.
    pub fn scan_into<T: Element, R: Holds<T>>(
        &self,
        input: impl Input<T>,
        scan: impl Into<Scan<R>>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        Mapping::apart(self, input.parts(), results)?.scan(T::TYPE, R::TYPE, erased(scan.into()))
    }

    /// [`scan`](Self::scan), with each result in the place of its item.
    pub fn scan_in_place<T: Element>(&self, mut items: impl InOut<T>, scan: impl Into<Scan<T>>) -> Result<()> {
        Mapping::in_place(self, items.parts_mut())?.scan(T::TYPE, T::TYPE, erased(scan.into()))
    }

    pub(super) fn one_for_each_item<R: Element>(&self, (items, cut): (&dyn Read, Cut)) -> Result<Buffer<R>> {
        match cut {
            Cut::Whole => self.uninit(items.items()),
            Cut::Rows { columns, stride } if columns == stride => self.uninit(items.items()),
            _ => self.zeros(items.items()),
        }
    }
}

fn erased<R: Element>(Scan { op, exclusive, initial }: Scan<R>) -> Scan<u64> {
    Scan { op, exclusive, initial: initial.map(bits_of) }
}

/// A call that has a result for each item, at the same index.
pub(crate) struct Mapping<'a> {
    pub call: Call<'a>,
    pub shape: Shape,
    pub items: Address,
    pub results: Address,
}

impl<'a> Mapping<'a> {
    pub fn apart(gpu: &'a Gpu, (items, cut): (&'a dyn Read, Cut<'a>), results: &'a mut dyn Write) -> Result<Self> {
        Error::check_length("results", results.items(), items.items())?;
        let mut call = gpu.call()?;
        Ok(Self { shape: call.shape(cut, items.items())?, items: call.read(items)?, results: call.write(results)?, call })
    }

    pub fn in_place(gpu: &'a Gpu, (items, cut): (&'a mut dyn Write, Cut<'a>)) -> Result<Self> {
        let mut call = gpu.call()?;
        let (shape, items) = (call.shape(cut, items.items())?, call.write(items)?);
        Ok(Self { call, shape, items, results: items })
    }

    fn scan(self, item: Type, result: Type, Scan { op, exclusive, initial }: Scan<u64>) -> Result<()> {
        let Self { mut call, shape, items, results } = self;
        let arguments = FoldArguments { items, results, exclusive: exclusive.into(), ..op.arguments(item, result)? };
        if shape.count == 0 {
            return Ok(());
        }
        let (kernel, initial) = if op.selects() {
            (call.kernel(&SCAN, format_args!("scan_greatest_{}", item.unsigned()))?, initial)
        } else {
            let kernel = call.kernel(&SCAN, format_args!("scan_{}_{}", item.arithmetic(), result.arithmetic()))?;
            (kernel, initial.map(|bits| result.total_bits(bits)))
        };
        let widths = Widths { item: result.bytes, total: result.total().bytes };
        let (launch, plan) = plan_tiles(&mut call, &kernel, shape, widths, Tiled::Scan)?;
        let initial = initial.unwrap_or(arguments.identity);
        // SAFETY: the shape fits the items, and the results are as many.
        unsafe { call.launch(&kernel, launch, &FoldArguments { plan, initial, ..arguments }) }
    }
}
