//! Writes the Rust twin of each struct and constant that the CUDA sources mark `WARPKIT_MIRROR`.
//!
//! A marked constant takes one line. A marked struct opens with its fields, one to a line; they end at the first
//! blank line, after which it may have methods.

use std::fmt::Write;

use crate::Result;
use crate::sources::Sources;

pub fn mirror(sources: &Sources) -> Result<String> {
    let mut rust = String::new();
    for (path, text) in &sources.files {
        let mut lines = text.lines();
        while let Some(line) = lines.next() {
            let Some(item) = line.strip_prefix("WARPKIT_MIRROR ") else { continue };
            let unreadable = |line: &str| format!("{path}: cannot mirror `{line}`");
            if let Some(name) = item.strip_prefix("struct ").and_then(|rest| rest.strip_suffix(" {")) {
                writeln!(rust, "#[repr(C)]\n#[derive(Clone, Copy, Debug, Default)]\npub(crate) struct {name} {{")?;
                for line in lines.by_ref().take_while(|line| !line.is_empty() && *line != "};") {
                    let code = without_comment(line);
                    if !code.is_empty() {
                        let (name, kind) = code.strip_suffix(';').and_then(declaration).ok_or(unreadable(line))?;
                        writeln!(rust, "    pub {name}: {kind},")?;
                    }
                }
                writeln!(rust, "}}")?;
            } else {
                let constant = without_comment(item).strip_prefix("constexpr ").and_then(|rest| rest.split_once(" = "));
                let (left, value) = constant.ok_or(unreadable(line))?;
                let (name, kind) = declaration(left).ok_or(unreadable(line))?;
                writeln!(rust, "pub(crate) const {name}: {kind} = {value}")?;
            }
        }
    }
    Ok(rust)
}

fn without_comment(line: &str) -> &str {
    line.split("//").next().unwrap_or(line).trim()
}

/// The name and Rust type of `u32 k`, `u64 words[N]` or `const void* keys`. The headers spell numbers as Rust does.
fn declaration(code: &str) -> Option<(&str, String)> {
    let (kind, name) = code.rsplit_once(' ')?;
    let kind = if kind.ends_with('*') { "Address" } else { kind };
    Some(match name.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
        Some((name, len)) => (name, format!("[{kind}; {len} as usize]")),
        None => (name, kind.into()),
    })
}
