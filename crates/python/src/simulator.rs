//! The switch that puts the simulator in the driver's place.

use std::panic;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::prelude::*;

use crate::context;
use crate::error::{Error, Result};

static IS_SIMULATED: AtomicBool = AtomicBool::new(false);

/// Runs every later call on a simulator, which needs no GPU and takes arrays in host memory, such as NumPy's.
///
/// It interprets the real kernels, slowly, and is meant for tests. It cannot be turned off, and raises
/// `RuntimeError` once warpkit has used a GPU.
#[pyfunction]
pub fn use_simulator() -> Result {
    if !is_simulated() && context::is_any_open() {
        return Err(Error::at_run_time("use_simulator() must come before warpkit's first use of a GPU".into()));
    }
    // `install` reports a bad setting by panicking. The hook would print what the exception says.
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(warpkit_sim::install);
    panic::set_hook(hook);
    outcome.map_err(|cause| {
        Error::at_run_time(cause.downcast::<String>().map_or("cannot install the simulator".into(), |text| *text))
    })?;
    IS_SIMULATED.store(true, Ordering::Release);
    Ok(())
}

#[pyfunction]
pub fn is_simulated() -> bool {
    IS_SIMULATED.load(Ordering::Acquire)
}
