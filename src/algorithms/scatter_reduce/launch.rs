//! Checks a scatter-reduce, and picks its strategy.

use super::problem::Problem;
use super::{few_groups, sorted_rows, tables};
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::jit::AnyColumn;
use crate::runtime::abi::{MAX_REDUCED_FIELDS, MonoidArguments, ScatterReduceArguments, WorkPlan};
use crate::types::buffer::Write;
use crate::types::element::sealed::Typed;
use crate::types::shape::Segmentation;
use crate::{AnyIndex, Error, Gpu, Result};

/// The items as rows: their columns, and their stride.
fn row_layout(items: Segmentation) -> Result<(usize, usize)> {
    items.check_not_axis()?;
    match items {
        Segmentation::Whole => Ok((1, 1)),
        Segmentation::Rows { columns, stride } => Ok((columns, stride)),
        _ => Err(Error::InvalidArgument { what: "the items to reduce", expected: "whole or in equal rows" }),
    }
}

pub(super) fn results_in(items: Segmentation, groups: usize) -> Result<usize> {
    let columns = row_layout(items)?.0;
    Error::check_limit("the number of groups", groups as u64, (usize::MAX / columns.max(1)) as u64)?;
    Ok(groups * columns)
}

/// Each item has so many `fields`, and each of `results` as many.
pub(super) fn scatter_reduce<'a, I: AnyIndex>(
    gpu: &'a Gpu,
    ((items, segmentation), fields): (AnyColumn<'a>, usize),
    (indices, column): AnyColumn<'a>,
    monoid: Monoid,
    results: &'a mut dyn Write,
) -> Result<()> {
    Error::check_limit("the number of reductions", fields as u64, MAX_REDUCED_FIELDS.into())?;
    let (columns, stride) = row_layout(segmentation)?;
    let item_count = items.count()?;
    let rows = Segmentation::Rows { columns, stride }.count(item_count)?;
    Error::check_length("the indices", indices.count()?, rows)?;
    let (len, groups) = (results.items(), Segmentation::Rows { columns, stride: columns }.count(results.items())?);

    let mut call = gpu.call()?;
    let shape = call.counted_shape(column, rows)?;
    let arguments = ScatterReduceArguments {
        monoid: MonoidArguments {
            plan: WorkPlan { shape, ..Default::default() },
            results: call.write(results)?,
            ..monoid.arguments()
        },
        // A negative index, read as unsigned, is past this.
        groups: (groups as u64).min(I::LARGEST + 1),
        columns: columns as u64,
        stride: stride as u64,
        ..Default::default()
    };
    let problem = Problem {
        items: (items, call.shape(segmentation, item_count)?),
        fields: fields as u64,
        indices: (indices, if size_of::<I>() == 8 { u64::TYPE } else { u32::TYPE }),
        results: call.shape(Segmentation::Whole, len * fields)?,
        call,
        monoid,
        arguments,
    };
    if len == 0 || rows == 0 {
        problem.clear_results()
    } else if few_groups::suit(&problem) {
        few_groups::reduce(problem)
    } else if tables::suit(&problem) {
        tables::reduce(problem)
    } else {
        sorted_rows::reduce(problem)
    }
}
