//! Checks a scatter-reduce, and picks its strategy.

use super::problem::Problem;
use super::{few_groups, sorted_rows};
use crate::algorithms::common::column::Column;
use crate::algorithms::common::monoid::Monoid;
use crate::runtime::abi::{MonoidArguments, ScatterReduceArguments, WorkPlan};
use crate::types::buffer::{Read, Write};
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

pub(super) fn scatter_reduce<'a, I: AnyIndex>(
    gpu: &'a Gpu,
    (items, segmentation): (&'a dyn Read, Segmentation<'a>),
    indices: Column<'a>,
    monoid: Monoid,
    results: &'a mut dyn Write,
) -> Result<()> {
    let (columns, stride) = row_layout(segmentation)?;
    Error::check_length(
        "the indices",
        indices.0.items(),
        Segmentation::Rows { columns, stride }.count(items.items())?,
    )?;
    let (len, groups) = (results.items(), Segmentation::Rows { columns, stride: columns }.count(results.items())?);

    let mut call = gpu.call()?;
    let (shape, indices) = call.counted_column(indices)?;
    let arguments = ScatterReduceArguments {
        monoid: MonoidArguments {
            plan: WorkPlan { shape, ..Default::default() },
            items: call.read(items)?,
            results: call.write(results)?,
            indices,
            wide: (size_of::<I>() == 8).into(),
            ..monoid.arguments()
        },
        // A negative index, read as unsigned, is past this.
        groups: (groups as u64).min(I::LARGEST + 1),
        columns: columns as u64,
        stride: stride as u64,
        ..Default::default()
    };
    let (index, results) =
        (if size_of::<I>() == 8 { u64::TYPE } else { u32::TYPE }, call.shape(Segmentation::Whole, len)?);
    let problem = Problem { call, monoid, index, arguments, results };
    if len == 0 || shape.longest == 0 {
        problem.clear_results()
    } else if few_groups::fit(&problem) {
        few_groups::reduce(problem)
    } else {
        sorted_rows::reduce(problem)
    }
}
