//! Checks and launches expert routing, with a warp for each token.

use super::options::Router;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    ExpertLayout, LOGITS_BF16, LOGITS_F16, LOGITS_F32, ROUTE_WARPS, RouteArguments, VECTOR_EXPERTS,
};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Result, kernels};

/// The most experts that a lane keeps in registers.
const MOST_IN_REGISTERS: u32 = 32;

/// A checked routing, whose buffers a call holds.
pub(crate) struct RoutePlan {
    pub arguments: RouteArguments,
    /// How many experts a lane keeps in registers, unless they have to be in shared memory.
    pub in_registers: Option<u32>,
}

impl RoutePlan {
    pub fn new<'a>(
        call: &mut Call<'a>,
        (item, (logits, segmentation)): (Type, (&'a dyn Read, Segmentation<'a>)),
        Router { routing, bias, live_tokens }: Router<'a>,
        weights: &'a mut dyn Write,
        experts: &'a mut dyn Write,
    ) -> Result<Self> {
        let shape = call.shape(segmentation, logits.items())?;
        let (tokens, columns) = (shape.count as usize, shape.longest as usize);
        segmentation.check_equal_rows("a router's logits")?;
        routing.check(columns)?;
        Error::check_length("the bias", bias.map_or(columns, Read::items), columns)?;
        Error::check_length("the count of live tokens", live_tokens.map_or(1, Read::items), 1)?;
        Error::check_length("weights", weights.items(), tokens * routing.k)?;
        Error::check_length("experts", experts.items(), tokens * routing.k)?;

        // If all groups are kept, they may as well be one.
        let (groups, kept_groups) = if routing.kept_groups < routing.groups {
            (routing.groups as u32, routing.kept_groups as u32)
        } else {
            (1, 1)
        };
        let ranks_by_logit = bias.is_none() && !routing.group_by_best_two;
        let mut arguments = RouteArguments {
            logits: call.read(logits)?,
            bias: bias.map_or(Ok(0), |bias| call.read(bias))?,
            live_tokens: live_tokens.map_or(Ok(0), |count| call.read(count))?,
            weights: call.write(weights)?,
            experts: call.write(experts)?,
            tokens: shape.count,
            // One row's stride may be any number.
            row_bytes: if tokens > 1 { shape.stride * item.bytes as u64 } else { 0 },
            layout: ExpertLayout::default(),
            format: match item.name {
                "f32" => LOGITS_F32,
                "bf16" => LOGITS_BF16,
                _ => LOGITS_F16,
            },
            k: routing.k as u32,
            kept_groups,
            ranks_by_pair: routing.group_by_best_two.into(),
            ranks_by_logit: ranks_by_logit.into(),
            sigmoid: routing.sigmoid.into(),
            sums_row: (!(routing.sigmoid || ranks_by_logit && routing.renormalized)).into(),
            renormalizes: routing.renormalized.into(),
            scale: routing.scale,
        };

        let experts = columns as u32;
        let (group_size, lanes) = (experts / groups, WARP_SIZE / groups.next_power_of_two());
        let vector = |item_bytes: usize| u64::from(VECTOR_EXPERTS) * item_bytes as u64;
        let per_lane = group_size.div_ceil(lanes).next_power_of_two().max(VECTOR_EXPERTS);
        let fits = per_lane <= MOST_IN_REGISTERS
            && arguments.k <= WARP_SIZE
            && group_size.is_multiple_of(VECTOR_EXPERTS)
            && (arguments.logits | arguments.row_bytes).is_multiple_of(vector(item.bytes))
            && arguments.bias.is_multiple_of(vector(size_of::<f32>()));
        let is_full = (per_lane * WARP_SIZE == experts).into();
        arguments.layout = ExpertLayout { experts, groups, group_size, log_lanes: lanes.ilog2(), is_full };
        Ok(Self { arguments, in_registers: fits.then_some(per_lane) })
    }

    /// Loads the kernel, and returns what launches it.
    pub fn prepare(&self, call: &Call) -> Result<impl FnOnce(&Call) -> Result<()> + use<>> {
        let arguments = self.arguments;
        let key_bytes = arguments.layout.experts.next_multiple_of(VECTOR_EXPERTS) * size_of::<u32>() as u32;
        let (entry, shared) = match self.in_registers {
            None => (kernels::route_any(), ROUTE_WARPS * key_bytes),
            Some(4) => (kernels::route_4(), 0),
            Some(8) => (kernels::route_8(), 0),
            Some(16) => (kernels::route_16(), 0),
            Some(_) => (kernels::route_32(), 0),
        };
        let blocks = arguments.tokens.div_ceil(ROUTE_WARPS.into());
        let (kernel, launch) =
            (call.kernel(entry)?, Launch { shared, pdl: true, ..Launch::new(blocks, ROUTE_WARPS * WARP_SIZE) });
        // SAFETY: the lengths and the alignment are checked, and the kept groups hold at least k experts.
        Ok(move |call: &Call| unsafe { call.launch(&kernel, launch, &arguments) })
    }
}
