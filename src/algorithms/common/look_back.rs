//! Plans for single-pass kernels, whose tiles learn what precedes them by decoupled look-back.

use crate::Result;
use crate::call::Call;
use crate::runtime::abi::{Address, LOOK_BACK_HEADER_WORDS, WorkPlan};
use crate::runtime::{Device, Kernel, Launch};

/// Adds the state that a launch's `LookBack` needs, for totals of `total_bytes`.
pub(crate) fn with_look_back<A>(
    call: &mut Call,
    kernel: &Kernel<A>,
    mut launch: Launch,
    mut plan: WorkPlan,
    total_bytes: usize,
) -> Result<(Launch, WorkPlan)> {
    let is_alone = launch.blocks <= 1;
    if !is_alone {
        plan.state = look_back_state(call, launch.blocks, total_bytes)?;
        // Blocks that are sure to run together need not wait for a ticket before they load.
        launch.cooperative = launch.blocks <= kernel.resident_blocks(launch)?.into();
    }
    launch.pdl = true;
    plan.resident = (is_alone || launch.cooperative).into();
    Ok((launch, plan))
}

/// Each tile publishes its own total and its running total, in a word for each four bytes.
pub(crate) fn look_back_state(call: &mut Call, tiles: u64, total_bytes: usize) -> Result<Address> {
    let words = LOOK_BACK_HEADER_WORDS + 2 * tiles * total_bytes.div_ceil(4) as u64;
    call.state("look-back", words as usize * size_of::<u64>())
}

/// How far ahead a kernel that streams so many bytes should prefetch. An input of up to half the L2 cache may be there
/// already, so it gets none.
pub(crate) fn default_prefetch_mib(device: &Device, bytes: u64) -> u32 {
    if bytes > u64::from(device.l2_bytes / 2) { (device.l2_bytes >> 20) / 7 } else { 0 }
}

/// How many tiles of so many bytes make `mib`.
pub(crate) fn tiles_in(mib: u32, tile_bytes: u64) -> u32 {
    ((u64::from(mib) << 20) / tile_bytes) as u32
}

#[cfg(test)]
mod tests {
    use cudarc::driver::result::memcpy_htod_async;

    use crate::{Gpu, Op, reference};

    #[test]
    #[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
    fn an_epoch_that_wraps_around_finds_no_old_totals() {
        warpkit_sim::install_if_no_gpu();
        let small_tiles = "version = 1\n[[policy]]\nalgorithm = 'scan'\nthreads = 64\nslots = 1";
        let gpu = Gpu::new(0).unwrap().with_tuning(small_tiles.parse().unwrap());
        let scan = |tiles: u32, seed: u32| {
            let items = Vec::from_iter((0..tiles * 256).map(|at| (at + seed).wrapping_pow(7)));
            let results = gpu.download(&gpu.scan(&gpu.upload(&items).unwrap(), Op::Xor).unwrap()).unwrap();
            assert!(results == reference::scan::<u32, u32>(&items, Op::Xor), "{tiles} tiles, seed {seed}");
        };
        let skip_to = |launch: u32| {
            let mut call = gpu.call().unwrap();
            let (counter, tickets) = (call.state("look-back", 8).unwrap(), [u64::from(launch) << 32]);
            // SAFETY: the state starts with its counter, and the copy ends while `tickets` lives.
            unsafe { memcpy_htod_async(counter, &tickets, gpu.stream().cu_stream()) }.unwrap();
            gpu.synchronize().unwrap();
        };

        // Two long scans get the same epoch, with only short ones between them. Then the counter itself wraps around.
        scan(70, 0);
        for (seed, last) in [(1, (1 << 31) - 1), (2, u32::MAX)] {
            skip_to(last);
            scan(2, seed);
            scan(70, seed);
        }
    }
}
