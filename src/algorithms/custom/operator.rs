//! Reductions and scans by an operator of the user's.

use std::fmt::Display;

use bytemuck::Pod;

use super::Function;
use crate::algorithms::fold::{Strategy, Tiled, VECTOR_BYTES, Widths, plan_tiles};
use crate::algorithms::scan::{Mapping, plan_running_sum};
use crate::call::Call;
use crate::runtime::abi::{CUSTOM_WORDS, CustomArguments, SHAPE_ROWS, TILE_MAX_THREADS};
use crate::{Buffer, Error, Gpu, InOut, Input, Result, Scan, Writable};

const MAX_THREADS: u32 = 1024;
const HEADER: &str = "jit/custom";

/// An associative function of two `T`s, as CUDA source, for [`Gpu::reduce_with`] and [`Gpu::scan_with`].
///
/// Its operands keep their order, and it sees only items, its own results and what it was given here.
///
/// ```no_run
/// use warpkit::{Gpu, Operator};
///
/// let source = "u32 gcd(u32 a, u32 b) { while (b) { u32 rest = a % b; a = b, b = rest; } return a; }";
/// // SAFETY: it touches no memory, and ends.
/// let gcd = unsafe { Operator::<u32>::new("u32", "gcd", source) }.commutative().identity(0);
///
/// let gpu = Gpu::new(0)?;
/// assert_eq!(gpu.download(&gpu.reduce_with(&gpu.upload(&[12, 18, 30])?, &gcd)?)?, [6]);
/// # Ok::<(), warpkit::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Operator<T> {
    function: Function,
    identity: Option<T>,
    is_commutative: bool,
}

impl<T: Pod> Operator<T> {
    /// `function(earlier, later)`, over the type that the device calls `type_name`. `source` defines whichever of the two
    /// needs it, and may use the number types by their Rust names.
    ///
    /// It is compiled on first use, when the type's size and alignment are checked against `T`'s. The size may be up to
    /// 128 bytes.
    ///
    /// # Safety
    ///
    /// For any two values of the type, the function must return, without touching other memory than theirs or waiting
    /// for other threads. The texts must not alter the code around them, as a macro could.
    pub unsafe fn new(type_name: &str, function: &str, source: &str) -> Self {
        Self { function: Function::new::<T>(type_name, function, source), identity: None, is_commutative: false }
    }

    /// Names the value that changes nothing, which is faster. It is the result for an empty segment and the start of an
    /// exclusive scan, which are otherwise all zeros.
    pub fn identity(self, identity: T) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// Lets a reduction take the items in any order, which is faster. The order is still the same on every run.
    pub fn commutative(self) -> Self {
        Self { is_commutative: true, ..self }
    }

    /// Without an identity, a total is an item and a 32-bit flag.
    fn widths(&self) -> Widths {
        let item = size_of::<T>();
        let flagged = (item.next_multiple_of(4) + 4).next_multiple_of(align_of::<T>());
        Widths { item, total: if self.identity.is_some() { item } else { flagged } }
    }

    fn scan(&self, mapping: Mapping, exclusive: bool, initial: Option<T>) -> Result<()> {
        let Mapping { mut call, shape, items, results } = mapping;
        let kernel = |call: &Call, template, threads, more: &dyn Display| {
            self.function.kernel(call, HEADER, template, threads, format_args!("{more}"))
        };
        let is_whole = shape.kind == SHAPE_ROWS && shape.count == 1;
        let (kernel, launch, plan) = if shape.count == 0 {
            return Ok(());
        } else if is_whole && self.identity.is_some() && VECTOR_BYTES.is_multiple_of(size_of::<T>() as u64) {
            let with_slots = |call: &Call, slots| kernel(call, "custom_running_sum", MAX_THREADS, &slots);
            plan_running_sum(&mut call, shape, size_of::<T>(), with_slots)?
        } else {
            let kernel = kernel(&call, "custom_scan", TILE_MAX_THREADS, &self.identity.is_some())?;
            let (launch, plan) = plan_tiles(&mut call, &kernel, shape, self.widths(), Tiled::Scan)?;
            (kernel, launch, plan)
        };
        let (has_initial, exclusive) = (initial.is_some().into(), exclusive.into());
        let (identity, initial) = (words(self.identity), words(initial));
        let arguments = CustomArguments { plan, items, results, identity, initial, has_initial, exclusive };
        // SAFETY: the shape fits the items, the results are as many, and the maker of the operator vouched for it.
        unsafe { call.launch(&kernel, launch, &arguments) }
    }
}

