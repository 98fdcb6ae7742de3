//! Writes the Rust twin of each struct and constant that the CUDA sources mark `WARPKIT_MIRROR`.
//!
//! A marked constant takes one line, and so does each field of a marked struct. Its methods are passed over.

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
                // A method's first line has a parenthesis, and the rest of it is indented further or closes it.
                let is_method = |code: &str| code.contains(['(', ')', '<', '}']);
                for line in lines.by_ref().take_while(|line| *line != "};").filter(|line| !line.starts_with("   ")) {
                    let code = without_comment(line);
                    if !code.is_empty() && !is_method(code) {
                        let (name, kind) = code.strip_suffix(';').and_then(declaration).ok_or(unreadable(line))?;
                        writeln!(rust, "    pub {name}: {kind},")?;
                    }
                }
                writeln!(rust, "}}\nimpl Mirrored for {name} {{ const NAME: &str = {name:?}; }}")?;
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
