//! Writes the Rust twin of each struct and constant that the CUDA sources mark `WARPKIT_MIRROR`.
//!
//! It also lays each struct out by C's rules, and has both compilers assert that size and those offsets. So a struct
//! that was misread stops the build, and cannot hand a kernel shifted arguments.

mod parse;

use std::collections::BTreeSet;

use parse::{Constant, Field, Items, Struct, Type};

#[derive(Debug)]
pub struct Mirror {
    /// The twins, with their assertions.
    pub rust: String,
    /// A CUDA file that includes the structs' headers, and makes the same assertions.
    pub cuda: String,
}

/// Takes the path of each file, as an `#include` spells it, and its text.
pub fn generate<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Mirror, String> {
    let mut items = Items::default();
    files.into_iter().try_for_each(|(path, text)| items.read(path, text))?;

    let constant = |Constant { name, kind, value }: &Constant| format!("pub(crate) const {name}: {kind} = {value};\n");
    let mut rust = String::from_iter(items.constants.iter().map(constant));
    let mut cuda = String::from("#include <cstddef>\n");
    let headers = BTreeSet::from_iter(items.structs.iter().map(|item| item.path));
    cuda.extend(headers.iter().map(|path| format!("#include <{path}>\n")));

    for item @ Struct { name, fields, .. } in &items.structs {
        let (Layout { size, .. }, offsets) = struct_layout(&items, item)?;
        rust += &twin(item);
        rust += &format!("const _: () = assert!(size_of::<{name}>() == {size});\n");
        cuda += &format!("static_assert(sizeof(warpkit::detail::{name}) == {size}, \"the size of {name} in Rust\");\n");
        for (Field { name: field, .. }, offset) in fields.iter().zip(offsets) {
            rust += &format!("const _: () = assert!(std::mem::offset_of!({name}, {field}) == {offset});\n");
            let message = format!("the offset of {name}::{field} in Rust");
            cuda += &format!("static_assert(offsetof(warpkit::detail::{name}, {field}) == {offset}, {message:?});\n");
        }
    }
    Ok(Mirror { rust, cuda })
}

fn twin(Struct { name, fields, .. }: &Struct) -> String {
    let field = |Field { name, kind }: &Field| format!("    pub {name}: {},\n", rust_type(kind));
    let fields = String::from_iter(fields.iter().map(field));
    format!(
        "#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub(crate) struct {name} {{
{fields}}}
// A derived one would stop at arrays of 32 items.
impl Default for {name} {{
    fn default() -> Self {{
        // SAFETY: it holds nothing but numbers.
        unsafe {{ std::mem::zeroed() }}
    }}
}}
impl Mirrored for {name} {{
    const NAME: &str = {name:?};
}}
"
    )
}

fn rust_type(kind: &Type) -> String {
    match kind {
        Type::Number { name, .. } | Type::Struct(name) => name.to_string(),
        Type::Pointer => "Address".into(),
        Type::Array { item, len } if len.parse::<usize>().is_ok() => format!("[{}; {len}]", rust_type(item)),
        Type::Array { item, len } => format!("[{}; {len} as usize]", rust_type(item)),
    }
}

struct Layout {
    size: usize,
    alignment: usize,
}

/// Also gives each field's offset.
fn struct_layout(items: &Items, Struct { path, name, fields }: &Struct) -> Result<(Layout, Vec<usize>), String> {
    let (mut end, mut alignment, mut offsets) = (0usize, 1, Vec::new());
    for field in fields {
        let layout = layout(items, &field.kind)
            .map_err(|cause| format!("{path}: cannot mirror `{name}::{}`: {cause}", field.name))?;
        let offset = end.next_multiple_of(layout.alignment);
        offsets.push(offset);
        (end, alignment) = (offset + layout.size, alignment.max(layout.alignment));
    }
    Ok((Layout { size: end.next_multiple_of(alignment), alignment }, offsets))
}

fn layout(items: &Items, kind: &Type) -> Result<Layout, String> {
    match *kind {
        Type::Number { bytes, .. } => Ok(Layout { size: bytes, alignment: bytes }),
        Type::Pointer => Ok(Layout { size: 8, alignment: 8 }),
        Type::Struct(name) => {
            let item = items.structs.iter().find(|item| item.name == name);
            Ok(struct_layout(items, item.ok_or(format!("`{name}` is neither a number nor a mirrored struct"))?)?.0)
        }
        Type::Array { ref item, len } => {
            let value = items.constants.iter().find(|constant| constant.name == len).map_or(len, |it| it.value);
            let len: usize =
                value.parse().map_err(|_| format!("`{len}` is no decimal number, nor a constant of one"))?;
            layout(items, item).map(|item| Layout { size: item.size * len, ..item })
        }
    }
}
