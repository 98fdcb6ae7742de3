//! Checks and launches the kernels on runs of equal keys.

use super::fused::FusedRuns;
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::compact::plan::{Counted, Footprint, plan_compaction};
use crate::algorithms::jit::{AnyColumn, Items};
use crate::call::Call;
use crate::runtime::Entry;
use crate::runtime::abi::{COMPACT_FULL_SHARE, MonoidArguments, RUN_VALUES_PADDING, RunArguments};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::{Error, Gpu, Result, Scan, kernels};

/// A call on a column of keys.
pub(super) struct Runs<'a> {
    call: Call<'a>,
    keys: Items<'a>,
    key: Type,
    arguments: RunArguments,
}

impl<'a> Runs<'a> {
    pub fn of(gpu: &'a Gpu, (keys, segmentation): AnyColumn<'a>, key: Type) -> Result<Self> {
        let mut call = gpu.call()?;
        let mut arguments =
            RunArguments { key_order: key.order(false), key_bytes: key.bytes as u32, ..Default::default() };
        arguments.monoid.plan.shape = call.counted_shape(segmentation, keys.count()?)?;
        Ok(Self { call, keys, key, arguments })
    }

    /// Adds the outputs that have an item for each run.
    pub fn writing(mut self, first_keys: Counted<'a>, totals: Option<&'a mut dyn Write>) -> Result<Self> {
        self.arguments.first_keys = self.call.counted_output(first_keys)?;
        if let Some(totals) = totals {
            self.arguments.totals = self.call.bounded_output(totals)?;
        }
        Ok(self)
    }

    /// Run-length encoding: each run's first key, and its length if that has an output.
    pub fn encode(self) -> Result<()> {
        let (entry, share) = if self.is_small() {
            (kernels::run_lengths_half(), COMPACT_FULL_SHARE / 2)
        } else {
            (kernels::run_lengths(), COMPACT_FULL_SHARE)
        };
        let bytes =
            Footprint { share, item: self.key.bytes, staged: 0, total: 2 * size_of::<u32>(), threads: [256, 416] };
        match self.keys {
            Items::Stored(keys) => self.launch(entry, keys, bytes),
            Items::Computed(_) => self.fused().encode(bytes),
        }
    }

    /// Combines each run's values: a scan if there are `results`, and else a reduction.
    pub fn combine(
        mut self,
        values: Items<'a>,
        (item, result): (Type, Type),
        scan: Scan<u64>,
        results: Option<&'a mut dyn Write>,
    ) -> Result<()> {
        let (plan, monoid) = (self.arguments.monoid.plan, Monoid::new(scan.op, item, result)?);
        let (len, is_reduction) = (plan.shape.longest as usize, results.is_none());
        values.check_count("the values", len)?;
        if let Some(results) = &results {
            Error::check_length("results", results.items(), len)?;
            // The kernel knows a scan by the address of its results, and an empty buffer may have none.
            if len == 0 {
                return Ok(());
            }
        }
        self.arguments.monoid = MonoidArguments {
            plan,
            results: results.map_or(Ok(0), |results| self.call.write(results))?,
            ..monoid.scan_arguments(scan)
        };
        let footprint = |share, threads| Footprint {
            share,
            item: self.key.bytes + item.bytes,
            staged: share * monoid.total().bytes as u32 + RUN_VALUES_PADDING,
            total: 2 * monoid.total().bytes,
            threads: [threads, 256],
        };
        let (Items::Stored(keys), Items::Stored(values)) = (self.keys, values) else {
            let bytes = footprint(COMPACT_FULL_SHARE, 256);
            return self.fused().combine(values, monoid, is_reduction, bytes);
        };
        self.arguments.monoid.items = self.call.read(values)?;
        let (entry, share, threads) = match monoid.small_reduce_by_key_kernel() {
            _ if !is_reduction => (monoid.scan_by_key_kernel(), COMPACT_FULL_SHARE, 256),
            Some(entry) if self.is_small() => (entry, COMPACT_FULL_SHARE / 4, 512),
            // Some multiprocessors would get a second large tile, and most would idle meanwhile.
            _ if self.threads_each() <= 384 => (monoid.reduce_by_key_kernel(), COMPACT_FULL_SHARE, 128),
            _ => (monoid.reduce_by_key_kernel(), COMPACT_FULL_SHARE, 256),
        };
        let bytes = footprint(share, threads);
        self.launch(entry, keys, bytes)
    }

    /// The threads that a multiprocessor would get, with the full share of items for each.
    fn threads_each(&self) -> u64 {
        let each = self.call.device().multiprocessors * COMPACT_FULL_SHARE;
        self.arguments.monoid.plan.shape.longest.div_ceil(each.into())
    }

    fn is_small(&self) -> bool {
        self.threads_each() <= 256
    }

    fn fused(self) -> FusedRuns<'a> {
        let Self { call, keys, key, arguments } = self;
        FusedRuns { call, keys: keys.formula(key.bytes), key, arguments }
    }

    fn launch(self, entry: Entry<RunArguments>, keys: &'a dyn Read, bytes: Footprint) -> Result<()> {
        let Self { mut call, mut arguments, .. } = self;
        arguments.keys = call.read(keys)?;
        let kernel = &call.kernel(entry)?;
        let launch;
        (launch, arguments.monoid.plan) = plan_compaction(&mut call, kernel, arguments.monoid.plan.shape, bytes)?;
        // SAFETY: any values and results are as many as the keys, and the outputs say how much room they have.
        unsafe { call.launch(kernel, launch, &arguments) }
    }
}
