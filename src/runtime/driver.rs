//! Looks for the driver before cudarc does, because cudarc panics without one.

use std::ffi::c_int;
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, Result};

/// The names that cudarc tries, in its order, so that both find the same library.
const NAMES: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };
const OLDEST_MAJOR: c_int = 12;

/// The driver's library. A failure is not remembered: the simulator may be installed after one.
pub(crate) fn probe() -> Result<&'static Library> {
    static DRIVER: OnceLock<Library> = OnceLock::new();
    if let Some(driver) = DRIVER.get() {
        return Ok(driver);
    }
    let driver = open().map_err(|reason| Error::NoDriver { reason })?;
    Ok(DRIVER.get_or_init(|| driver))
}

fn open() -> Result<Library, String> {
    // SAFETY: loading the driver runs only its own initialisers.
    let driver = NAMES.iter().find_map(|name| unsafe { Library::new(*name) }.ok());
    let driver = driver.ok_or_else(|| format!("cannot load {}", NAMES.join(" or ")))?;
    match version_of(&driver)? {
        (major, minor) if major < OLDEST_MAJOR => Err(format!("this one is for CUDA {major}.{minor}")),
        _ => Ok(driver),
    }
}

/// The newest CUDA that the driver supports, as major and minor.
pub(crate) fn version() -> Result<(c_int, c_int)> {
    version_of(probe()?).map_err(|reason| Error::NoDriver { reason })
}

fn version_of(driver: &Library) -> Result<(c_int, c_int), String> {
    let mut version = 0;
    // SAFETY: this is the function's signature in every version of the driver.
    unsafe {
        let query = driver.get::<unsafe extern "C" fn(*mut c_int) -> u32>("cuDriverGetVersion");
        query.map_err(|error| error.to_string())?(&mut version);
    }
    Ok((version / 1000, version % 1000 / 10))
}
