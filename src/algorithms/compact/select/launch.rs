//! Checks and launches a selection or a partition.

use super::fused::{fused_kernel, has_plain_items};
use super::keep::{Keep, Rule};
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::algorithms::compact::plan::{Counted, Footprint, plan_compaction};
use crate::algorithms::jit::{AnyColumn, Items};
use crate::runtime::abi::{BoundedOutput, COMPACT_FULL_SHARE, FusedSelectArguments, SelectArguments};
use crate::{Error, Gpu, Result, kernels};

/// A warp counts the bytes of its items in 32 bits.
const MAX_ITEM_BYTES: u64 = 1 << 20;

/// Without `item_bytes`, the results are indices.
pub(super) fn select<'a>(
    gpu: &'a Gpu,
    (items, segmentation): AnyColumn<'a>,
    item_bytes: Option<usize>,
    Keep(rule): &'a Keep<'a>,
    kept: Counted<'a>,
    rejected: Option<Counted<'a>>,
) -> Result<()> {
    Error::check(item_bytes != Some(0), "the items", "of some size")?;
    let (item_bytes, len) = (item_bytes.unwrap_or(0), items.count()?);
    Error::check_limit("an item's size", item_bytes as u64, MAX_ITEM_BYTES)?;
    let mut call = gpu.call()?;
    let shape = call.counted_shape(segmentation, len)?;
    let mut select = SelectArguments {
        item_bytes: item_bytes as u32,
        kept: call.counted_output(kept)?,
        rejected: rejected.map_or(Ok(BoundedOutput::default()), |rejected| call.counted_output(rejected))?,
        ..Default::default()
    };
    // With the full share of items for each thread, a multiprocessor would get one warp at most.
    let is_small = shape.longest <= u64::from(call.device().multiprocessors * WARP_SIZE * COMPACT_FULL_SHARE);
    let (mut built_in, mut condition, mut computed) = (None, None, None);
    match *rule {
        Rule::Flags(flags) => {
            Error::check_length("the flags", flags.items(), len)?;
            let entry = if is_small { kernels::select_by_flags_quarter() } else { kernels::select_by_flags() };
            (built_in, select.flags) = (Some(entry), call.read(flags)?);
        }
        Rule::Bitmap(bits) => {
            Error::check_length("the bitmap", bits.items().min(len.div_ceil(8)), len.div_ceil(8))?;
            let entry = if is_small { kernels::select_by_bitmap_quarter() } else { kernels::select_by_bitmap() };
            (built_in, select.flags) = (Some(entry), call.read(bits)?);
        }
        Rule::Where(ref expr) => {
            expr.formula.check_length("the condition", len)?;
            condition = Some(&expr.formula);
        }
    }
    match items {
        Items::Stored(items) => select.items = call.read(items)?,
        Items::Computed(formula) => computed = (item_bytes > 0).then_some(formula),
    }
    let bytes = Footprint {
        share: COMPACT_FULL_SHARE,
        item: computed.map_or(item_bytes, |formula| formula.bytes_read()) + 1,
        staged: 0,
        total: size_of::<u32>(),
        threads: [256, 512],
    };

    if let Some(entry) = built_in.filter(|_| computed.is_none() && has_plain_items(&select)) {
        let kernel = call.kernel(entry)?;
        let bytes =
            if is_small { Footprint { share: COMPACT_FULL_SHARE / 4, threads: [512; 2], ..bytes } } else { bytes };
        let (launch, plan) = plan_compaction(&mut call, &kernel, shape, bytes)?;
        // SAFETY: there is a flag for each item, and the outputs say how much room they have.
        return unsafe { call.launch(&kernel, launch, &SelectArguments { plan, ..select }) };
    }
    let [condition, items] = [condition, computed].map(|formula| formula.map(|it| it.bind(&mut call, &shape)));
    let (condition, items) = (condition.transpose()?.unwrap_or_default(), items.transpose()?.unwrap_or_default());
    let kernel = fused_kernel(&call, rule, computed, &select)?;
    let launch;
    (launch, select.plan) = plan_compaction(&mut call, &kernel, shape, bytes)?;
    // SAFETY: the flags and the expressions are as long as the column, and the outputs say how much room they have.
    unsafe { call.launch(&kernel, launch, &FusedSelectArguments { condition, items, select }) }
}
