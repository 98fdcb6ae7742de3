//! The tuning file that a search adds to.

use std::io::{ErrorKind, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, value};
use warpkit::Tuning;

use super::search::Winner;
use super::workloads::Class;
use crate::output::Files;

pub struct Report {
    path: PathBuf,
    file: DocumentMut,
    policies: ArrayOfTables,
}

impl Report {
    /// Starts from what the file holds for other algorithms. Whatever could go wrong with it fails now, not after the
    /// search.
    pub fn open(path: &Path, card: &str, target: i32, algorithms: &[&str]) -> Result<Self> {
        let mut file = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => DocumentMut::new(),
            text => Tuning::load(path).map(|_| text)??.parse()?,
        };
        let old_card = file.get("card").and_then(Item::as_str).unwrap_or(card);
        ensure!(old_card == card, "{} is for the {old_card}, not this {card}; name another file", path.display());
        Files::default().add_with(path, |_| Ok(()))?;

        let old = file.remove("policy").unwrap_or_else(|| ArrayOfTables::new().into());
        let mut policies = old.into_array_of_tables().unwrap_or_default();
        policies.retain(|policy| !algorithms.iter().any(|&name| policy["algorithm"].as_str() == Some(name)));
        let now = humantime::format_rfc3339(SystemTime::now()).to_string();
        file["version"] = value(1);
        file["target"] = value(i64::from(target));
        file["measured"] = value(true);
        file["card"] = value(card);
        file["date"] = value(now.split('T').next().context("a time has a date")?);
        Ok(Self { path: path.into(), file, policies })
    }

    pub fn add(&mut self, class: &Class, winner: &Winner) {
        let range = |range: &RangeInclusive<u64>| value(Array::from_iter([*range.start() as i64, *range.end() as i64]));
        let mut policy = Table::new();
        policy["algorithm"] = value(class.algorithm);
        policy["width"] = value(class.width as i64);
        policy["rows"] = range(&class.rows);
        policy["length"] = range(&class.length);
        winner.policy.iter().for_each(|&(knob, chosen)| policy[knob] = value(i64::from(chosen)));
        policy["gain"] = value((winner.gain * 100.0).round() / 100.0);
        self.policies.push(policy);
    }

    /// Replaces the file in one step, and returns how many policies it has.
    pub fn save(mut self) -> Result<usize> {
        let count = self.policies.len();
        self.file["policy"] = self.policies.into();
        let text = self.file.to_string();
        Files::default().add_with(&self.path, |mut file| file.write_all(text.as_bytes()))?.save()?;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn tune(path: &Path, algorithm: &'static str, cluster: u32) -> Report {
        let mut report = Report::open(path, "Card A", 90, &[algorithm]).unwrap();
        let class = Class { algorithm, width: 4, rows: 1..=2, length: 5..=9 };
        report.add(&class, &Winner { policy: vec![("cluster", cluster)], gain: 1.234 });
        report
    }

    #[test]
    fn a_search_replaces_only_its_own_algorithm_and_only_when_it_ends() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tuning.toml");
        tune(&path, "top_k", 2).save().unwrap();
        tune(&path, "sample", 4).save().unwrap();
        let before = fs::read_to_string(&path).unwrap();
        drop(tune(&path, "top_k", 16));
        assert_eq!(fs::read_to_string(&path).unwrap(), before);

        assert_eq!(tune(&path, "top_k", 8).save().unwrap(), 2);
        let text = fs::read_to_string(&path).unwrap();
        assert!(
            text.contains("cluster = 4\ngain = 1.23") && text.contains("cluster = 8") && !text.contains("cluster = 2")
        );
        Tuning::load(&path).unwrap();
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn another_cards_file_or_one_that_is_no_tuning_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tuning.toml");
        for (text, complaint) in [("version = 1\ncard = 'Card B'", "is for the Card B"), ("\nname = = 3", "line 2")] {
            fs::write(&path, text).unwrap();
            let error = Report::open(&path, "Card A", 90, &["sort"]).err().unwrap();
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }
}
