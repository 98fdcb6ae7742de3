//! The card that the kernels run on.

use std::io::{self, Write};

use anyhow::Result;
use warpkit::Gpu;
use warpkit_sim::Backend;

/// The first GPU, or else the simulator, with a notice.
pub fn open() -> Result<(Gpu, Backend)> {
    let backend = warpkit_sim::install_if_no_gpu();
    if backend.is_simulator() {
        let _ = writeln!(io::stderr(), "note: no GPU in use; running on {backend}");
    }
    Ok((Gpu::new(0)?, backend))
}
