//! Reductions of split rows: each rank's result, one all-gather, and the same reduction of those on every rank.

use std::marker::PhantomData;

use super::Group;
use super::shard::{Gathered, Kind, Shard, Split, type_term};
use crate::algorithms::common::monoid::Monoid;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{ArgCandidate, ArgOfRanksArguments, RANKS_THREADS};
use crate::{Element, Error, Holds, Input, Op, Result, Writable, axis, kernels};

/// From [`Group::plan_reduce`].
#[derive(Debug)]
pub struct ReducePlan<T, R = T> {
    split: Split,
    op: Op,
    types: PhantomData<(T, R)>,
}

/// From [`Group::plan_arg_reduce`].
#[derive(Debug)]
pub struct ArgReducePlan<T> {
    split: Split,
    op: Op,
    item: PhantomData<T>,
}

impl Group {
    /// Plans [`Gpu::reduce`](crate::Gpu::reduce) of `rows` rows, of which this rank holds `columns` columns.
    ///
    /// A run takes one collective, and gives every rank the same bits. Each rank's part of a sum or a product is rounded
    /// to `R`, so floats depend on the split.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if the operator does not take these types.
    /// - [Those of any plan](crate::ranks#errors).
    pub fn plan_reduce<T: Element, R: Holds<T>>(
        &self,
        rows: usize,
        columns: usize,
        op: Op,
    ) -> Result<ReducePlan<T, R>> {
        Monoid::new(op, T::TYPE, R::TYPE)?;
        let terms = [("the results' type", type_term(R::TYPE)), ("the operator", op as u64)];
        Ok(ReducePlan {
            split: Split::agree(self, Kind::Reduce, T::TYPE, [rows, columns], &terms)?,
            op,
            types: PhantomData,
        })
    }

    /// Plans [`Gpu::argmax`](crate::Gpu::argmax) with [`Op::Max`], or [`Gpu::argmin`](crate::Gpu::argmin) with [`Op::Min`].
    ///
    /// A run takes one collective, and gives every rank the very results of one card.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for any other operator.
    /// - [Those of any plan](crate::ranks#errors).
    pub fn plan_arg_reduce<T: Element>(&self, rows: usize, columns: usize, op: Op) -> Result<ArgReducePlan<T>> {
        Error::check(matches!(op, Op::Min | Op::Max), "the operator", "`Min` or `Max`")?;
        let split = Split::agree(self, Kind::ArgReduce, T::TYPE, [rows, columns], &[("the operator", op as u64)])?;
        Ok(ArgReducePlan { split, op, item: PhantomData })
    }
}

/// Every rank's total of each row, as `[ranks][rows]`.
pub(super) fn gather_totals<T: Element, R: Holds<T>>(
    split: &Split,
    call: &mut Call,
    shard: &Shard<T>,
    op: Op,
) -> Result<Gathered<R>> {
    let mut totals = split.gathered(call, split.rows)?;
    split.group.gpu().reduce_into(shard.cut(&shard.items), op, &mut totals.own)?;
    // SAFETY: the call holds the scratch.
    unsafe { split.group.all_gather(&[totals.gather()]) }.map(|()| totals)
}

impl<T: Element, R: Holds<T>> ReducePlan<T, R> {
    /// Writes a result for each row. The shard may have padding between its rows.
    pub fn run(&self, shard: impl Input<T>, results: &mut impl Writable<R>) -> Result<()> {
        let (split, group) = (&self.split, &self.split.group);
        let mut call = group.gpu().call()?;
        let shard = split.read(&mut call, &shard)?;
        let mut results = split.write::<R>(&mut call, "results", results, split.rows)?;
        group.together(|| {
            let totals = gather_totals::<T, R>(split, &mut call, &shard, self.op)?;
            group.gpu().reduce_into::<R, R>(axis(&totals.all, 1, group.size(), split.rows), self.op, &mut results)
        })
    }
}

impl<T: Element> ArgReducePlan<T> {
    /// Writes an index in the whole row for each row, or `u64::MAX` if the rows are empty.
    pub fn run(&self, shard: impl Input<T>, indices: &mut impl Writable<u64>) -> Result<()> {
        let (split, group) = (&self.split, &self.split.group);
        let mut call = group.gpu().call()?;
        let shard = split.read(&mut call, &shard)?;
        let indices = split.write::<u64>(&mut call, "indices", indices, split.rows)?;
        group.together(|| {
            let (mut local, candidates) =
                (split.scratch::<u64>(&mut call, split.rows)?, split.gathered::<ArgCandidate>(&mut call, split.rows)?);
            match self.op {
                Op::Max => group.gpu().argmax_into(shard.cut(&shard.items), &mut local)?,
                _ => group.gpu().argmin_into(shard.cut(&shard.items), &mut local)?,
            }
            let monoid = Monoid::new(self.op, T::TYPE, T::TYPE)?.arguments();
            let arguments = ArgOfRanksArguments {
                order: monoid.order,
                mirror: monoid.mirror,
                items: shard.items.start(),
                local: local.start(),
                own: candidates.own.start(),
                candidates: candidates.all.start(),
                indices: indices.start(),
                stride: shard.stride as u64,
                first_column: split.first_column(),
                rows: split.rows as u64,
                ranks: group.size() as u64,
            };
            let launch = Launch::new(arguments.rows.div_ceil(RANKS_THREADS.into()), RANKS_THREADS);
            // SAFETY: each local index lies in its row or is none, and the call holds a candidate for each rank and row.
            unsafe {
                call.launch(&call.kernel(kernels::ranks_offer(T::TYPE))?, launch, &arguments)?;
                group.all_gather(&[candidates.gather()])?;
                call.launch(&call.kernel(kernels::ranks_choose())?, launch, &arguments)
            }
        })
    }
}
