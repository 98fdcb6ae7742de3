//! Plans the softmax of rows that stay in registers: which kernel, and how many threads and blocks share a row.

use crate::algorithms::common::look_back::look_back_state;
use crate::algorithms::common::row_group::plan_short_rows;
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::call::Call;
use crate::runtime::abi::{self, MonoidArguments, SHAPE_ROWS, SHAPE_SEGMENTS, SOFTMAX_BATCH, Shape, WorkPlan};
use crate::runtime::{Entry, Kernel, Launch};
use crate::tuning::{Size, SoftmaxPolicy};
use crate::types::element::Type;
use crate::{Result, kernels};

/// The bytes in the headers' `OnlineSoftmax`: a maximum, and the sum of the exponentials relative to it.
pub(super) const ONLINE_SOFTMAX_BYTES: usize = 8;

/// Up to so many threads, one block is quicker than a cluster. It is also how many keep a multiprocessor busy.
const BUSY_THREADS: u64 = 512;

type Planned = Option<(Kernel<MonoidArguments>, Launch, WorkPlan)>;

/// How a thread takes its share of a row.
struct Access {
    /// The items of one step.
    items: u64,
    most_steps: u32,
    most_threads: u32,
    /// With fewer lanes to a row, a warp's stores would each fill too little of their sectors.
    least_lanes: u64,
    kernel: fn(Type) -> Entry<MonoidArguments>,
    grid_kernel: fn(Type) -> Entry<MonoidArguments>,
}

const RUNS: Access = Access {
    items: abi::SOFTMAX_RUN as u64,
    most_steps: abi::SOFTMAX_RUN_STEPS,
    most_threads: abi::SOFTMAX_RUN_THREADS,
    least_lanes: 4,
    kernel: kernels::softmax_runs,
    grid_kernel: kernels::softmax_grid_runs,
};

const ITEMS: Access = Access {
    items: 1,
    most_steps: abi::SOFTMAX_ITEM_STEPS,
    most_threads: abi::SOFTMAX_ITEM_THREADS,
    least_lanes: 8,
    kernel: kernels::softmax_items,
    grid_kernel: kernels::softmax_grid_items,
};

/// `None` for segments, and for rows that are too long for the card's registers.
pub(super) fn plan_one_launch(call: &mut Call, shape: Shape, item: Type) -> Result<Planned> {
    let policy = call.policy(Size::of(&shape, item.bytes), SoftmaxPolicy { threads: 256, cluster: 16 });
    if shape.kind == SHAPE_SEGMENTS || policy.cluster == 0 {
        return Ok(None);
    }
    let has_runs = shape.kind == SHAPE_ROWS && [shape.longest, shape.stride].iter().all(|n| n % RUNS.items == 0);
    let access = if has_runs { RUNS } else { ITEMS };
    let steps = shape.longest / access.items;

    // Threads take one batch of steps each, until there are enough of them for the whole card.
    let busy = u64::from(call.device().multiprocessors) * BUSY_THREADS;
    let is_small = shape.count * steps <= busy * u64::from(SOFTMAX_BATCH);
    let needed = steps.div_ceil(access.most_steps.into());
    let wanted = if is_small { steps.div_ceil(SOFTMAX_BATCH.into()) } else { needed };
    let wanted = wanted.max(access.least_lanes.min(steps / 2));

    let kernel = call.kernel((access.kernel)(item))?;
    let threads = policy.threads.min(access.most_threads);
    if wanted <= WARP_SIZE.into() {
        let (launch, plan) = plan_short_rows(shape, wanted, threads);
        return Ok(Some((kernel, launch, plan)));
    }
    let blocks = if wanted <= BUSY_THREADS { 1 } else { wanted.div_ceil(threads.into()).next_power_of_two() };
    let mut cluster = blocks.min(policy.cluster.into());
    while needed <= cluster * u64::from(access.most_threads) {
        let threads = wanted.div_ceil(cluster).next_multiple_of(WARP_SIZE.into()).min(access.most_threads.into());
        let launch =
            Launch { cluster: cluster as u32, pdl: true, ..Launch::new(shape.count * cluster, threads as u32) };
        if kernel.resident_blocks(launch)? > 0 {
            return Ok(Some((kernel, launch, WorkPlan { shape, parts: launch.cluster, ..Default::default() })));
        }
        cluster /= 2;
    }
    let kernel = call.kernel((access.grid_kernel)(item))?;
    plan_grid(call, kernel, shape, (needed, wanted))
}

/// Gives each row from `needed` to `wanted` threads of a cooperative grid.
fn plan_grid(
    call: &mut Call,
    kernel: Kernel<MonoidArguments>,
    shape: Shape,
    (needed, wanted): (u64, u64),
) -> Result<Planned> {
    let block = Launch { cooperative: true, pdl: true, ..Launch::new(0, abi::SOFTMAX_GRID_THREADS) };
    let (threads, resident) = (u64::from(block.threads), u64::from(kernel.resident_blocks(block)?));
    let least_parts = needed.div_ceil(threads);
    if least_parts > threads.min(resident) {
        return Ok(None);
    }
    let groups = shape.count.min(resident / least_parts);
    let parts = wanted.div_ceil(threads).min(resident / groups).min(threads);
    let state = look_back_state(call, shape.count * parts, ONLINE_SOFTMAX_BYTES)?;
    let plan = WorkPlan { shape, state, parts: parts as u32, ..Default::default() };
    Ok(Some((kernel, Launch { blocks: groups * parts, ..block }, plan)))
}
