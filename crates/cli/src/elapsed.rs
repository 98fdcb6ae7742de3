//! The card's time between two events.

use anyhow::Result;
use warpkit::cudarc::driver::CudaEvent;
use warpkit::cudarc::driver::sys::{self, CUevent, CUresult};

/// Waits for `end`. Both events must have been recorded with timing.
///
/// Built for CUDA 13, as it is without nvcc, cudarc's own `elapsed_ms` panics on a driver before 12.8. This calls the
/// function that every driver has.
pub fn milliseconds(start: &CudaEvent, end: &CudaEvent) -> Result<f32> {
    type Elapsed = unsafe extern "C" fn(&mut f32, CUevent, CUevent) -> CUresult;
    end.synchronize()?;
    let mut time = 0.0;
    // SAFETY: this is the function's signature, and the events are live.
    unsafe { sys::culib().get::<Elapsed>("cuEventElapsedTime")?(&mut time, start.cu_event(), end.cu_event()) }
        .result()?;
    Ok(time)
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_driver_for_cuda_12_can_time_events() {
        // A process has one driver, so the test runs again in a process that asks for that one.
        if env::var_os("WARPKIT_SIM_CUDA").is_none() {
            let mut child = Command::new(env::current_exe().unwrap());
            let output = child.arg("a_driver_for_cuda_12").env("WARPKIT_SIM_CUDA", "12").output().unwrap();
            return assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{output:?}");
        }
        warpkit_sim::install();
        let gpu = warpkit::Gpu::new(0).unwrap();
        let mark = || gpu.stream().record_event(Some(sys::CUevent_flags::CU_EVENT_DEFAULT)).unwrap();
        assert!(milliseconds(&mark(), &mark()).unwrap() >= 0.0);
    }
}
