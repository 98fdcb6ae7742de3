//! A result as it is published.

use serde::{Deserialize, Serialize};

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

    pub fn family(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// The rest of the name.
    pub fn work(&self) -> String {
        self.name.split_once('/').map_or("", |(_, rest)| rest).replace('/', ", ")
    }

    pub fn misses(&self) -> bool {
        self.allowed.is_some_and(|allowed| self.ours > allowed)
    }
}
