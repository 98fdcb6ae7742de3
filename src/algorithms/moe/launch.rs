//! Checks and launches expert routing, with a warp for each token.

use super::options::{LANES, Routing};
use crate::runtime::Launch;
use crate::runtime::abi::{NARROW_EXPERTS, ROUTE_WARPS, RouteArguments, SHAPE_ROWS};
use crate::types::buffer::Read;
use crate::types::element::sealed::Typed;
use crate::{Error, Float, Gpu, Input, Result, Writable, kernels};

pub(super) fn route<T: Float>(
    gpu: &Gpu,
    logits: impl Input<T>,
    bias: Option<&dyn Read>,
    routing: Routing,
    weights: &mut impl Writable<f32>,
    experts: &mut impl Writable<u32>,
) -> Result<()> {
    let ((logits, segmentation), mut call) = (logits.parts(), gpu.call()?);
    let shape = call.shape(segmentation, logits.items())?;
    let (rows, columns) = (shape.count as usize, shape.longest as usize);
    Error::check(
        shape.kind == SHAPE_ROWS,
        "a router's logits",
        "whole or in equal rows, not ragged rows, segments or `first`",
    )?;
    routing.check(columns)?;
    Error::check_length("the bias", bias.map_or(columns, Read::items), columns)?;
    Error::check_length("weights", weights.items(), rows * routing.k)?;
    Error::check_length("experts", experts.items(), rows * routing.k)?;

    let arguments = RouteArguments {
        order: f32::TYPE.order(false),
        logits: call.read(logits)?,
        bias: bias.map_or(Ok(0), |bias| call.read(bias))?,
        weights: call.write(weights)?,
        experts: call.write(experts)?,
        rows: shape.count,
        stride: shape.stride,
        columns: columns as u32,
        k: routing.k as u32,
        groups: routing.groups as u32,
        kept_groups: routing.kept_groups as u32,
        ranks_by_pair: routing.group_by_best_two.into(),
        ranks_by_logit: (bias.is_none() && !routing.group_by_best_two).into(),
        sigmoid: routing.sigmoid.into(),
        renormalizes: routing.renormalized.into(),
        scale: routing.scale,
    };
    let (entry, shared) = if arguments.columns <= NARROW_EXPERTS && arguments.k <= LANES {
        (kernels::route(T::TYPE), 0)
    } else {
        (kernels::route_wide(T::TYPE), ROUTE_WARPS * arguments.columns * size_of::<(f32, u32)>() as u32)
    };
    let (kernel, blocks) = (call.kernel(entry)?, shape.count.div_ceil(ROUTE_WARPS.into()));
    let launch = Launch { shared, pdl: true, ..Launch::new(blocks, ROUTE_WARPS * LANES) };
    // SAFETY: the lengths are checked above, and the kept groups hold at least k experts.
    unsafe { call.launch(&kernel, launch, &arguments) }
}
