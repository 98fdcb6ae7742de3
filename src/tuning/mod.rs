//! Policies, and their lookup by SM target and size.

mod entry;
mod file;
mod overrides;
mod policies;

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use entry::Entry;
pub(crate) use entry::Size;
pub(crate) use overrides::{Overrides, Rule};
pub(crate) use policies::*;

use crate::runtime::{Dump, Topic};
use crate::{Error, Result};

/// Far more than any real tuning, so that a wrong path cannot fill the memory.
const MAX_FILE_BYTES: u64 = 16 << 20;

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
///     parts = 8
/// "#.parse()?;
/// # Ok::<(), warpkit::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    entries: Arc<[Entry]>,
}

impl Tuning {
    /// Reads a tuning file.
    ///
    /// # Errors
    ///
    /// [`Error::Tuning`] if the file cannot be read or has over 16 MiB, or with the line of the first mistake in it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let error = |line, reason| Error::Tuning { path: Some(path.to_owned()), line, reason };
        let mut text = String::new();
        let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
        if read.map_err(|cause| error(None, cause.to_string()))? as u64 > MAX_FILE_BYTES {
            return Err(error(None, format!("a tuning file can have at most {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let entries = file::parse(&text).map_err(|(line, reason)| error(Some(line), reason))?;
        Ok(Self { entries: entries.into() })
    }

    /// The names that a policy's `algorithm` can have. Later versions may have more.
    pub fn algorithms() -> impl Iterator<Item = &'static str> {
        Family::algorithms()
    }

    /// The knobs that a file can set for `algorithm`, each with the values that it can take. Later versions may have more.
    pub fn knobs(algorithm: &str) -> impl Iterator<Item = (&'static str, &'static [u32])> + use<> {
        FAMILIES
            .iter()
            .find(|family| family.algorithm == algorithm)
            .into_iter()
            .flat_map(|family| family.knobs)
            .copied()
    }

    /// The file that `WARPKIT_TUNING` names, or else the one shipped for `target`.
    pub(crate) fn for_target(target: u32) -> Result<Self> {
        users_file().map_or_else(|| shipped(target).1.parse(), Self::load)
    }

    /// Where [`for_target`](Self::for_target) gets its policies, and how many.
    pub(crate) fn describe(target: u32) -> String {
        let origin = match users_file() {
            Some(path) => format!("{}, from WARPKIT_TUNING", path.display()),
            None => format!("the one shipped for sm_{}", shipped(target).0),
        };
        match Self::for_target(target).map(|tuning| tuning.entries.len()) {
            Ok(0) => format!("{origin}, which leaves every policy to be derived from the card's limits"),
            Ok(count) => format!("{origin}, with {count} policies"),
            Err(error) => format!("{error}; mend the file, or unset WARPKIT_TUNING"),
        }
    }

    /// The policy for `size`: `default`, changed by this tuning and then by the `overrides`.
    pub(crate) fn choose<P: Policy>(&self, size: Size, default: P, overrides: &Overrides, dump: &Dump) -> P {
        if overrides.is_empty() && !dump.is_enabled(Topic::Policy) {
            self.apply(size, default)
        } else {
            overrides.choose(&self.entries, size, default, dump)
        }
    }

    /// Whether this tuning or the `overrides` set any of `P`'s knobs for `size`.
    pub(crate) fn sets<P: Policy>(&self, size: Size, overrides: &Overrides) -> bool {
        self.entry_for::<P>(size).is_some() || overrides.forces::<P>()
    }

    /// `policy`, with the knobs of the first entry that covers `size`.
    fn apply<P: Policy>(&self, size: Size, policy: P) -> P {
        self.entry_for::<P>(size).map_or(policy, |entry| policy.with_knobs(&entry.knobs))
    }

    fn entry_for<P: Policy>(&self, size: Size) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.family.algorithm == P::ALGORITHM && entry.misses(size).is_none())
    }
}

fn users_file() -> Option<OsString> {
    env::var_os("WARPKIT_TUNING").filter(|path| !path.is_empty())
}

/// The newest file that is not for a later card.
fn shipped(target: u32) -> (u32, &'static str) {
    SHIPPED.into_iter().rfind(|&(sm, _)| sm <= target).unwrap_or(SHIPPED[0])
}

impl FromStr for Tuning {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let entries =
            file::parse(text).map_err(|(line, reason)| Error::Tuning { path: None, line: Some(line), reason })?;
        Ok(Self { entries: entries.into() })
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
            [[policy]]\nalgorithm = 'top_k'\nwidth = 4\nrows = [1, 8]\nparts = 16
            [[policy]]\nalgorithm = 'top_k'\nlength = [0, 999]\nthreads = 128";
        let tuning: Tuning = text.parse().unwrap();
        let pick = |width, rows, length| {
            let policy = tuning.apply(Size { width, rows, length }, TopKPolicy { threads: 512, parts: 1 });
            (policy.threads, policy.parts)
        };
        assert_eq!([pick(4, 8, 10), pick(2, 8, 10), pick(4, 9, 1000)], [(512, 16), (128, 1), (512, 1)]);
    }
}
