//! The `Gpu` that goes with a candle device.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use candle_core::cuda::DeviceId;
use candle_core::{CudaDevice, Device};
use warpkit::Gpu;

use crate::{Error, Result};

/// candle does not say when a device is dropped, so the oldest `Gpu` makes way once there are this many.
const KEPT: usize = 16;

static GPUS: Mutex<VecDeque<(DeviceId, Gpu)>> = Mutex::new(VecDeque::new());

/// The [`Gpu`] that works on this device's stream. It makes the sampler's slots, and runs the rest of warpkit in order
/// with candle's work.
pub fn gpu(device: &Device) -> Result<Gpu> {
    gpu_of(cuda("gpu", device)?)
}

pub(crate) fn cuda<'a>(op: &'static str, device: &'a Device) -> Result<&'a CudaDevice> {
    match device {
        Device::Cuda(device) => Ok(device),
        other => Err(Error::NotCuda { op, device: other.location() }),
    }
}

pub(crate) fn gpu_of(device: &CudaDevice) -> Result<Gpu> {
    let mut gpus = GPUS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, gpu)) = gpus.iter().find(|(id, _)| *id == device.id()) {
        return Ok(gpu.clone());
    }
    let gpu = Gpu::on(device.cuda_stream())?;
    gpus.push_front((device.id(), gpu.clone()));
    gpus.truncate(KEPT);
    Ok(gpu)
}
