use std::env;
use std::io::{self, Write};

use anyhow::Result;

/// Reports on the driver, the cards, the compilers, the embedded kernels and the tuning
#[derive(clap::Args)]
pub struct Arguments {}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        // The report is about this machine, so the simulator stands in for its driver only on request.
        if env::var_os("WARPKIT_SIM_ARCH").is_some() {
            warpkit_sim::install();
        }
        let report = warpkit::info();
        Ok(writeln!(io::stdout(), "{report}\nthis tool runs kernels on: {}", warpkit_sim::install_if_no_gpu())?)
    }
}
