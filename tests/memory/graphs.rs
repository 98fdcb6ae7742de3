//! What a graph owns, whoever began its capture.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use warpkit::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use warpkit::{Buffer, Error, Gpu, Result};

use super::pools::{ITEMS, MIB, on_each_pool, per_thread_streams, sibling, tracking_gpu};
use crate::support::gpu;

type Launch = Box<dyn Fn()>;
type Capture = fn(&Gpu, &mut dyn FnMut()) -> Launch;
const CAPTURES: [Capture; 2] = [through_warpkit, through_cudarc];

fn through_warpkit(gpu: &Gpu, record: &mut dyn FnMut()) -> Launch {
    let graph = capture(gpu, |_| {
        record();
        Ok(())
    });
    let graph = graph.unwrap();
    Box::new(move || graph.launch().unwrap())
}

fn through_cudarc(gpu: &Gpu, record: &mut dyn FnMut()) -> Launch {
    gpu.stream().begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).unwrap();
    record();
    let graph = gpu.stream().end_capture(CUgraphInstantiate_flags(0)).unwrap().unwrap();
    Box::new(move || graph.launch().unwrap())
}

fn capture(gpu: &Gpu, record: impl FnOnce(&Gpu) -> Result<()>) -> Result<warpkit::Graph> {
    // SAFETY: each test keeps alive the buffers that its graphs do not own.
    unsafe { gpu.capture(record) }
}

fn copy(gpu: &Gpu, from: &Buffer<u32>, to: &mut Buffer<u32>) {
    gpu.stream().memcpy_dtod(from, to).unwrap();
}

/// Takes all the memory that is left, and checks that a launch leaves it alone.
fn assert_launch_keeps_to_itself(gpu: &Gpu, launch: &Launch) {
    let rest = Vec::from_iter(std::iter::from_fn(|| gpu.upload(&vec![u32::MAX; ITEMS]).ok()));
    launch();
    assert!(!rest.is_empty() && rest.iter().all(|buffer| gpu.download(buffer).unwrap() == vec![u32::MAX; ITEMS]));
}

/// The driver reports the end of a graph from a thread of its own.
fn assert_live_falls_to(gpu: &Gpu, bytes: usize) {
    gpu.synchronize().unwrap();
    let deadline = Instant::now() + Duration::from_secs(10);
    while gpu.pool().stats().live != bytes {
        assert!(Instant::now() < deadline, "{}", gpu.pool().stats());
        std::thread::yield_now();
    }
}

