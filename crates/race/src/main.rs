//! Times warpkit beside CUB and FlashInfer: on the same inputs, on one card, in one run, by one method.

mod events;
mod heat;
mod peers;
mod plot;
mod report;
mod results;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use warpkit::{Gpu, Tuning};

use peers::Peers;
use results::Row;

#[derive(Parser)]
struct Options {
    /// Runs only the rows whose names hold one of these.
    filters: Vec<String>,
    /// The folder that `cargo xtask peers` filled.
    #[arg(long, default_value = "target/peers")]
    peers: PathBuf,
    /// Writes the results here.
    #[arg(long)]
    csv: Option<PathBuf>,
    /// Runs every row, warm and cold, and rewrites the results in the docs and the README of the current folder.
    #[arg(long, conflicts_with_all = ["filters", "csv", "sweep"])]
    publish: bool,
    /// Only rewrites them, from the docs/performance.csv of a run elsewhere.
    #[arg(long, conflicts_with = "publish")]
    republish: bool,
    /// Also times each input that could fit in L2 when it is not there.
    #[arg(long)]
    cold: bool,
    /// Also times every combination of some knobs, as in `top_k:threads=512,1024:cluster=1,2`.
    #[arg(long)]
    sweep: Option<String>,
}

struct Race {
    options: Options,
    gpu: Gpu,
    peers: Peers,
    sweep: Vec<(String, Tuning)>,
    rows: RefCell<Vec<Row>>,
    failures: Cell<usize>,
}

impl Race {
    fn record(&self, row: Row) {
        let missed = row.allowed(&self.rows.borrow()).filter(|&allowed| row.ours > allowed);
        println!("{row}{}", missed.map_or(String::new(), |allowed| format!("  MISSES {allowed:.1}")));
        self.rows.borrow_mut().push(row);
    }

    fn fail(&self, name: &str, error: &anyhow::Error) {
        println!("{name}  FAILED: {error:#}");
        self.failures.set(self.failures.get() + 1);
    }
}

fn main() -> Result<()> {
    let mut options = Options::parse();
    if options.republish {
        return report::publish(".".as_ref());
    }
    if options.publish {
        (options.cold, options.csv) = (true, Some("docs/performance.csv".into()));
    }
    let gpu = Gpu::new(0)?;
    // SAFETY: everything runs on the one stream.
    unsafe { gpu.stream().context().disable_event_tracking() };
    let card = gpu.stream().context().name()?;
    println!("{card}, times in microseconds");
    let race = Race {
        peers: Peers::new(&gpu, options.peers.clone())?,
        sweep: options.sweep.as_deref().map_or(Ok(Vec::new()), sweep)?,
        rows: RefCell::default(),
        failures: Cell::default(),
        options,
        gpu,
    };
    events::run(&race)?;
    if let Some(path) = &race.options.csv {
        report::write_csv(path, &card, &race.rows.borrow())?;
    }
    ensure!(race.failures.get() == 0, "{} rows failed", race.failures.get());
    if race.options.publish { report::publish(".".as_ref()) } else { Ok(()) }
}

/// A label and a tuning for each combination that `--sweep` names.
fn sweep(text: &str) -> Result<Vec<(String, Tuning)>> {
    let (algorithm, knobs) = text.split_once(':').context("a sweep is ALGORITHM:KNOB=VALUES")?;
    let mut all = vec![(Vec::new(), format!("version = 1\n[[policy]]\nalgorithm = {algorithm:?}\n"))];
    for knob in knobs.split(':') {
        let (name, values) = knob.split_once('=').context("a knob is NAME=VALUE,VALUE")?;
        all = (all.iter())
            .flat_map(|(label, file)| {
                values
                    .split(',')
                    .map(move |value| ([label, &[value][..]].concat(), format!("{file}{name} = {value}\n")))
            })
            .collect();
    }
    all.into_iter().map(|(label, file)| Ok((label.join("/"), file.parse()?))).collect()
}