fn words<T: Pod>(value: Option<T>) -> [u64; CUSTOM_WORDS as usize] {
    let mut words = [0; _];
    let bytes: &[u8] = bytemuck::cast_slice(value.as_slice());
    bytemuck::bytes_of_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}

impl<'a, T> From<&'a Operator<T>> for Scan<T, &'a Operator<T>> {
    fn from(op: &'a Operator<T>) -> Self {
        Self::inclusive(op)
    }
}

impl Gpu {
    /// [`reduce`](Self::reduce) by an [`Operator`].
    pub fn reduce_with<T: Pod>(&self, input: impl Input<T>, op: &Operator<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_segment(input.parts())?;
        self.reduce_with_into(input, op, &mut results)?;
        Ok(results)
    }

    /// [`reduce_with`](Self::reduce_with) into a buffer of one item for each segment.
    pub fn reduce_with_into<T: Pod>(
        &self,
        input: impl Input<T>,
        op: &Operator<T>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        let (items, cut) = input.parts();
        let mut call = self.call()?;
        let shape = call.shape(cut, items.items())?;
        Error::check_length("results", results.items(), shape.count as usize)?;
        let (items, results) = (call.read(items)?, call.write(results)?);

        let way = if op.is_commutative { Strategy::commutative(&shape) } else { Strategy::Tiles };
        let more = format_args!("{}, {}", op.identity.is_some(), way as u32);
        let kernel = op.function.kernel(&call, HEADER, "custom_reduce", way.most_threads(), more)?;
        if shape.count == 0 {
            return Ok(());
        }
        let (launch, plan) = way.plan(&mut call, &kernel, shape, op.widths())?;
        let arguments = CustomArguments { plan, items, results, identity: words(op.identity), ..Default::default() };
        // SAFETY: the shape fits the items, there is a result for each segment, and the operator's maker vouched for it.
        unsafe { call.launch(&kernel, launch, &arguments) }
    }

    /// [`scan`](Self::scan) by an [`Operator`]: `&op` for an inclusive one, or `Scan::exclusive(&op)`.
    pub fn scan_with<'a, T: Pod>(
        &self,
        input: impl Input<T>,
        scan: impl Into<Scan<T, &'a Operator<T>>>,
    ) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item(input.parts())?;
        self.scan_with_into(input, scan, &mut results)?;
        Ok(results)
    }

    /// [`scan_with`](Self::scan_with) into a buffer as long as the input's.
    pub fn scan_with_into<'a, T: Pod>(
        &self,
        input: impl Input<T>,
        scan: impl Into<Scan<T, &'a Operator<T>>>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        let Scan { op, exclusive, initial } = scan.into();
        op.scan(Mapping::apart(self, input.parts(), results)?, exclusive, initial)
    }

    /// [`scan_with`](Self::scan_with), with each result in the place of its item.
    pub fn scan_with_in_place<'a, T: Pod>(
        &self,
        mut items: impl InOut<T>,
        scan: impl Into<Scan<T, &'a Operator<T>>>,
    ) -> Result<()> {
        let Scan { op, exclusive, initial } = scan.into();
        op.scan(Mapping::in_place(self, items.parts_mut())?, exclusive, initial)
    }
}
