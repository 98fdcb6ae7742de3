//! Scan of split rows: each rank scans its own items, and combines them with the total of the ranks before it.

use std::marker::PhantomData;

use super::Group;
use super::reduce::gather_totals;
use super::shard::{Kind, Split, type_term};
use crate::algorithms::common::monoid::Monoid;
use crate::runtime::Launch;
use crate::runtime::abi::{CarryArguments, MonoidArguments, RANKS_THREADS};
use crate::types::buffer::Read;
use crate::{Element, Holds, Input, Op, Result, Scan, Writable, axis, kernels};

/// From [`Group::plan_scan`].
#[derive(Debug)]
pub struct ScanPlan<T, R = T> {
    split: Split,
    scan: Scan<R>,
    item: PhantomData<T>,
}

impl Group {
    /// Plans [`Gpu::scan`](crate::Gpu::scan) of `rows` rows, of which this rank holds `columns` columns.
    ///
    /// A run takes one collective. Floats round as in [`plan_reduce`](Self::plan_reduce), and then once more.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if the operator does not take these types.
    /// - [Those of any plan](crate::ranks#errors).
    pub fn plan_scan<T: Element, R: Holds<T>>(
        &self,
        rows: usize,
        columns: usize,
        scan: impl Into<Scan<R>>,
    ) -> Result<ScanPlan<T, R>> {
        let scan = scan.into();
        let MonoidArguments { initial, .. } = Monoid::new(scan.op, T::TYPE, R::TYPE)?.scan_arguments(scan.erased());
        let terms = [
            ("the results' type", type_term(R::TYPE)),
            ("the operator", scan.op as u64),
            ("whether the scan is exclusive", scan.exclusive.into()),
            ("the initial value", initial),
        ];
        Ok(ScanPlan {
            split: Split::agree(self, Kind::Scan, T::TYPE, [rows, columns], &terms)?,
            scan,
            item: PhantomData,
        })
    }
}

impl<T: Element, R: Holds<T>> ScanPlan<T, R> {
    /// Writes this rank's part of the results, laid out as its shard is. That may have padding between its rows.
    pub fn run(&self, shard: impl Input<T>, results: &mut impl Writable<R>) -> Result<()> {
        let (split, group, op) = (&self.split, &self.split.group, self.scan.op);
        let mut call = group.gpu().call()?;
        let (len, shard) = (shard.parts().0.items(), split.read(&mut call, &shard)?);
        let mut results = split.write::<R>(&mut call, "results", results, len)?.part(0, shard.items.items());
        group.together(|| {
            let mut totals = gather_totals::<T, R>(split, &mut call, &shard, op)?;
            let before = Scan { exclusive: true, ..self.scan };
            group.gpu().scan_in_place(axis(&mut totals.all, 1, group.size(), split.rows), before)?;
            group.gpu().scan_into(shard.cut(&shard.items), Scan { initial: None, ..self.scan }, &mut results)?;

            let monoid = Monoid::new(op, R::TYPE, R::TYPE)?;
            let kernel = match op {
                Op::Min | Op::Max => kernels::ranks_carry_greatest(R::TYPE),
                _ => kernels::ranks_carry(R::TYPE),
            };
            let blocks = shard.columns.div_ceil(8 * RANKS_THREADS as usize).min(1 << 16) as u64;
            let arguments = CarryArguments {
                monoid: MonoidArguments { items: totals.own.start(), results: results.start(), ..monoid.arguments() },
                columns: shard.columns as u64,
                stride: shard.stride as u64,
                blocks,
            };
            // SAFETY: there is a carry for each row, and the results have the shard's shape.
            unsafe {
                call.launch(&call.kernel(kernel)?, Launch::new(split.rows as u64 * blocks, RANKS_THREADS), &arguments)
            }
        })
    }
}
