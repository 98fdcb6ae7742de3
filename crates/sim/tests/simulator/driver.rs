//! Memory, graphs and streams.

use std::thread;

use cudarc::driver::sys::{self, CUresult, CUstreamCaptureMode};
use cudarc::driver::{CudaStream, DevicePtr, result};
use warpkit_sim::{Backend, FaultKind, take_fault};

use crate::common::{kernel, stream};

const THREAD_LOCAL: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
const AUTO_FREE: sys::CUgraphInstantiate_flags =
    sys::CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;

#[test]
fn it_says_what_it_poses_as() {
    assert_eq!(stream().context().compute_capability().unwrap(), (9, 0));
    assert_eq!(warpkit_sim::install_if_no_gpu(), Backend::Simulator);
    assert!(Backend::Simulator.to_string().contains("sm_90"));
}

#[test]
fn memory_is_garbage_until_written_and_runs_out_with_the_card() {
    let stream = stream();
    // SAFETY: every bit pattern is a `u64`.
    let allocate = |gib: usize| unsafe { stream.alloc::<u64>(gib << 27) };
    let huge = allocate(70).unwrap();
    let tail = stream.clone_dtoh(&huge.slice(huge.len() - 100..)).unwrap();
    assert!(tail.windows(2).all(|pair| pair[0] != pair[1]));
    assert_eq!(allocate(20).unwrap_err().0, CUresult::CUDA_ERROR_OUT_OF_MEMORY);
    drop(huge);
    allocate(20).unwrap();
}

#[test]
fn copies_cross_pages_and_a_bad_one_writes_nothing() {
    let (stream, values) = (stream(), Vec::from_iter(0..700_000_u32));
    let first = stream.clone_htod(&values).unwrap();
    let second = stream.clone_dtod(&first.slice(3..)).unwrap();
    // SAFETY: the simulator checks the range.
    let overrun = unsafe { result::memcpy_htod_sync(second.device_ptr(&stream).0, &values) };
    assert_eq!(overrun.unwrap_err().0, CUresult::CUDA_ERROR_INVALID_VALUE);
    assert_eq!(take_fault().unwrap().kind(), FaultKind::OutOfBounds);
    assert_eq!(stream.clone_dtoh(&second).unwrap(), values[3..]);
}

#[test]
fn a_graph_runs_only_when_launched() {
    let (stream, kernel) = (stream(), kernel(1, 1, "red.global.add.u32 [%mine], 1;"));
    let (function, counter) = (kernel.load(&stream).unwrap(), stream.alloc_zeros::<u32>(1).unwrap());
    stream.begin_capture(THREAD_LOCAL).unwrap();
    kernel.launch(&stream, &function, counter.device_ptr(&stream).0).unwrap();
    let graph = stream.end_capture(AUTO_FREE).unwrap().unwrap();
    for launches in 0..3 {
        assert_eq!(stream.clone_dtoh(&counter).unwrap(), [launches]);
        graph.launch().unwrap();
    }
}

#[test]
fn waiting_or_allocating_spoils_a_capture() {
    let calls: [fn(&CudaStream) -> _; 3] = [
        |stream| stream.synchronize(),
        |stream| stream.context().synchronize(),
        // SAFETY: the memory is never used.
        |_| unsafe { result::malloc_sync(4) }.map(drop),
    ];
    for call in calls {
        let stream = stream();
        stream.begin_capture(THREAD_LOCAL).unwrap();
        assert_eq!(call(&stream).unwrap_err().0, CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        assert_eq!(stream.end_capture(AUTO_FREE).err().unwrap().0, CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        stream.synchronize().unwrap();
    }
}

#[test]
fn each_thread_has_its_own_default_stream() {
    let id = || {
        let (stream, mut id) = (stream().context().per_thread_stream(), 0);
        // SAFETY: the stream is live, and `id` is writable.
        unsafe { sys::cuStreamGetId(stream.cu_stream(), &mut id) }.result().unwrap();
        id
    };
    assert_eq!(id(), id());
    assert_ne!(id(), thread::spawn(id).join().unwrap());
}

#[test]
fn it_refuses_what_a_card_could_not_run() {
    let load = |image: cudarc::nvrtc::Ptx| stream().context().load_module(image).unwrap_err().0;
    assert_eq!(load(".version 9.0\n.target sm_100\n".into()), CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert_eq!(load(cudarc::nvrtc::Ptx::from_binary(b"\x7fELF".to_vec())), CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU);
    assert_eq!(load("not PTX".into()), CUresult::CUDA_ERROR_INVALID_PTX);
}
