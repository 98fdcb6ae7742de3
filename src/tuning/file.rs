//! Reads a tuning file, and checks every value in it.

use std::fmt::Display;
use std::ops::{Range, RangeInclusive};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::entry::Entry;
use super::policies::Family;

const VERSION: u64 = 1;
/// Keys that tell a reader where the policies came from, and change nothing.
const NOTES: [&str; 5] = ["target", "measured", "card", "date", "gain"];

type Value<'a> = Spanned<DeValue<'a>>;
/// Where in the text, and what is wrong there.
type Fault = (Range<usize>, String);

/// Fails with a line number and a reason.
pub(super) fn parse(text: &str) -> Result<Vec<Entry>, (usize, String)> {
    let line = |span: Range<usize>| 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
    entries(text).map_err(|(span, reason)| (line(span), reason))
}

fn entries(text: &str) -> Result<Vec<Entry>, Fault> {
    let file = DeTable::parse(text).map_err(|error| (error.span().unwrap_or(0..0), error.message().to_owned()))?;
    let version = file.get_ref().get("version").ok_or((0..0, "`version` is missing".to_owned()))?;
    if number(version)? != VERSION {
        return Err(fault(version, format_args!("this warpkit reads version {VERSION} of the format")));
    }
    let mut entries = Vec::new();
    for (key, value) in file.get_ref() {
        match (key.get_ref().as_ref(), value.get_ref()) {
            ("policy", DeValue::Array(tables)) => entries = tables.iter().map(entry).collect::<Result<_, _>>()?,
            (name, _) if name == "version" || NOTES.contains(&name) => {}
            (name, _) => return Err(fault(key, format_args!("unexpected `{name}`; policies go under `[[policy]]`"))),
        }
    }
    Ok(entries)
}

fn entry(value: &Value) -> Result<Entry, Fault> {
    let table = value.get_ref().as_table().ok_or_else(|| fault(value, "a policy must be a table"))?;
    let name = table.get("algorithm").ok_or_else(|| fault(value, "`algorithm` is missing"))?;
    let family = Family::named(name.get_ref().as_str().unwrap_or_default()).map_err(|reason| fault(name, reason))?;

    let any = || 0..=u64::MAX;
    let mut entry = Entry { family, width: any(), rows: any(), length: any(), knobs: Vec::new() };
    for (key, value) in table {
        match key.get_ref().as_ref() {
            "width" => entry.width = range(value)?,
            "rows" => entry.rows = range(value)?,
            "length" => entry.length = range(value)?,
            name if name == "algorithm" || NOTES.contains(&name) => {}
            name => {
                let (knob, allowed) = family.knob(name).map_err(|reason| fault(key, reason))?;
                let chosen = number(value)?.try_into().ok().filter(|chosen| allowed.contains(chosen));
                let chosen = chosen.ok_or_else(|| fault(value, format_args!("`{knob}` must be one of {allowed:?}")))?;
                entry.knobs.push((knob, chosen));
            }
        }
    }
    Ok(entry)
}

/// One number, or `[least, most]`.
fn range(value: &Value) -> Result<RangeInclusive<u64>, Fault> {
    let range = match value.get_ref().as_array().map(|array| &array[..]) {
        None => number(value)?..=number(value)?,
        Some([least, most]) => number(least)?..=number(most)?,
        Some(_) => return Err(fault(value, "a range is `[least, most]`")),
    };
    if range.is_empty() { Err(fault(value, "this range is empty")) } else { Ok(range) }
}

fn number(value: &Value) -> Result<u64, Fault> {
    let integer = value.get_ref().as_integer();
    let parsed = integer.and_then(|integer| u64::from_str_radix(integer.as_str(), integer.radix()).ok());
    parsed.ok_or_else(|| fault(value, "expected a whole number, zero or more"))
}

fn fault<T>(at: &Spanned<T>, reason: impl Display) -> Fault {
    (at.span(), reason.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_file_is_refused_with_its_line() {
        let policy = |rest: &str| format!("version = 1\n[[policy]]\nalgorithm = 'top_k'\n{rest}");
        for (text, line, reason) in [
            (String::new(), 1, "`version` is missing"),
            ("\nversion = 2".into(), 2, "reads version 1"),
            ("version = 1\npolicies = 3".into(), 2, "unexpected `policies`"),
            ("version = 1\n[[policy]]\nalgorithm = 'topk'".into(), 3, "must be one of"),
            (policy("threads = 100"), 4, "`threads` must be one of [128,"),
            (policy("threads = 4294967424"), 4, "`threads` must be one of"),
            (policy("thread = 128"), 4, "no `thread`"),
            (policy("rows = [9, 1]"), 4, "empty"),
            (policy("rows = -1"), 4, "whole number"),
            (policy("\nrows = = 1"), 5, ""),
        ] {
            let fault = parse(&text).unwrap_err();
            assert!(fault.0 == line && fault.1.contains(reason), "{text:?} gave {fault:?}");
        }
    }
}
