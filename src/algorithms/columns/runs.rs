//! Runs of consecutive equal keys.

use super::marks::{Counted, Footprint, plan_compaction};
use super::{Column, Selected};
use crate::algorithms::monoid::Monoid;
use crate::call::Call;
use crate::runtime::Entry;
use crate::runtime::abi::{COMPACT_FULL_SHARE, MonoidArguments, RUN_VALUES_PADDING, RunArguments};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::{Buffer, Element, Error, Gpu, Holds, Input, Op, Readable, Result, Scan, Writable, kernels};

/// A key and a total for each run. The buffers are as long as the input's, and unspecified past the count.
#[derive(Debug)]
#[non_exhaustive]
pub struct Groups<K, T> {
    /// Each run's first key.
    pub keys: Buffer<K>,
    /// Each run's length, or the reduction of its values.
    pub totals: Buffer<T>,
    /// One number: how many runs there are.
    pub count: Buffer<u32>,
}

impl Gpu {
    /// The first key of each run of consecutive equal keys. They are equal as the sort sees them: −0.0 equals +0.0, and
    /// NaN equals NaN. The input is a whole buffer or its [`first`](crate::first) items.
    pub fn unique<K: Element>(&self, keys: impl Input<K>) -> Result<Selected<K>> {
        let mut unique = self.room_to_select(keys.parts())?;
        self.unique_into(keys, &mut unique.items, &mut unique.count).map(|()| unique)
    }

    /// [`unique`](Self::unique) into a buffer of any length. The count includes the runs for which there was no room.
    pub fn unique_into<K: Element>(
        &self,
        keys: impl Input<K>,
        first_keys: &mut impl Writable<K>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        Runs::of(self, keys.parts(), K::TYPE)?.writing((first_keys, count), None)?.encode()
    }

    /// [`unique`](Self::unique), with the length of each run.
    pub fn run_lengths<K: Element>(&self, keys: impl Input<K>) -> Result<Groups<K, u32>> {
        let mut runs = self.room_to_group(keys.parts())?;
        self.run_lengths_into(keys, &mut runs.keys, &mut runs.totals, &mut runs.count).map(|()| runs)
    }

    /// [`run_lengths`](Self::run_lengths) into buffers of any length.
    pub fn run_lengths_into<K: Element>(
        &self,
        keys: impl Input<K>,
        first_keys: &mut impl Writable<K>,
        lengths: &mut impl Writable<u32>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        Runs::of(self, keys.parts(), K::TYPE)?.writing((first_keys, count), Some(lengths))?.encode()
    }

    /// [`unique`](Self::unique), with each run's values [reduced](Self::reduce). There is a value for each item of the
    /// keys' buffer. Floats give the same bits on every run.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, Op};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let (shops, sales) = (gpu.upload(&[7u32, 7, 2, 7])?, gpu.upload(&[1f32, 2.0, 4.0, 8.0])?);
    /// let groups = gpu.reduce_by_key(&shops, &sales, Op::Sum)?;
    /// assert_eq!(gpu.download(&groups.count)?, [3]);
    /// assert_eq!(gpu.download(&groups.totals)?[..3], [3.0, 4.0, 8.0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn reduce_by_key<K: Element, T: Element>(
        &self,
        keys: impl Input<K>,
        values: &impl Readable<T>,
        op: Op,
    ) -> Result<Groups<K, T>> {
        let mut runs = self.room_to_group(keys.parts())?;
        self.reduce_by_key_into(keys, values, op, &mut runs.keys, &mut runs.totals, &mut runs.count).map(|()| runs)
    }

    /// [`reduce_by_key`](Self::reduce_by_key) into buffers of any length. Sums and products may be [wider](Holds) than
    /// the values.
    pub fn reduce_by_key_into<K: Element, T: Element, R: Holds<T>>(
        &self,
        keys: impl Input<K>,
        values: &impl Readable<T>,
        op: Op,
        first_keys: &mut impl Writable<K>,
        totals: &mut impl Writable<R>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        let runs = Runs::of(self, keys.parts(), K::TYPE)?.writing((first_keys, count), Some(totals))?;
        runs.fold(values, (T::TYPE, R::TYPE), Scan::inclusive(op), None)
    }

    /// A [`scan`](Self::scan) of the values that starts again with each run of equal keys. Places past the keys' count
    /// are zero.
    pub fn scan_by_key<K: Element, T: Element>(
        &self,
        keys: impl Input<K>,
        values: &impl Readable<T>,
        scan: impl Into<Scan<T>>,
    ) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item::<T>(keys.parts())?;
        self.scan_by_key_into(keys, values, scan, &mut results).map(|()| results)
    }

    /// [`scan_by_key`](Self::scan_by_key) into a buffer as long as the keys'. Sums and products may be [wider](Holds)
    /// than the values.
    pub fn scan_by_key_into<K: Element, T: Element, R: Holds<T>>(
        &self,
        keys: impl Input<K>,
        values: &impl Readable<T>,
        scan: impl Into<Scan<R>>,
        results: &mut impl Writable<R>,
    ) -> Result<()> {
        let scan = scan.into().erased();
        Runs::of(self, keys.parts(), K::TYPE)?.fold(values, (T::TYPE, R::TYPE), scan, Some(results))
    }

    fn room_to_group<K: Element, T: Element>(&self, keys: Column) -> Result<Groups<K, T>> {
        let Selected { items, count } = self.room_to_select(keys)?;
        Ok(Groups { totals: self.uninit(items.len())?, keys: items, count })
    }
}

