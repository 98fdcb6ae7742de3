//! What is installed, what was built, and what to do about the rest.

use cudarc::driver::CudaContext;

use crate::runtime::modules::{ALL, NVCC, TARGETS};
use crate::runtime::{Device, DiskCache, Nvrtc, driver};
use crate::{Diagnostics, Result, Tuning};

/// A report on the driver, the cards, the compilers, the embedded kernels and the tuning, for people to read.
///
/// It says what to do about anything that is missing, and needs no GPU.
///
/// ```
/// println!("{}", warpkit::info());
/// ```
pub fn info() -> String {
    let mut lines = vec![format!("warpkit {}", env!("CARGO_PKG_VERSION"))];
    let diagnostics = Diagnostics::from_env().unwrap_or_else(|error| {
        lines.push(format!("settings: {error}"));
        Diagnostics::default()
    });
    match driver::version() {
        Ok((major, minor)) => {
            lines.push(format!("driver: for CUDA {major}.{minor}"));
            if let Err(error) = cards(&diagnostics, &mut lines) {
                lines.push(format!("cards: {error}; check that nvidia-smi lists one, and CUDA_VISIBLE_DEVICES"));
            }
        }
        Err(error) => lines.push(format!("driver: {error}; install NVIDIA's driver, 525 or later")),
    }
    lines.push(match NVCC {
        Some((path, version)) => format!("nvcc, at build time: {version}, at {path}"),
        None => "nvcc, at build time: none, so NVRTC compiles each kernel on first use; set NVCC and build again to avoid that".into(),
    });
    lines.push(match Nvrtc::get() {
        Ok(Nvrtc { version: (major, minor), path, .. }) => {
            format!("NVRTC: {major}.{minor}, loaded as {}", path.display())
        }
        Err(error) => format!("NVRTC: {error}"),
    });
    for &target in TARGETS {
        let images = ALL.iter().flat_map(|module| module.images).filter(|image| image.target == target);
        let bytes: usize = images.map(|image| image.fatbin.len()).sum();
        lines.push(format!("embedded images: sm_{target}, {} modules, {} KiB", ALL.len(), bytes / 1024));
    }
    lines.push(match DiskCache::find(None) {
        Ok(cache) => format!("cache: {}", cache.folder.display()),
        Err(error) => format!("cache: none ({error}); set WARPKIT_CACHE to a folder of your own"),
    });
    lines.join("\n")
}

fn cards(diagnostics: &Diagnostics, lines: &mut Vec<String>) -> Result<()> {
    for ordinal in 0..CudaContext::device_count()? as usize {
        let context = CudaContext::new(ordinal)?;
        let device = Device::query(&context.default_stream(), diagnostics.runtime.forced_target)?;
        lines.push(describe_card(&context, &device));
        if !TARGETS.contains(&device.target) {
            lines.push("  kernels: none embedded, so NVRTC compiles them; or build with nvcc and WARPKIT_ARCHS".into());
        }
        lines.push(format!("  tuning: {}", Tuning::describe(device.target)));
    }
    Ok(())
}

pub(crate) fn describe_card(context: &CudaContext, device: &Device) -> String {
    let Device { card, target, multiprocessors, shared_per_block, .. } = device;
    let name = context.name().unwrap_or_default();
    let limits = format!("{multiprocessors} multiprocessors, {shared_per_block} bytes of shared memory a block");
    format!("card {}: {name}, sm_{card}, {limits}; runs the kernels of sm_{target}", context.ordinal())
}

pub(crate) fn describe_versions() -> String {
    let text = |version: Result<(i32, i32)>| version.map_or("none".into(), |(major, minor)| format!("{major}.{minor}"));
    let (driver, nvrtc) = (text(driver::version()), text(Nvrtc::get().map(|nvrtc| nvrtc.version)));
    let nvcc = NVCC.map_or("none", |(_, version)| version);
    format!("{}; driver {driver}; nvcc {nvcc}; NVRTC {nvrtc}", env!("CARGO_PKG_VERSION"))
}
