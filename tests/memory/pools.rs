//! Pools: budgets, statistics, and reuse across streams and threads.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use warpkit::cudarc::driver::{CudaContext, DevicePtr, LaunchConfig, PushKernelArg};
use warpkit::cudarc::nvrtc::Ptx;
use warpkit::memory::{BlockPool, BuddyAllocator, Budget, CachingPool, DriverPool, Pool};
use warpkit::{Buffer, Error, Gpu};

use crate::support::{gpu, on_simulator};

pub const MIB: usize = 1 << 20;
/// The items of a buffer of one MiB.
pub const ITEMS: usize = MIB / 4;

/// A stream on each kind of pool, with a budget of so many MiB. The block pool's blocks are one MiB.
pub fn on_each_pool(mib: usize) -> [Gpu; 4] {
    pools_for(&gpu(), mib)
}

fn pools_for(gpu: &Gpu, mib: usize) -> [Gpu; 4] {
    let (context, budget) = (gpu.stream().context(), Budget::Bytes(mib * MIB));
    let pools = [
        CachingPool::new(context, budget).and_then(Pool::new),
        BuddyAllocator::new(context, budget).and_then(Pool::new),
        DriverPool::new(context, budget).and_then(Pool::new),
        BlockPool::new(context, budget, MIB).and_then(Pool::new),
    ];
    pools.map(|pool| gpu.with_pool(&pool.unwrap()).unwrap())
}

/// Another stream on the same pool.
pub fn sibling(gpu: &Gpu) -> Gpu {
    Gpu::on(gpu.stream().context().new_stream().unwrap()).unwrap().with_pool(gpu.pool()).unwrap()
}

pub fn address<T>(gpu: &Gpu, buffer: &Buffer<T>) -> u64 {
    buffer.device_ptr(gpu.stream()).0
}

/// A capture on one thread's default stream keeps the pool from ordering any other's, so such tests take turns.
pub fn per_thread_streams() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A stream in a context that tracks events, as cudarc's do by default.
pub fn tracking_gpu() -> Gpu {
    // The shared context comes first, because that is what installs the simulator.
    let context = CudaContext::new(gpu().stream().context().ordinal()).unwrap();
    // With tracking on, the first stream synchronises the card, which would break other tests' captures.
    // SAFETY: the context has no memory yet.
    unsafe { context.disable_event_tracking() };
    let stream = context.new_stream().unwrap();
    // SAFETY: as above.
    unsafe { context.enable_event_tracking() };
    Gpu::on(stream).unwrap()
}

/// Has `reader` copy `source` out behind a long queue and drops it. Then `meanwhile` must not spoil the copy.
///
/// The simulator queues nothing, so only a GPU can show a missing wait.
fn assert_a_late_read_survives(reader: &Gpu, source: Buffer<u32>, meanwhile: impl FnOnce(Buffer<u32>)) {
    let expected = reader.download(&source).unwrap();
    let (stream, bytes) = (reader.stream(), if on_simulator() { 1 } else { 256 * MIB });
    let (mut ballast, mut copy) = (stream.alloc_zeros::<u8>(bytes).unwrap(), stream.alloc_zeros(ITEMS).unwrap());
    (0..40).for_each(|_| stream.memset_zeros(&mut ballast).unwrap());
    stream.memcpy_dtod(&source, &mut copy).unwrap();
    meanwhile(source);
    assert!(reader.download(&copy).unwrap() == expected);
}

fn sevens(gpu: &Gpu) -> Buffer<u32> {
    let buffer = gpu.upload(&vec![7; ITEMS]).unwrap();
    gpu.synchronize().unwrap();
    buffer
}

/// On the per-thread stream, another thread drops a buffer that is still being read, and takes its block.
fn hand_a_block_to_a_short_lived_thread(before_it_ends: fn(&Gpu)) {
    for gpu in pools_for(&Gpu::on(gpu().stream().context().per_thread_stream()).unwrap(), 1) {
        assert_a_late_read_survives(&gpu, sevens(&gpu), |source| {
            let take_over = || {
                drop(source);
                gpu.zeros::<u32>(ITEMS).unwrap();
                before_it_ends(&gpu);
            };
            thread::scope(|scope| scope.spawn(take_over).join().unwrap());
        });
    }
}

#[test]
#[ignore = "needs a real GPU, where a failure is a hang"]
fn a_thread_ends_while_its_default_stream_waits_gpu_only() {
    let _alone = per_thread_streams();
    hand_a_block_to_a_short_lived_thread(|_| ());
}