/// A call on a column of keys.
struct Runs<'a> {
    call: Call<'a>,
    arguments: RunArguments,
}

impl<'a> Runs<'a> {
    fn of(gpu: &'a Gpu, keys: Column<'a>, key: Type) -> Result<Self> {
        let mut call = gpu.call()?;
        let mut arguments =
            RunArguments { key_order: key.order(false), key_bytes: key.bytes as u32, ..Default::default() };
        (arguments.monoid.plan.shape, arguments.keys) = call.counted_column(keys)?;
        Ok(Self { call, arguments })
    }

    fn writing(mut self, first_keys: Counted<'a>, totals: Option<&'a mut dyn Write>) -> Result<Self> {
        self.arguments.first_keys = self.call.counted_output(first_keys)?;
        if let Some(totals) = totals {
            self.arguments.totals = self.call.bounded_output(totals)?;
        }
        Ok(self)
    }

    fn encode(self) -> Result<()> {
        let (entry, share) = if self.is_small() {
            (kernels::run_lengths_half(), COMPACT_FULL_SHARE / 2)
        } else {
            (kernels::run_lengths(), COMPACT_FULL_SHARE)
        };
        let bytes = Footprint {
            share,
            item: self.arguments.key_bytes as usize,
            staged: 0,
            node: 2 * size_of::<u32>(),
            threads: [256, 416],
        };
        self.launch(entry, bytes)
    }

    /// A scan if there are `results`, and else a reduction.
    fn fold(
        mut self,
        values: &'a dyn Read,
        (item, result): (Type, Type),
        scan: Scan<u64>,
        results: Option<&'a mut dyn Write>,
    ) -> Result<()> {
        let (plan, monoid) = (self.arguments.monoid.plan, Monoid::new(scan.op, item, result)?);
        let (len, is_reduction) = (plan.shape.longest as usize, results.is_none());
        Error::check_length("the values", values.items(), len)?;
        if let Some(results) = &results {
            Error::check_length("results", results.items(), len)?;
            // The kernel knows a scan by the address of its results, and an empty buffer may have none.
            if len == 0 {
                return Ok(());
            }
        }
        self.arguments.monoid = MonoidArguments {
            plan,
            items: self.call.read(values)?,
            results: results.map_or(Ok(0), |results| self.call.write(results))?,
            ..monoid.scan_arguments(scan)
        };
        let (entry, share, threads) = match monoid.small_reduce_by_key_kernel() {
            _ if !is_reduction => (monoid.scan_by_key_kernel(), COMPACT_FULL_SHARE, 256),
            Some(entry) if self.is_small() => (entry, COMPACT_FULL_SHARE / 4, 512),
            _ => (monoid.reduce_by_key_kernel(), COMPACT_FULL_SHARE, 256),
        };
        let staged = share * monoid.total().bytes as u32 + RUN_VALUES_PADDING;
        let bytes = Footprint {
            share,
            item: self.arguments.key_bytes as usize + item.bytes,
            staged,
            node: 2 * monoid.total().bytes,
            threads: [threads, 256],
        };
        self.launch(entry, bytes)
    }

    /// Whether full shares would leave a multiprocessor with eight warps at most.
    fn is_small(&self) -> bool {
        self.arguments.monoid.plan.shape.longest
            <= u64::from(self.call.device().multiprocessors * 256 * COMPACT_FULL_SHARE)
    }

    fn launch(self, entry: Entry<RunArguments>, bytes: Footprint) -> Result<()> {
        let Self { mut call, mut arguments } = self;
        let kernel = &call.kernel(entry)?;
        let launch;
        (launch, arguments.monoid.plan) = plan_compaction(&mut call, kernel, arguments.monoid.plan.shape, bytes)?;
        // SAFETY: any values and results are as many as the keys, and the outlets say how much room they have.
        unsafe { call.launch(kernel, launch, &arguments) }
    }
}
