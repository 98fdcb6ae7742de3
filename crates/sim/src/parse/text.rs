//! Small steps in reading PTX text.

use crate::fault::Fault;

/// What lies between the bracket that `text` starts with and its partner, and the rest.
pub fn enclosed(text: &str, open: u8, close: u8) -> Option<(&str, &str)> {
    let mut depth = 0;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == open) - i32::from(byte == close);
        depth == 0
    })?;
    Some((text.get(1..end)?, &text[end + 1..]))
}

pub fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"_$%".contains(c)).unwrap_or(text.len()))
}

pub fn without_comments(mut text: &str) -> String {
    let mut kept = String::with_capacity(text.len());
    while let Some((before, after)) = text.split_once('/') {
        kept += before;
        text = match after.as_bytes().first() {
            Some(b'/') => &after[after.find('\n').unwrap_or(after.len())..],
            Some(b'*') => after.split_once("*/").map_or("", |(_, rest)| rest),
            _ => {
                kept.push('/');
                after
            }
        };
    }
    kept + text
}

pub fn malformed(text: &str) -> Fault {
    let line: String = text.chars().take_while(|&c| c != '\n').take(200).collect();
    Fault::unsupported(format!("cannot parse `{line}`"))
}
