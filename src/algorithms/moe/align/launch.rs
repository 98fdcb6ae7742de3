//! Checks and launches an alignment, alone or after its routing.

use super::options::Alignment;
use super::results::Aligned;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::algorithms::moe::route::launch::RoutePlan;
use crate::call::Call;
use crate::runtime::abi::{
    ALIGN_CHUNK_BYTES, ALIGN_THREADS, AlignArguments, FUSED_BLOCK_TOKENS, FUSED_LANE_EXPERTS, FUSED_ROUTES,
    ROUTE_WARPS, RouteAndAlignArguments,
};
use crate::runtime::{Kernel, Launch};
use crate::types::buffer::Write;
use crate::{Error, Result, kernels};

/// Up to here, it is quicker for every block to count all the routes than to wait for a kernel that counts the tiles.
const MOST_COUNTED_BY_ALL: u32 = 8192;
/// Each tile reads the counts of all, so more would cost more than they save.
const MOST_TILES: u32 = 64;
/// Beyond this, one multiprocessor takes longer to write the padding than a second launch does.
const MOST_FUSED_PLACES: u32 = 1 << 13;
const WORD_BYTES: u32 = size_of::<u32>() as u32;

/// Checks an alignment of so many routes, and describes all of it but the ids.
pub(super) fn describe<'a>(
    call: &mut Call<'a>,
    routes: usize,
    alignment: Alignment<'a>,
    results: &'a mut Aligned<impl Write>,
) -> Result<AlignArguments> {
    let (capacity, Alignment { experts, block_size, expert_map }) = (alignment.capacity(routes)?, alignment);
    Error::check_length("the aligned routes", results.routes.items(), capacity)?;
    Error::check_length("the blocks' experts", results.block_experts.items(), capacity / block_size)?;
    Error::check_length("the experts' offsets", results.offsets.items(), experts + 1)?;
    Error::check_length("the padded total", results.total.items(), 1)?;
    Error::check_length("the routes' places", results.places.items(), routes)?;
    let map_length = expert_map.map_or(0, |map| map.buffer.items());
    Error::check(expert_map.is_none() || map_length > 0, "an expert map", "one item or more")?;
    Error::check_limit("an expert map's length", map_length as u64, i32::MAX as u64)?;

    // Granlund and Montgomery's division by multiplication.
    let shift = 31 + block_size.next_power_of_two().ilog2();
    Ok(AlignArguments {
        expert_map: expert_map.map_or(Ok(0), |map| call.read(map.buffer))?,
        sorted: call.write(&mut results.routes)?,
        block_experts: call.write(&mut results.block_experts)?,
        offsets: call.write(&mut results.offsets)?,
        total: call.write(&mut results.total)?,
        places: call.write(&mut results.places)?,
        wide_map: expert_map.is_some_and(|map| map.wide).into(),
        map_length: map_length as u32,
        routes: routes as u32,
        experts: experts as u32,
        capacity: capacity as u32,
        block_size: block_size as u32,
        multiplier: (1u64 << shift).div_ceil(block_size as u64) as u32,
        shift,
        ..Default::default()
    })
}

/// Takes its scratch, calls `before` to queue whatever writes the ids, and aligns them.
///
/// # Safety
///
/// The arguments must come from [`describe`], and their ids must be an id for each route, which the call holds.
pub(super) unsafe fn align(
    call: &mut Call,
    mut arguments: AlignArguments,
    before: impl FnOnce(&Call) -> Result<()>,
) -> Result<()> {
    let AlignArguments { routes, experts, .. } = arguments;
    if routes <= WARP_SIZE {
        let kernel = call.kernel(kernels::align_few())?;
        before(call)?;
        let launch = Launch { pdl: true, ..Launch::new((1 + chunks(experts)).into(), WARP_SIZE) };
        // SAFETY: the lengths are checked, and the kernel drops ids that are out of range.
        return unsafe { call.launch(&kernel, launch, &arguments) };
    }
    let counts_first = routes > MOST_COUNTED_BY_ALL;
    arguments.tile_routes =
        routes.div_ceil(MOST_TILES).next_multiple_of(if counts_first { ALIGN_THREADS } else { WARP_SIZE });
    // A tile past the last route still writes its share of the padding and the offsets.
    let tiles = routes.div_ceil(arguments.tile_routes).max(chunks(experts));
    let place = call.kernel(kernels::align_tiles())?;
    let mut count = None;
    if counts_first {
        arguments.tile_counts = call.scratch((tiles * experts * WORD_BYTES) as usize)?;
        count = Some(call.kernel(kernels::align_count_tiles())?);
    }
    before(call)?;
    let launch = aligning(experts, tiles);
    // SAFETY: as above, and if the tiles are counted, each has a row of counts.
    unsafe {
        if let Some(count) = count {
            call.launch(&count, Launch { shared: experts * WORD_BYTES, ..launch }, &arguments)?;
        }
        call.launch(&place, launch, &arguments)
    }
}

/// # Safety
///
/// `alignment` must come from [`describe`], for the routes of `routing`.
pub(super) unsafe fn route_and_align(call: &mut Call, routing: &RoutePlan, alignment: AlignArguments) -> Result<()> {
    let route = routing.arguments;
    let Some(kernel) = fused_kernel(call, routing, &alignment)? else {
        let launch_routing = routing.prepare(call)?;
        // SAFETY: the routing writes an expert for each route.
        return unsafe { align(call, AlignArguments { ids: route.experts, ..alignment }, launch_routing) };
    };
    // For a few tokens, a hand-over between blocks costs more than sharing one multiprocessor does.
    let tokens = route.tokens as u32;
    let fits = routing.in_registers.is_some_and(|per_lane| tokens * per_lane <= FUSED_LANE_EXPERTS);
    let block_tokens = if fits && tokens <= FUSED_BLOCK_TOKENS { tokens } else { ROUTE_WARPS };
    let blocks = tokens.div_ceil(block_tokens);
    let state = if blocks > 1 { call.state("route_and_align", ((FUSED_ROUTES + 1) * WORD_BYTES) as usize)? } else { 0 };
    let arguments = RouteAndAlignArguments { route, align: alignment, state, block_tokens };
    // SAFETY: both halves are checked, and the state has a word for each route and one more.
    unsafe { call.launch(&kernel, aligning(alignment.experts, blocks), &arguments) }
}

/// The kernel that does both, if the batch is small enough for it.
fn fused_kernel(
    call: &Call,
    routing: &RoutePlan,
    alignment: &AlignArguments,
) -> Result<Option<Kernel<RouteAndAlignArguments>>> {
    let is_small = (1..=FUSED_ROUTES).contains(&alignment.routes) && alignment.capacity <= MOST_FUSED_PLACES;
    let kernel = call.kernel(match routing.in_registers.filter(|_| is_small) {
        None => return Ok(None),
        Some(4) => kernels::route_and_align_4(),
        Some(8) => kernels::route_and_align_8(),
        Some(16) => kernels::route_and_align_16(),
        Some(_) => kernels::route_and_align_32(),
    })?;
    Ok((aligning(alignment.experts, 1).shared <= kernel.max_shared()).then_some(kernel))
}

/// A launch whose blocks each have a `BlockAligner`.
fn aligning(experts: u32, blocks: u32) -> Launch {
    let shared = chunks(experts) * ALIGN_CHUNK_BYTES;
    Launch { shared, pdl: true, ..Launch::new(blocks.into(), ALIGN_THREADS) }
}

/// The warps that have a lane for each expert's offset, and for the total.
fn chunks(experts: u32) -> u32 {
    experts / WARP_SIZE + 1
}
