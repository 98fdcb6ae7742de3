//! Launches a scan by a built-in operator.

use super::running_sum::plan_running_sum;
use crate::algorithms::common::mapping::Mapping;
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::tiles::{Tiled, plan_tiles};
use crate::runtime::abi::{MonoidArguments, SHAPE_ROWS};
use crate::types::element::Type;
use crate::{Result, Scan};

pub(super) fn scan(mapping: Mapping, item: Type, result: Type, scan: Scan<u64>) -> Result<()> {
    let Mapping { mut call, shape, items, results } = mapping;
    let monoid = Monoid::new(scan.op, item, result)?;
    if shape.count == 0 {
        return Ok(());
    }
    let (kernel, launch, plan) = if monoid.has_running_sum() && shape.kind == SHAPE_ROWS && shape.count == 1 {
        plan_running_sum(&mut call, shape, result.bytes, |call, slots| call.kernel(monoid.running_sum_kernel(slots)))?
    } else {
        let kernel = call.kernel(monoid.scan_kernel())?;
        let (launch, plan) = plan_tiles(&mut call, &kernel, shape, monoid.scan_widths(), Tiled::Scan)?;
        (kernel, launch, plan)
    };
    let arguments = MonoidArguments { plan, items, results, ..monoid.scan_arguments(scan) };
    // SAFETY: the shape fits the items, and the results are as many.
    unsafe { call.launch(&kernel, launch, &arguments) }
}
