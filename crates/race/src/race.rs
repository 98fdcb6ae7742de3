//! What the cases of one run share, and what they have measured so far.

use std::cell::{Cell, RefCell};

use anyhow::{Context, Result};
use warpkit::{Gpu, Tuning};

use crate::options::Options;
use crate::other_targets::OtherTargets;
use crate::peers::Peers;
use crate::results::Row;

pub struct Race {
    pub options: Options,
    pub gpu: Gpu,
    pub other_targets: OtherTargets,
    pub peers: Peers,
    pub sweep: Vec<(String, Tuning)>,
    pub rows: RefCell<Vec<Row>>,
    pub failures: Cell<usize>,
}

impl Race {
    pub fn new(options: Options, gpu: Gpu) -> Result<Self> {
        Ok(Self {
            other_targets: OtherTargets::new(&gpu)?,
            peers: Peers::new(&gpu, options.peers.clone())?,
            sweep: options.sweep.as_deref().map_or(Ok(Vec::new()), sweep)?,
            rows: RefCell::default(),
            failures: Cell::default(),
            options,
            gpu,
        })
    }

    pub fn record(&self, row: Row) {
        let missed = row.allowed(&self.rows.borrow()).filter(|&allowed| row.ours > allowed);
        println!("{row}{}", missed.map_or(String::new(), |allowed| format!("  MISSES {allowed:.1}")));
        self.rows.borrow_mut().push(row);
    }

    pub fn fail(&self, name: &str, error: &anyhow::Error) {
        println!("{name}  FAILED: {error:#}");
        self.failures.set(self.failures.get() + 1);
    }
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
