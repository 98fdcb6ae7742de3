//! Puts the simulator where cudarc looks for the driver.
//!
//! cudarc opens `libcuda.so` by name, and the loader matches a name against the SONAMEs of what is already loaded before
//! it searches the disk. So loading a stub with that SONAME is enough.

use std::ffi::{c_char, c_int, c_uint};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::OnceLock;
use std::{env, fmt};

use libloading::Library;

use crate::card::{self, card};
use crate::driver;

const STUB_12: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stub_12.so"));
const STUB_13: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stub_13.so"));

/// The loaded stub, and the file behind it, whose descriptor names it and so must not be reused.
static INSTALLED: OnceLock<(Library, File)> = OnceLock::new();

/// What runs the kernels of this process. It displays as a phrase such as "the PTX simulator, posing as sm_90".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// NVIDIA's driver and a real card.
    Gpu,
    /// This crate.
    Simulator,
}

impl Backend {
    /// Whether kernels are interpreted, so that their timings mean nothing.
    pub fn is_simulator(self) -> bool {
        self == Self::Simulator
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gpu => f.write_str("a real GPU"),
            Self::Simulator => write!(f, "the PTX simulator, posing as sm_{} (seed {})", card().arch, card().seed),
        }
    }
}

/// Makes the simulator this process's CUDA driver. Calling it again does nothing.
///
/// # Panics
///
/// If cudarc has already loaded NVIDIA's driver, or a `WARPKIT_SIM_*` variable holds a bad value.
pub fn install() {
    INSTALLED.get_or_init(|| {
        // Bad settings panic here, where the caller can see it, and not inside a C call.
        card();
        load_stub().unwrap_or_else(|error| panic!("cannot install the simulator: {error}"))
    });
}

/// Like [`install`], for tests that need one SM target (90 for sm_90) whatever `WARPKIT_SIM_ARCH` says.
///
/// # Panics
///
/// As [`install`] does, and if the simulator already poses as another target.
pub fn install_as(target: u32) {
    let chosen = card::choose(target).arch;
    assert!(chosen == target, "cannot pose as sm_{target}: the simulator already poses as sm_{chosen}");
    install();
}

/// Installs the simulator unless there is a working GPU, and says which of the two will run the kernels.
///
/// Setting `WARPKIT_SIM_ARCH` chooses the simulator even beside a GPU.
///
/// ```
/// eprintln!("running on {}", warpkit_sim::install_if_no_gpu());
/// ```
///
/// # Panics
///
/// As [`install`] does.
pub fn install_if_no_gpu() -> Backend {
    static HAS_GPU: OnceLock<bool> = OnceLock::new();
    if INSTALLED.get().is_none() && env::var_os("WARPKIT_SIM_ARCH").is_none() && *HAS_GPU.get_or_init(has_gpu) {
        return Backend::Gpu;
    }
    install();
    Backend::Simulator
}

fn has_gpu() -> bool {
    // SAFETY: this is NVIDIA's driver, whose `cuInit` has this signature. It fails when there is no card.
    unsafe {
        let Ok(driver) = Library::new("libcuda.so.1") else { return false };
        let works = driver.get::<unsafe extern "C" fn(c_uint) -> c_int>(b"cuInit").is_ok_and(|init| init(0) == 0);
        // An initialised driver has threads running, so it must stay loaded.
        std::mem::forget(driver);
        works
    }
}

fn load_stub() -> Result<(Library, File), Box<dyn std::error::Error>> {
    type Table = unsafe extern "C" fn() -> *mut *const ();
    let mut file = memory_file()?;
    file.write_all(if card().cuda == 12 { STUB_12 } else { STUB_13 })?;
    let functions = driver::functions();

    // SAFETY: build.rs made the stub with no initialisers, and with a table entry for each of `functions`.
    unsafe {
        let stub = Library::new(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        stub.get::<Table>(b"warpkit_sim_table")?().copy_from(functions.as_ptr(), functions.len());
        if Library::new("libcuda.so")?.get::<Table>(b"warpkit_sim_table").is_err() {
            return Err("NVIDIA's driver is already loaded; call install() before the first use of cudarc".into());
        }
        Ok((stub, file))
    }
}

/// A file that lives in memory, so that no writable or executable folder is needed.
fn memory_file() -> std::io::Result<File> {
    unsafe extern "C" {
        fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    }
    const CLOSE_ON_EXEC: c_uint = 1;
    // SAFETY: the name is a C string, and nothing else owns the new descriptor.
    unsafe {
        match memfd_create(c"warpkit-sim".as_ptr(), CLOSE_ON_EXEC) {
            -1 => Err(std::io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}
