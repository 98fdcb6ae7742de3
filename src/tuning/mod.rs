//! Policies, and their lookup by SM target and size.

mod file;
mod policies;

use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::{env, fs};

pub(crate) use policies::*;

use crate::runtime::abi::{SHAPE_SEGMENTS, Shape};
use crate::{Error, Result};

const SHIPPED: [(u32, &str); 7] = [
    (75, include_str!("../../tuning/sm_75.toml")),
    (80, include_str!("../../tuning/sm_80.toml")),
    (86, include_str!("../../tuning/sm_86.toml")),
    (89, include_str!("../../tuning/sm_89.toml")),
    (90, include_str!("../../tuning/sm_90.toml")),
    (100, include_str!("../../tuning/sm_100.toml")),
    (120, include_str!("../../tuning/sm_120.toml")),
];

/// Launch policies by algorithm and size, as a tuning file gives them.
///
/// Whatever a tuning leaves out is derived from the card's limits, so the default one is empty. A tuning changes
/// speed and the rounding of floating-point sums, and nothing else.
///
/// ```
/// let tuning: warpkit::Tuning = r#"
///     version = 1
///
///     [[policy]]
///     algorithm = "top_k"
///     rows = [1, 8]
///     cluster = 8
/// "#.parse()?;
/// # Ok::<(), warpkit::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    entries: Arc<[Entry]>,
}

/// What a policy is looked up by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    /// Bytes in an element.
    pub width: usize,
    /// Rows or segments.
    pub rows: u64,
    /// Items in one of them, on average.
    pub length: u64,
}

impl Size {
    pub fn of(shape: &Shape, width: usize) -> Self {
        let sharers = if shape.kind == SHAPE_SEGMENTS { shape.count.max(1) } else { 1 };
        Self { width, rows: shape.count, length: shape.longest / sharers }
    }
}

/// One `[[policy]]` of a file.
#[derive(Debug)]
struct Entry {
    family: &'static Family,
    width: RangeInclusive<u64>,
    rows: RangeInclusive<u64>,
    length: RangeInclusive<u64>,
    knobs: Vec<(&'static str, u32)>,
}

impl Tuning {
    /// Reads a tuning file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let error = |line, reason| Error::Tuning { path: Some(path.to_owned()), line, reason };
        let text = fs::read_to_string(path).map_err(|cause| error(None, cause.to_string()))?;
        file::parse(&text).map_err(|(line, reason)| error(Some(line), reason))
    }

    /// The file that `WARPKIT_TUNING` names, or else the one shipped for `target`.
    pub(crate) fn for_target(target: u32) -> Result<Self> {
        if let Some(path) = env::var_os("WARPKIT_TUNING").filter(|path| !path.is_empty()) {
            return Self::load(path);
        }
        SHIPPED.iter().find(|(sm, _)| *sm == target).map_or(Ok(Self::default()), |(_, text)| text.parse())
    }

    /// `policy`, with the knobs of the first entry that covers `size`.
    pub(crate) fn apply<P: Policy>(&self, size: Size, mut policy: P) -> P {
        if let Some(entry) = self.entries.iter().find(|entry| entry.covers(P::ALGORITHM, size)) {
            entry.knobs.iter().for_each(|&(knob, value)| policy.set(knob, value));
        }
        policy
    }
}

impl FromStr for Tuning {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        file::parse(text).map_err(|(line, reason)| Error::Tuning { path: None, line: Some(line), reason })
    }
}

impl Entry {
    fn covers(&self, algorithm: &str, size: Size) -> bool {
        self.family.algorithm == algorithm
            && self.width.contains(&(size.width as u64))
            && self.rows.contains(&size.rows)
            && self.length.contains(&size.length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_files_are_valid() {
        for (target, text) in SHIPPED {
            assert!(text.parse::<Tuning>().is_ok() && text.contains(&format!("target = {target}\n")), "sm_{target}");
        }
    }

    #[test]
    fn the_first_covering_entry_sets_only_its_own_knobs() {
        let text = "version = 1
            [[policy]]\nalgorithm = 'top_k'\nwidth = 4\nrows = [1, 8]\ncluster = 16
            [[policy]]\nalgorithm = 'top_k'\nlength = [0, 999]\nthreads = 128";
        let tuning: Tuning = text.parse().unwrap();
        let pick = |width, rows, length| {
            let policy = tuning.apply(Size { width, rows, length }, TopKPolicy { threads: 512, cluster: 1 });
            (policy.threads, policy.cluster)
        };
        assert_eq!([pick(4, 8, 10), pick(2, 8, 10), pick(4, 9, 1000)], [(512, 16), (128, 1), (512, 1)]);
    }
}