kernel_tests! {
    fn a_graph_keeps_what_was_allocated_or_freed_in_it() {
        for (gpu, capture) in CAPTURES.into_iter().flat_map(|capture| on_each_pool(6).map(|gpu| (gpu, capture))) {
            let [mut input, mut output, older] = [(); 3].map(|()| gpu.zeros::<u32>(ITEMS).unwrap());
            let (mut older, mut newer) = (Some(older), None);
            let launch = capture(&gpu, &mut || {
                let (mut older, mut passing) = (older.take().unwrap(), gpu.uninit(ITEMS).unwrap());
                let newer = newer.insert(gpu.uninit(ITEMS).unwrap());
                copy(&gpu, &input, &mut older);
                copy(&gpu, &older, &mut passing);
                copy(&gpu, &passing, newer);
                copy(&gpu, newer, &mut output);
            });
            drop(newer);
            for value in 1..3 {
                gpu.stream().memcpy_htod(&vec![value; ITEMS], &mut input).unwrap();
                assert_launch_keeps_to_itself(&gpu, &launch);
                assert!(gpu.download(&output).unwrap() == vec![value; ITEMS]);
            }
            drop(launch);
            assert_live_falls_to(&gpu, 2 * MIB);
        }
    }

    fn a_graph_keeps_another_streams_buffer_that_was_freed_in_it() {
        for capture in CAPTURES {
            let [home, ..] = on_each_pool(2);
            let (visitor, mut buffer) = (sibling(&home), home.zeros::<u32>(ITEMS).ok());
            home.synchronize().unwrap();
            let launch = capture(&visitor, &mut || {
                visitor.zeros::<u8>(1).unwrap();
                visitor.stream().memset_zeros(&mut buffer.take().unwrap()).unwrap();
            });
            assert_eq!(home.pool().stats().live, MIB + 1);
            drop(launch);
            assert_live_falls_to(&home, 0);
        }
    }

    fn a_buffer_waits_out_a_capture_on_a_stream_that_read_it_earlier() {
        let [home, ..] = on_each_pool(1);
        let (visitor, mut buffer) = (sibling(&home), home.uninit::<u8>(9).ok());
        visitor.download(buffer.as_ref().unwrap()).unwrap();
        _ = through_cudarc(&visitor, &mut || {
            buffer = None;
            assert_eq!(home.pool().stats().live, 9);
        });
        assert_live_falls_to(&home, 0);
    }

    fn capturing_and_dropping_again_and_again_stays_within_the_budget() {
        for (gpu, capture) in CAPTURES.into_iter().flat_map(|capture| on_each_pool(1).map(|gpu| (gpu, capture))) {
            for _ in 0..20 {
                capture(&gpu, &mut || drop(gpu.zeros::<u32>(ITEMS).unwrap()))();
                gpu.synchronize().unwrap();
            }
            assert_live_falls_to(&gpu, 0);
        }
    }

    fn a_capture_can_have_its_own_streams_cache_in_another_size() {
        let [gpu, buddy, ..] = on_each_pool(1);
        for gpu in [gpu, buddy] {
            drop(gpu.zeros::<u8>(MIB).unwrap());
            let _graph = capture(&gpu, |gpu| gpu.zeros::<u8>(MIB / 4).map(drop)).unwrap();
            assert_eq!(gpu.pool().stats().live, MIB / 4);
        }
    }

    fn a_capture_that_fails_leaves_the_stream_working() {
        let [gpu, ..] = on_each_pool(1);
        let buffer = gpu.upload(&[5u8]).unwrap();
        assert!(matches!(capture(&gpu, |gpu| gpu.upload(&[1u8]).map(drop)), Err(Error::Capturing { .. })));
        assert!(matches!(capture(&gpu, |gpu| gpu.download(&buffer).map(drop)), Err(Error::Capturing { .. })));
        assert!(matches!(capture(&gpu, |gpu| gpu.zeros::<u8>(2 * MIB).map(drop)), Err(Error::OutOfMemory { .. })));
        assert!(matches!(capture(&gpu, |gpu| capture(gpu, |_| Ok(())).map(drop)), Err(Error::InvalidArgument { .. })));
        assert!(matches!(capture(&gpu, Gpu::synchronize), Err(Error::Driver(_))));
        let panicking = || capture(&gpu, |gpu| gpu.zeros::<u8>(9).map(|_| panic!("on purpose")));
        assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
        assert_eq!((gpu.download(&buffer).unwrap(), gpu.pool().stats().live), (vec![5], 1));
    }

    fn the_per_thread_stream_can_be_captured_and_a_gpu_made_meanwhile() {
        let _alone = per_thread_streams();
        let [pooled, ..] = on_each_pool(2);
        let on = |stream| Gpu::on(stream).unwrap().with_pool(pooled.pool()).unwrap();
        for (stream, capture) in CAPTURES.map(|capture| (pooled.stream().context().per_thread_stream(), capture)) {
            let (gpu, mut output) = (on(stream.clone()), None);
            let launch = capture(&gpu, &mut || output = Some(on(stream.clone()).zeros::<u8>(2).unwrap()));
            stream.memcpy_htod(&[1, 2], output.as_mut().unwrap()).unwrap();
            launch();
            assert_eq!(gpu.download(&output.unwrap()).unwrap(), [0, 0]);
        }
        assert_live_falls_to(&pooled, 0);
    }

    fn an_empty_graph_launches() {
        capture(&gpu(), |_| Ok(())).unwrap().launch().unwrap();
    }

    fn event_tracking_refuses_a_capture() {
        let gpu = tracking_gpu();
        assert!(matches!(capture(&gpu, |_| Ok(())), Err(Error::EventTracking)));
        _ = through_cudarc(&gpu, &mut || assert!(matches!(gpu.zeros::<u8>(1), Err(Error::EventTracking))));
    }
}
