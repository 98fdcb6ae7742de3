//! What the tests share.

#[macro_use]
pub mod inputs;
pub mod busy;
pub mod columns;
pub mod heap;
pub mod process;
pub mod reductions;
pub mod watched;

use std::io::{self, Write};
use std::sync::LazyLock;

use warpkit::Gpu;
use warpkit_sim::Backend;

/// Declares tests that launch kernels, and so are ignored in a build without nvcc.
macro_rules! kernel_tests {
    ($($test:item)*) => {$(
        #[test]
        #[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
        $test
    )*};
}

static BACKEND: LazyLock<Backend> = LazyLock::new(warpkit_sim::install_if_no_gpu);

/// Tests that can afford more on a real GPU ask this.
pub fn on_simulator() -> bool {
    BACKEND.is_simulator()
}

/// A stream of its own, in a context without event tracking, so that it can capture graphs.
pub fn gpu() -> Gpu {
    static FIRST: LazyLock<Gpu> = LazyLock::new(|| {
        // Unlike `eprintln!`, this is not hidden by the test harness.
        let _ = writeln!(io::stderr(), "kernels run on {}", *BACKEND);
        let gpu = Gpu::new(0).unwrap();
        // SAFETY: tests that share a buffer between streams order those streams themselves.
        unsafe { gpu.stream().context().disable_event_tracking() };
        gpu
    });
    Gpu::on(FIRST.stream().context().new_stream().unwrap()).unwrap()
}
