//! The command line.

use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
pub struct Options {
    /// Runs only the rows whose names hold one of these.
    pub filters: Vec<String>,
    /// The folder that `cargo xtask peers` filled.
    #[arg(long, default_value = "target/peers")]
    pub peers: PathBuf,
    /// Writes the results here.
    #[arg(long)]
    pub csv: Option<PathBuf>,
    /// Runs every row, warm and cold, and rewrites the results in the docs and the README of the current folder.
    #[arg(long, conflicts_with_all = ["filters", "csv", "sweep"])]
    pub publish: bool,
    /// Only rewrites them, from the docs/performance.csv of a run elsewhere.
    #[arg(long, conflicts_with = "publish")]
    pub republish: bool,
    /// Also times each input that could fit in L2 when it is not there.
    #[arg(long)]
    pub cold: bool,
    /// Times random cases in place of the suites, and ends with the worst of each algorithm.
    #[arg(long, conflicts_with_all = ["publish", "cold"])]
    pub random: bool,
    /// Repeats the random cases of an earlier run.
    #[arg(long, requires = "random")]
    pub seed: Option<u64>,
    /// How many random cases to draw.
    #[arg(long, default_value_t = 3000, requires = "random")]
    pub cases: u64,
    /// Marks one warm call of each contestant for a profiler, as in `ncu --profile-from-start off`.
    #[arg(long, conflicts_with_all = ["publish", "cold", "csv"])]
    pub profile: bool,
    /// Also times every combination of some knobs, as in `top_k:threads=512,1024:parts=1,2`.
    #[arg(long)]
    pub sweep: Option<String>,
}
