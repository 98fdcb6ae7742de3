//! Scratch and state, as an algorithm sees them. These need a driver but no kernel.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, result};

use crate::memory::{Budget, CachingPool, Pool};
use crate::runtime::abi::Address;
use crate::{Buffer, Error, Gpu, Result};

const MIB: usize = 1 << 20;

fn gpu(budget: usize) -> Gpu {
    warpkit_sim::install_if_no_gpu();
    let context = CudaContext::new(0).unwrap();
    // SAFETY: no buffer here is used on two streams.
    unsafe { context.disable_event_tracking() };
    let pool = Pool::new(CachingPool::new(&context, Budget::Bytes(budget)).unwrap()).unwrap();
    Gpu::on(context.new_stream().unwrap()).unwrap().with_pool(&pool).unwrap()
}

/// Stands in for an algorithm: it reports its state's first byte, and leaves `mark` there by way of its scratch.
fn swap_state(gpu: &Gpu, state_bytes: usize, mark: u8, seen: &mut Buffer<u8>) -> Result<Address> {
    let (mut call, stream) = (gpu.call()?, gpu.stream().cu_stream());
    let (state, scratch) = (call.state("test", state_bytes)?, call.scratch(MIB)?);
    // SAFETY: all three blocks have at least one byte.
    unsafe {
        result::memset_d8_async(scratch, mark, 1, stream)?;
        result::memcpy_dtod_async(call.write(seen)?, state, 1, stream)?;
        result::memcpy_dtod_async(state, scratch, 1, stream)?;
    }
    Ok(scratch)
}

fn swap_now(gpu: &Gpu, state_bytes: usize, mark: u8) -> u8 {
    let mut seen = gpu.uninit(1).unwrap();
    swap_state(gpu, state_bytes, mark, &mut seen).unwrap();
    gpu.download(&seen).unwrap()[0]
}

#[test]
fn state_lasts_until_it_grows_or_is_trimmed() {
    let gpu = gpu(2 * MIB);
    assert_eq!([(8, 1), (8, 2), (999, 3), (8, 4)].map(|(bytes, mark)| swap_now(&gpu, bytes, mark)), [0, 1, 0, 3]);
    gpu.pool().trim().unwrap();
    assert_eq!((gpu.pool().stats().reserved, swap_now(&gpu, 8, 5)), (0, 0));
}

#[test]
fn warm_calls_never_reach_the_allocator_and_nested_ones_get_their_own_scratch() {
    let gpu = gpu(MIB);
    let round = || {
        let mut outer = gpu.call().unwrap();
        let first = outer.scratch(1000).unwrap();
        let nested = gpu.call().unwrap().scratch(1000).unwrap();
        let second = outer.scratch(70_000).unwrap();
        assert!(first != nested && first != second && (first | second).is_multiple_of(256));
        gpu.pool().stats().misses
    };
    assert_eq!(round(), round());
    assert_eq!(gpu.pool().stats().live, 0);
}

#[test]
fn scratch_larger_than_the_card_fails_and_the_next_call_works() {
    let gpu = gpu(usize::MAX);
    assert_eq!(swap_now(&gpu, 8, 1), 0);
    assert!(matches!(gpu.call().unwrap().scratch(1 << 40), Err(Error::OutOfMemory { .. })));
    assert_eq!(swap_now(&gpu, 8, 2), 1);
}

#[test]
fn idle_scratch_gives_way_to_a_buffer() {
    let gpu = gpu(2 * MIB);
    swap_now(&gpu, 8, 1);
    assert_eq!(gpu.uninit::<u8>(2 * MIB).unwrap().len(), 2 * MIB);
}

#[test]
fn a_graph_has_its_own_state_which_no_launch_clears() {
    let gpu = gpu(3 * MIB);
    let mut seen = gpu.uninit(1).unwrap();
    assert_eq!(swap_now(&gpu, 8, 1), 0);
    // Many graphs, and two calls in each, fit only if scratch is shared within a graph and freed after it.
    for _ in 0..10 {
        let record = |gpu: &Gpu| {
            let scratch = swap_state(gpu, 8, 7, &mut seen)?;
            assert_eq!(gpu.call()?.scratch(MIB)?, scratch);
            Ok(())
        };
        // SAFETY: `seen` outlives the graph.
        let graph = unsafe { gpu.capture(record) }.unwrap();
        for expected in [0, 7] {
            graph.launch().unwrap();
            assert_eq!((gpu.download(&seen).unwrap()[0], swap_now(&gpu, 8, 1)), (expected, 1));
        }
    }
    assert_eq!(gpu.pool().stats().live, 1);
}

#[test]
fn graphs_captured_through_cudarc_own_their_scratch_and_give_it_back() {
    let gpu = gpu(2 * MIB);
    let mut seen = gpu.uninit(1).unwrap();
    for _ in 0..10 {
        gpu.stream().begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
        swap_state(&gpu, 8, 7, &mut seen).unwrap();
        let graph = gpu.stream().end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
        assert!(matches!(gpu.uninit::<u8>(MIB), Err(Error::OutOfMemory { .. })));
        for expected in [0, 7] {
            graph.launch().unwrap();
            assert_eq!(gpu.download(&seen).unwrap(), [expected]);
        }
    }
}

#[test]
fn threads_take_turns_on_one_stream() {
    let (gpu, busy) = (gpu(MIB), AtomicBool::new(false));
    let work = || {
        for _ in 0..200 {
            let _call = gpu.call().unwrap();
            assert!(!busy.swap(true, Ordering::SeqCst));
            thread::yield_now();
            busy.store(false, Ordering::SeqCst);
        }
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(work)));
}
