//! Checks and launches a selection or a partition.

use super::keep::{Keep, Rule};
use crate::algorithms::common::column::Column;
use crate::algorithms::compact::plan::{Counted, Footprint, plan_compaction};
use crate::runtime::abi::{BoundedOutput, COMPACT_FULL_SHARE, SelectArguments, SelectWhereArguments};
use crate::{Error, Gpu, Result, kernels};

/// Without `item_bytes`, the results are indices.
pub(super) fn select<'a>(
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
        total: size_of::<u32>(),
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
            // SAFETY: the expression's buffers are as long as the column's, and the outputs say how much room they
            // have.
            return unsafe { call.launch(&kernel, launch, &SelectWhereArguments { expression, select }) };
        }
    };
    let (kernel, flags) = (call.kernel(entry)?, call.read(flags)?);
    let (launch, plan) = plan_compaction(&mut call, &kernel, shape, bytes)?;
    // SAFETY: there is a flag for each item, and the outputs say how much room they have.
    unsafe { call.launch(&kernel, launch, &SelectArguments { plan, flags, ..select }) }
}