kernel_tests! {
    fn a_request_past_the_card_or_the_budget_fails_and_the_next_works() {
        for gpu in on_each_pool(2).into_iter().chain([tracking_gpu()]) {
            let _held = gpu.zeros::<u8>(1000).unwrap();
            for len in [1 << 44, usize::MAX / 8, usize::MAX] {
                let error = gpu.uninit::<u64>(len).unwrap_err();
                let Error::OutOfMemory { requested, stats, .. } = error else { panic!("{error}") };
                assert_eq!((requested, stats.live), (len.saturating_mul(8), 1000));
                assert!(error.to_string().contains(&format!("{requested} bytes: budget {}", stats.budget)));
            }
            assert_eq!(gpu.download(&gpu.upload(&[1u8, 2]).unwrap()).unwrap(), [1, 2]);
        }
    }

    fn the_whole_budget_is_usable_and_no_more() {
        for gpu in on_each_pool(4) {
            let buffers = [(); 4].map(|()| gpu.uninit::<u8>(MIB).unwrap());
            let mut starts = buffers.each_ref().map(|buffer| address(&gpu, buffer));
            starts.sort_unstable();
            assert!(starts.is_sorted_by(|a, b| a + MIB as u64 <= *b) && starts.iter().all(|start| start % 256 == 0));
            assert!(matches!(gpu.uninit::<u8>(1), Err(Error::OutOfMemory { .. })));
            let full = gpu.pool().stats();
            assert_eq!((full.live, full.reserved, full.largest_free), (4 * MIB, 4 * MIB, 0));
            drop(buffers);
            let empty = gpu.pool().stats();
            assert!((empty.live, empty.peak) == (0, 4 * MIB) && empty.largest_free >= MIB);
        }
    }

    fn a_warm_cycle_hits_and_trim_returns_it_all() {
        let [gpu, buddy, ..] = on_each_pool(8);
        for gpu in [&gpu, &buddy] {
            (0..10).for_each(|_| drop([100, 5000, MIB].map(|len| gpu.uninit::<u8>(len).unwrap())));
            assert_eq!((gpu.pool().stats().misses, gpu.pool().stats().hit_rate()), (3, 0.9));
            gpu.pool().trim().unwrap();
            assert_eq!(gpu.pool().stats().largest_free, 8 * MIB);
        }
        assert_eq!(gpu.pool().stats().reserved, 0);
    }

    fn the_reserve_follows_sizes_that_grow_a_little() {
        // Under the larger budget the reserve grows by whole pages.
        for (budget, step, slack) in [(32, 4000, 256), (64, 16_000, 3 * MIB)] {
            let [gpu, ..] = on_each_pool(budget);
            for bytes in (1..1000).map(|steps| steps * step) {
                let _buffer = gpu.uninit::<u8>(bytes).unwrap();
                assert!(gpu.pool().stats().reserved <= bytes + bytes / 16 + slack, "{bytes}: {}", gpu.pool().stats());
            }
        }
    }

    fn scattered_holes_serve_a_large_request() {
        let [first, ..] = on_each_pool(64);
        let second = sibling(&first);
        let mut held = Vec::from_iter((0..16).map(|_| first.uninit::<u32>(4 * ITEMS).unwrap()));
        for (mark, buffer) in (0..).zip(&mut held) {
            first.stream().memcpy_htod(&[mark], buffer).unwrap();
        }
        let kept = Vec::from_iter(held.into_iter().step_by(2));
        assert!(matches!(second.uninit::<u8>(34 * MIB), Err(Error::OutOfMemory { .. })));
        let large = second.zeros::<u8>(32 * MIB).unwrap();
        second.synchronize().unwrap();
        let marks = kept.iter().flat_map(|buffer| first.download(&buffer.as_view().slice(..1)).unwrap());
        assert!(marks.eq((0..16).step_by(2)));
        drop((kept, large));
        first.pool().trim().unwrap();
        assert_eq!(first.pool().stats().reserved, 0);
    }

    fn a_page_passes_to_another_stream_only_after_its_work() {
        let [first, ..] = on_each_pool(64);
        let (second, _rest) = (sibling(&first), first.uninit::<u8>(62 * MIB).unwrap());
        assert_a_late_read_survives(&first, sevens(&first), |source| {
            drop(source);
            second.zeros::<u8>(2 * MIB).unwrap();
        });
    }

    fn another_streams_cache_is_given_back_but_only_after_its_work() {
        for first in on_each_pool(1) {
            let second = sibling(&first);
            assert_a_late_read_survives(&first, sevens(&first), |source| {
                drop(source);
                second.zeros::<u32>(ITEMS).unwrap();
            });
        }
    }

    fn a_buffer_outlasts_its_use_on_another_stream() {
        for home in [gpu(), tracking_gpu()].iter().flat_map(|gpu| pools_for(gpu, 1)) {
            assert_a_late_read_survives(&sibling(&home), sevens(&home), |source| {
                // This read replaces the only one that cudarc remembers.
                home.download(&source.as_view().slice(..1)).unwrap();
                drop(source);
                home.zeros::<u32>(ITEMS).unwrap();
            });
        }
    }

    fn with_event_tracking_another_stream_waits_for_a_blocks_last_tenant() {
        for home in pools_for(&tracking_gpu(), 1) {
            let stranger = home.stream().context().new_stream().unwrap();
            assert_a_late_read_survives(&home, sevens(&home), |source| {
                drop(source);
                stranger.memset_zeros(&mut home.uninit::<u32>(ITEMS).unwrap()).unwrap();
            });
        }
    }

    fn the_per_thread_stream_is_a_stream_for_each_thread() {
        let _alone = per_thread_streams();
        let per_thread = Gpu::on(gpu().stream().context().per_thread_stream()).unwrap();
        let [roomy, ..] = pools_for(&per_thread, 2);
        let cached = || address(&roomy, &roomy.zeros::<u32>(ITEMS).unwrap());
        let here = cached();
        assert_ne!(thread::scope(|scope| scope.spawn(cached).join().unwrap()), here);
        assert_eq!(cached(), here);

        hand_a_block_to_a_short_lived_thread(|gpu| gpu.synchronize().unwrap());
    }

    fn a_buffer_outlives_its_gpu_and_then_its_stream_leaves_nothing_behind() {
        let [gpu, ..] = on_each_pool(2);
        let buffer = sevens(&sibling(&gpu));
        assert_eq!(gpu.download(&buffer).unwrap(), vec![7; ITEMS]);
        drop(buffer);
        assert_eq!(gpu.pool().stats().reserved, 0);
    }

    fn views_have_the_buffers_type_and_length() {
        for gpu in [gpu(), tracking_gpu()] {
            let mut buffer = gpu.zeros::<u16>(5).unwrap();
            gpu.stream().memcpy_htod(&[7, 8], &mut buffer.as_view_mut().slice_mut(3..)).unwrap();
            assert_eq!(gpu.stream().clone_dtoh(&buffer).unwrap(), [0, 0, 0, 7, 8]);
            assert_eq!((buffer.as_view().len(), gpu.zeros::<u64>(0).unwrap().as_view().len()), (5, 0));
        }
    }

    fn a_cudarc_launch_takes_buffers() {
        const COPY_ONE: &str = "
            .version 7.0
            .target sm_75
            .address_size 64
            .visible .entry copy_one(.param .u64 from, .param .u64 to) {
                .reg .b64 %rd<2>;
                .reg .b32 %r<1>;
                ld.param.u64 %rd0, [from];
                ld.param.u64 %rd1, [to];
                ld.global.u32 %r0, [%rd0];
                st.global.u32 [%rd1], %r0;
                ret;
            }";
        for gpu in [gpu(), tracking_gpu()] {
            let module = gpu.stream().context().load_module(Ptx::from_src(COPY_ONE)).unwrap();
            let (kernel, from, mut to) = (module.load_function("copy_one").unwrap(), sevens(&gpu), gpu.zeros(2).unwrap());
            let one_thread = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
            // SAFETY: both buffers have a first item.
            unsafe { gpu.stream().launch_builder(&kernel).arg(&from).arg(&mut to).launch(one_thread) }.unwrap();
            assert_eq!(gpu.download::<u32>(&to).unwrap(), [7, 0]);
        }
    }

    fn an_upload_is_done_with_pinned_memory_when_it_returns() {
        let gpu = gpu();
        // SAFETY: every item is written before it is read.
        let mut pinned = unsafe { gpu.stream().context().alloc_pinned::<u32>(4 * ITEMS) }.unwrap();
        let items = pinned.as_mut_slice().unwrap();
        items.fill(7);
        let buffer = gpu.upload(items).unwrap();
        items[4 * ITEMS - 1] = 0;
        assert_eq!(gpu.download(&buffer).unwrap().last(), Some(&7));
    }

    fn budgets_are_checked() {
        let context = gpu().stream().context().clone();
        let half = Pool::new(CachingPool::new(&context, Budget::Fraction(0.5)).unwrap()).unwrap();
        assert_eq!(half.stats().budget, context.total_mem().unwrap() / 2);
        let refusals = [
            CachingPool::new(&context, Budget::Fraction(f64::NAN)).err(),
            DriverPool::new(&context, Budget::Fraction(1.5)).err(),
            BuddyAllocator::new(&context, Budget::Bytes(255)).err(),
            BlockPool::new(&context, Budget::Bytes(MIB), 0).err(),
        ];
        assert!(refusals.iter().all(|error| matches!(error, Some(Error::InvalidArgument { .. }))));
        assert!(matches!(BuddyAllocator::new(&context, Budget::Bytes(1 << 44)), Err(Error::OutOfMemory { .. })));
    }
}
