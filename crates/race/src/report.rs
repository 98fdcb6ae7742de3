//! Turns a run into a CSV file, and that into the manual's tables and plots.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::plot;
use crate::results::Row;

/// The rows that the README repeats, and what it calls them.
const HEADLINES: [(&str, &str); 6] = [
    ("sum/f32/2^28", "sum of 2^28 f32"),
    ("scan/f32/2^28", "scan of 2^28 f32"),
    ("sort/uniform/u64/2^28", "sort 2^28 uniform u64"),
    ("sort/uniform/u32/2^28", "sort 2^28 uniform u32"),
    ("sort/normal/f32/2^28", "sort 2^28 normal f32"),
    ("sort/uniform/u32+u32/2^28", "sort 2^28 u32 with u32 values"),
];

/// One line of the CSV file. Times are in microseconds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub card: String,
    pub name: String,
    pub cold: bool,
    pub ours: f64,
    pub peer: Option<String>,
    pub theirs: Option<f64>,
    pub floor: f64,
    /// The longest time that meets the row's target.
    pub allowed: Option<f64>,
}

impl Record {
    pub fn ratio(&self) -> Option<f64> {
        self.theirs.map(|theirs| theirs / self.ours)
    }

    fn family(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    fn misses(&self) -> bool {
        self.allowed.is_some_and(|allowed| self.ours > allowed)
    }

    /// Our time, the peer's, and their ratio. A loss is bold.
    fn cells(&self) -> String {
        let peer = self.peer.as_ref().zip(self.theirs).map(|(peer, theirs)| format!("{} ({peer})", time(theirs)));
        let ratio =
            self.ratio().map(|ratio| if ratio < 0.97 { format!("**{ratio:.2}×**") } else { format!("{ratio:.2}×") });
        format!("{} | {} | {}", time(self.ours), peer.unwrap_or_default(), ratio.unwrap_or_default())
    }
}

fn time(microseconds: f64) -> String {
    format!("{microseconds:.*}", if microseconds < 10.0 { 2 } else { usize::from(microseconds < 100.0) })
}

pub fn write_csv(path: &Path, card: &str, rows: &[Row]) -> Result<()> {
    let round = |time: f64| (time * 100.0).round() / 100.0;
    let mut file = csv::Writer::from_path(path)?;
    for row in rows {
        let (peer, theirs) = row.peer.clone().map(|(peer, time)| (peer, round(time))).unzip();
        let (name, allowed) = (row.name.clone(), row.allowed(rows).map(round));
        file.serialize(Record {
            card: card.into(),
            name,
            cold: row.cold,
            ours: round(row.ours),
            peer,
            theirs,
            floor: round(row.floor),
            allowed,
        })?;
    }
    Ok(file.flush()?)
}

/// Rewrites the generated parts of the manual and the README under `root`, from `docs/performance.csv`.
pub fn publish(root: &Path) -> Result<()> {
    let records: Vec<Record> =
        csv::Reader::from_path(root.join("docs/performance.csv"))?.deserialize().collect::<Result<_, _>>()?;
    replace_generated(&root.join("docs/performance.md"), &tables(&records)?)?;
    replace_generated(&root.join("README.md"), &headlines(&records)?)?;
    plot::draw(&root.join("docs/performance.svg"), &records)
}

fn tables(records: &[Record]) -> Result<String> {
    let warm = || records.iter().filter(|record| !record.cold);
    let mut families = Vec::new();
    warm().for_each(|record| families.extend(Some(record.family()).filter(|family| !families.contains(family))));

    let mut text = format!("Measured on one {}.\n\n", records.first().context("there are no results")?.card);
    writeln!(text, "| Family | Rows | Miss their target | Slower than the peer |\n|---|--:|--:|--:|")?;
    for family in &families {
        let count =
            |test: fn(&Record) -> bool| warm().filter(|record| record.family() == *family && test(record)).count();
        let counts =
            [count(|_| true), count(Record::misses), count(|record| record.ratio().is_some_and(|ratio| ratio < 0.97))];
        writeln!(text, "| [{family}](#{family}) | {} | {} | {} |", counts[0], counts[1], counts[2])?;
    }
    for family in families {
        writeln!(
            text,
            "\n### {family}\n\n| Work | warpkit | Peer | Ratio | Floor | Target | Cold: warpkit | Peer | Ratio |\n|---|{}",
            "--:|".repeat(8)
        )?;
        for record in warm().filter(|record| record.family() == family) {
            let cold = records
                .iter()
                .find(|other| other.cold && other.name == record.name)
                .map_or(" | | ".into(), Record::cells);
            let target = record
                .allowed
                .map(|allowed| if record.misses() { format!("**{}, missed**", time(allowed)) } else { time(allowed) });
            let work = record.name.split_once('/').map_or("", |(_, rest)| rest).replace('/', ", ");
            writeln!(
                text,
                "| {work} | {} | {} | {} | {cold} |",
                record.cells(),
                time(record.floor),
                target.unwrap_or_default()
            )?;
        }
    }
    Ok(text)
}

fn headlines(records: &[Record]) -> Result<String> {
    let mut text =
        format!("| Microseconds on one {} | warpkit | Fastest peer | Ratio |\n|---|--:|--:|--:|\n", records[0].card);
    for (name, title) in HEADLINES {
        let record = records.iter().find(|record| record.name == name && !record.cold);
        writeln!(text, "| {title} | {} |", record.with_context(|| format!("the run has no {name}"))?.cells())?;
    }
    Ok(text)
}

fn replace_generated(path: &Path, generated: &str) -> Result<()> {
    const START: &str = "<!-- Generated by `cargo xtask race --publish`. -->\n";
    const END: &str = "<!-- End of the generated part. -->";
    let text = fs::read_to_string(path)?;
    let parts = text.split_once(START).and_then(|(before, rest)| Some((before, rest.split_once(END)?.1)));
    let (before, after) = parts.with_context(|| format!("{} has no generated part", path.display()))?;
    Ok(fs::write(path, format!("{before}{START}\n{generated}\n{END}{after}"))?)
}
