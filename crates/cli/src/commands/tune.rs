use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;
use indicatif::{ProgressBar, ProgressStyle};
use warpkit::Tuning;

use crate::device;
use crate::tune::{Report, Stopwatch, search, workloads};

/// Finds the fastest launch policies for this machine's GPU
///
/// Name the file in WARPKIT_TUNING to use them. It is replaced only when the search has finished, and keeps what it
/// held for other algorithms.
#[derive(clap::Args)]
pub struct Arguments {
    /// Tune only this
    #[arg(value_parser = PossibleValuesParser::new(Tuning::algorithms()))]
    algorithm: Option<String>,
    /// The tuning file
    #[arg(long, value_name = "FILE", default_value = "warpkit-tuning.toml")]
    out: PathBuf,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let (gpu, backend) = device::open()?;
        ensure!(!backend.is_simulator(), "tuning needs a real GPU, because the simulator's times mean nothing");
        // SAFETY: everything runs on the one stream.
        unsafe { gpu.stream().context().disable_event_tracking() };
        let gpu = gpu.with_tuning(Tuning::default());

        let algorithms = Vec::from_iter(
            Tuning::algorithms().filter(|name| self.algorithm.as_deref().is_none_or(|only| only == *name)),
        );
        let (major, minor) = gpu.stream().context().compute_capability()?;
        let mut report = Report::open(&self.out, &gpu.stream().context().name()?, 10 * major + minor, &algorithms)?;

        let workloads = Vec::from_iter(algorithms.into_iter().flat_map(workloads));
        let progress = ProgressBar::new(workloads.len() as u64)
            .with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} {msg}")?);
        for workload in &workloads {
            progress.set_message(workload.class.to_string());
            let mut stopwatch = Stopwatch::new(&gpu, workload)?;
            let knobs = Vec::from_iter(Tuning::knobs(workload.class.algorithm));
            if let Some(winner) = search(&knobs, |policy| stopwatch.time(policy))? {
                report.add(&workload.class, &winner);
            }
            progress.inc(1);
        }
        progress.finish_and_clear();
        let policies = report.save()?;
        println!("{} now holds {policies} policies; set WARPKIT_TUNING to its path to use them", self.out.display());
        Ok(())
    }
}
