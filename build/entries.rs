//! Writes a typed Rust function for each family of kernels that `cuda/kernels` defines with `WARPKIT_KERNEL`.
//!
//! Kernels whose names differ only in the element types at their end are one family: `top_k_f32` and `top_k_u64` become
//! `fn top_k(Type) -> Entry<TopKArguments>`. A name with no such ending is a family of one, with no parameter.

use std::collections::BTreeMap;

const ELEMENTS: [&str; 12] = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"];

struct Kernel<'a> {
    module: &'a str,
    name: &'a str,
    arguments: &'a str,
    /// The element types at the end of the name.
    types: Vec<&'a str>,
}

/// Takes each module's name and source.
pub fn generate<'a>(modules: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<String, String> {
    let mut families = BTreeMap::<&str, Vec<Kernel>>::new();
    for (module, source) in modules {
        for (name, arguments) in definitions(source).map_err(|error| format!("kernels/{module}.cu: {error}"))? {
            let (stem, types) = split_types(name);
            let family = families.entry(stem).or_default();
            if family.iter().any(|other| other.name == name) {
                return Err(format!("kernels/{module}.cu: `{name}` is defined twice"));
            }
            if let Some(other) = family.first().filter(|it| (it.arguments, it.types.len()) != (arguments, types.len()))
            {
                let other = other.name;
                return Err(format!(
                    "kernels/{module}.cu: `{name}` must take the same struct as `{other}`, and name as many types"
                ));
            }
            family.push(Kernel { module, name, arguments, types });
        }
    }
    Ok(families.into_iter().map(|(stem, family)| function(stem, family)).collect())
}

/// The name and the struct of each kernel in a module.
fn definitions(source: &str) -> Result<Vec<(&str, &str)>, String> {
    let mut found = Vec::new();
    for (at, keyword) in source.match_indices("WARPKIT_KERNEL(") {
        let before = source[..at].rsplit('\n').next().unwrap_or_default();
        if before.contains("//") {
            continue;
        }
        let is_name = |word: &&str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let mut words = source[at + keyword.len()..].split(',').map(str::trim).take_while(is_name);
        match (before, words.next(), words.next()) {
            ("", Some(name), Some(arguments)) => found.push((name, arguments)),
            _ => {
                let line = source[at..].lines().next().unwrap_or_default();
                return Err(format!("`{line}` must start its line, and spell out its name and its struct"));
            }
        }
    }
    Ok(found)
}

/// Splits `scan_u8_u32` into `scan`, and `u8` and `u32`.
fn split_types(name: &str) -> (&str, Vec<&str>) {
    let (mut stem, mut types) = (name, Vec::new());
    while let Some((rest, last)) = stem.rsplit_once('_').filter(|(_, last)| ELEMENTS.contains(last)) {
        types.insert(0, last);
        stem = rest;
    }
    (stem, types)
}

fn function(stem: &str, mut family: Vec<Kernel>) -> String {
    let arguments = family[0].arguments;
    let entry =
        |Kernel { module, name, .. }: &Kernel| format!("Entry::new(&modules::{}, {name:?})", module.to_uppercase());
    let parameters = Vec::from_iter((0..family[0].types.len()).map(|at| format!("type_{at}")));
    let body = if parameters.is_empty() {
        format!("    {}\n", entry(&family[0]))
    } else {
        // An unsigned type matches every type of its width, so the exact types must be tried first.
        family.sort_by_key(|kernel| kernel.types.iter().filter(|name| name.starts_with('u')).count());
        let arm = |kernel: &Kernel| {
            let patterns = Vec::from_iter(kernel.types.iter().map(|name| pattern(name)));
            format!("        [{}] => {},\n", patterns.join(", "), entry(kernel))
        };
        let (types, arms) = (parameters.join(", "), String::from_iter(family.iter().map(arm)));
        format!("    match [{types}] {{\n{arms}        types => not_instantiated({stem:?}, &types),\n    }}\n")
    };
    let parameters = Vec::from_iter(parameters.iter().map(|name| format!("{name}: Type"))).join(", ");
    format!("pub(crate) fn {stem}({parameters}) -> Entry<abi::{arguments}> {{\n{body}}}\n")
}

/// Matches the types that a kernel for `element` takes.
fn pattern(element: &str) -> String {
    match element.strip_prefix('u').and_then(|bits| bits.parse::<u32>().ok()) {
        Some(bits) => format!("Type {{ bytes: {}, .. }}", bits / 8),
        None => format!("Type {{ name: {element:?}, .. }}"),
    }
}
