//! Times warpkit beside CUB, FlashInfer and SGLang: on the same inputs, on one card, in one run, by one method.
//!
//! A *suite* is the benchmarks of one family of algorithms. Each *case* in it measures one row of the results.

mod case;
mod options;
mod other_targets;
mod peers;
mod plot;
mod race;
mod random;
mod record;
mod report;
mod results;
mod suites;

use anyhow::{Result, ensure};
use clap::Parser;
use warpkit::Gpu;

use options::Options;
use race::Race;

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
    let race = Race::new(options, gpu)?;
    match race.options.random {
        true => random::run(&race, race.options.seed.unwrap_or_else(rand::random))?,
        false => suites::run(&race)?,
    }
    if let Some(path) = &race.options.csv {
        report::write_csv(path, &card, &race.rows.borrow())?;
    }
    ensure!(race.failures.get() == 0, "{} rows failed", race.failures.get());
    if race.options.publish { report::publish(".".as_ref()) } else { Ok(()) }
}
