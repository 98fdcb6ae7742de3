//! Turns a run into a CSV file, and that into the manual's tables and plots.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::other_targets::{TARGETS, name_as};
use crate::plot;
use crate::record::Record;
use crate::results::Row;

/// The families that the README repeats, and what it calls them.
const HEADLINES: [(&str, &str); 16] = [
    ("top_k", "Top-k, sorted"),
    ("top_k_indices", "Top-k for sparse attention"),
    ("sample_temperature", "Sampling with a temperature alone"),
    ("sample", "Sampling with top-p, and with top-k too"),
    ("sample_min_p", "Sampling with min-p"),
    ("softmax", "Softmax"),
    ("route", "Expert routing"),
    ("align", "Aligning routes by expert"),
    ("sort", "Sort"),
    ("sort_by", "Sort by a comparator"),
    ("merge", "Merge"),
    ("bounds", "Search"),
    ("sum", "Sum"),
    ("scan", "Scan"),
    ("select", "Select"),
    ("histogram", "Histogram"),
];
/// Runs agree to within this.
const LEAST_DRAW: f64 = 0.97;

fn ratio(ratio: f64) -> String {
    if ratio < LEAST_DRAW { format!("**{ratio:.2}×**") } else { format!("{ratio:.2}×") }
}

/// Our time, the peer's, and their ratio. A loss is bold.
fn cells(record: &Record) -> String {
    let peer = record.peer.as_ref().zip(record.theirs).map(|(peer, theirs)| format!("{} ({peer})", time(theirs)));
    format!("{} | {} | {}", time(record.ours), peer.unwrap_or_default(), record.ratio().map(ratio).unwrap_or_default())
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

/// A family's warm rows that have a peer, worst first.
fn raced<'a>(records: &'a [Record], family: &str) -> Vec<(f64, &'a Record)> {
    let warm = records.iter().filter(|record| !record.cold && record.family() == family);
    let mut raced = Vec::from_iter(warm.filter_map(|record| Some((record.ratio()?, record))));
    raced.sort_by(|a, b| a.0.total_cmp(&b.0));
    raced
}

/// The number of rows, their geometric mean, and the best and the worst, which `describe` may say more of.
fn summary(raced: &[(f64, &Record)], describe: fn(&Record) -> String) -> Option<String> {
    let mean = geometric_mean(raced);
    let [best, worst] = [raced.last()?, raced.first()?].map(|&(value, record)| ratio(value) + &describe(record));
    Some(format!("{} | {} | {best} | {worst}", raced.len(), ratio(mean)))
}

fn tables(records: &[Record]) -> Result<String> {
    let mut families = Vec::new();
    for family in records.iter().map(Record::family).filter(|family| !family.starts_with("as_sm_")) {
        families.extend(Some(family).filter(|family| !families.contains(family)));
    }

    let mut text = format!("Measured on one {}.\n\n", records.first().context("there are no results")?.card);
    writeln!(
        text,
        "| Family | Rows with a peer | Geometric mean | Best | Worst | Rows that miss their target |\n|---|--:|--:|---|---|--:|"
    )?;
    for family in &families {
        let summary = summary(&raced(records, family), |record| format!(" {}", record.work()));
        let misses = records.iter().filter(|record| !record.cold && record.family() == *family && record.misses());
        writeln!(text, "| {family} | {} | {} |", summary.unwrap_or("0 | | |".into()), misses.count())?;
    }
    writeln!(
        text,
        "\n### Every loss\n\n| Family | Work | warpkit | Peer | Ratio | Floor |\n|---|---|--:|--:|--:|--:|"
    )?;
    for (_, record) in families.iter().flat_map(|family| raced(records, family)).filter(|row| row.0 < LEAST_DRAW) {
        writeln!(text, "| {} | {} | {} | {} |", record.family(), record.work(), cells(record), time(record.floor))?;
    }
    Ok(text + &other_targets(records, &families)?)
}

/// Each family's times as the other targets, over its own.
fn other_targets(records: &[Record], families: &[&str]) -> Result<String> {
    let warm = |name: &str| records.iter().find(|record| !record.cold && record.name == name);
    let mut text = String::from("\n### As other targets, on the same card\n\n");
    writeln!(
        text,
        "| Family | Target | Rows | Time over the card's own: geometric mean | Worst |\n|---|---|--:|--:|---|"
    )?;
    for (family, target) in families.iter().flat_map(|family| TARGETS.map(|target| (family, target))) {
        let own = records.iter().filter(|record| !record.cold && record.family() == *family);
        let rows =
            Vec::from_iter(own.filter_map(|own| Some((warm(&name_as(target, &own.name))?.ours / own.ours, own))));
        if let Some((worst, record)) = rows.iter().max_by(|a, b| a.0.total_cmp(&b.0)) {
            let (count, mean, work) = (rows.len(), geometric_mean(&rows), record.work());
            writeln!(text, "| {family} | sm_{target} | {count} | {mean:.2} | {worst:.2}, {work} |")?;
        }
    }
    Ok(text)
}

fn geometric_mean(rows: &[(f64, &Record)]) -> f64 {
    (rows.iter().map(|row| row.0.ln()).sum::<f64>() / rows.len() as f64).exp()
}

fn headlines(records: &[Record]) -> Result<String> {
    let mut text =
        format!("| On one {} | Rows | Geometric mean | Best | Worst |\n|---|--:|--:|--:|--:|\n", records[0].card);
    for (family, title) in HEADLINES {
        let summary = summary(&raced(records, family), |_| String::new());
        writeln!(text, "| {title} | {} |", summary.with_context(|| format!("the run has no {family}"))?)?;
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
