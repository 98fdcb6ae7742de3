//! Reads the structs and constants that a header marks `WARPKIT_MIRROR`, and refuses whatever it does not understand.
//!
//! A constant takes one line, and so does each field. A method starts with `WARPKIT_FN` or `template`, and is skipped.

/// The headers spell these as Rust does. Each has its size in bytes.
const NUMBERS: [(&str, usize); 10] = [
    ("u8", 1),
    ("i8", 1),
    ("u16", 2),
    ("i16", 2),
    ("u32", 4),
    ("i32", 4),
    ("f32", 4),
    ("u64", 8),
    ("i64", 8),
    ("f64", 8),
];

pub enum Type<'a> {
    Number {
        name: &'a str,
        bytes: usize,
    },
    Pointer,
    /// Another mirrored struct.
    Struct(&'a str),
    /// The length is a number or the name of a mirrored constant.
    Array {
        item: Box<Type<'a>>,
        len: &'a str,
    },
}

pub struct Field<'a> {
    pub name: &'a str,
    pub kind: Type<'a>,
}

pub struct Struct<'a> {
    pub path: &'a str,
    pub name: &'a str,
    pub fields: Vec<Field<'a>>,
}

pub struct Constant<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    /// An expression that means the same in C++ and in Rust.
    pub value: &'a str,
}

#[derive(Default)]
pub struct Items<'a> {
    pub structs: Vec<Struct<'a>>,
    pub constants: Vec<Constant<'a>>,
}

impl<'a> Items<'a> {
    /// Adds the marked items of one file.
    pub fn read(&mut self, path: &'a str, text: &'a str) -> Result<(), String> {
        let mut lines = (1..).zip(text.lines().map(without_comment)).filter(|(_, code)| !code.is_empty());
        let unreadable = |(number, code): Line| format!("{path}:{number}: cannot mirror `{code}`");
        while let Some(line @ (_, code)) = lines.next() {
            let name = code.strip_prefix("WARPKIT_MIRROR struct ").and_then(|rest| rest.strip_suffix(" {"));
            if let Some(name) = name.filter(|name| is_name(name)) {
                self.structs.push(Struct { path, name, fields: fields(line, &mut lines).map_err(unreadable)? });
            } else if code.contains("WARPKIT_MIRROR") && code != "#define WARPKIT_MIRROR" {
                self.constants.push(constant(code).ok_or_else(|| unreadable(line))?);
            }
        }
        Ok(())
    }
}

/// A line's number, and its code.
type Line<'a> = (usize, &'a str);

fn without_comment(line: &str) -> &str {
    line.split("//").next().unwrap_or(line).trim()
}

fn is_name(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn constant(code: &str) -> Option<Constant<'_>> {
    let (left, value) = code.strip_prefix("WARPKIT_MIRROR constexpr ")?.strip_suffix(';')?.split_once(" = ")?;
    let Field { name, kind: Type::Number { name: kind, .. } } = declaration(left)? else { return None };
    (!value.contains([',', ';'])).then_some(Constant { name, kind, value })
}

/// Reads a struct's body, after its `first` line. Fails with the line at fault.
fn fields<'a>(first: Line<'a>, lines: &mut impl Iterator<Item = Line<'a>>) -> Result<Vec<Field<'a>>, Line<'a>> {
    let mut fields = Vec::new();
    loop {
        let line @ (_, code) = lines.next().ok_or(first)?;
        if code == "};" {
            // An empty struct has one byte in C++, and none in Rust.
            return if fields.is_empty() { Err(first) } else { Ok(fields) };
        } else if code.starts_with("WARPKIT_FN ") || code.starts_with("template ") {
            skip_method(line, lines)?;
        } else {
            fields.push(code.strip_suffix(';').and_then(declaration).ok_or(line)?);
        }
    }
}

/// Takes lines up to the one that ends with the method's closing brace.
fn skip_method<'a>(first: Line<'a>, lines: &mut impl Iterator<Item = Line<'a>>) -> Result<(), Line<'a>> {
    let mut open_braces = 0usize;
    for line @ (_, code) in [first].into_iter().chain(lines) {
        open_braces = (open_braces + code.matches('{').count()).checked_sub(code.matches('}').count()).ok_or(line)?;
        match (open_braces, code.chars().last()) {
            (0, Some('}')) => return Ok(()),
            // This is a method without a body, or something else that follows one on its line.
            (0, Some(';')) => return Err(line),
            _ => {}
        }
    }
    Err(first)
}

/// Reads `u32 k`, `const void* keys`, `u64 words[N]` or `Array<u32, 4> counts`.
fn declaration(code: &str) -> Option<Field<'_>> {
    let (kind, name) = code.rsplit_once(' ')?;
    let field = match name.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
        Some((name, len)) => Field { name, kind: array(kind, len)? },
        None => Field { name, kind: type_of(kind)? },
    };
    is_name(field.name).then_some(field)
}

fn type_of(code: &str) -> Option<Type<'_>> {
    if let Some(pointee) = code.strip_suffix('*') {
        type_of(pointee.strip_prefix("const ").unwrap_or(pointee)).map(|_| Type::Pointer)
    } else if let Some(parameters) = code.strip_prefix("Array<").and_then(|rest| rest.strip_suffix('>')) {
        parameters.rsplit_once(", ").and_then(|(item, len)| array(item, len))
    } else if let Some(&(name, bytes)) = NUMBERS.iter().find(|(name, _)| *name == code) {
        Some(Type::Number { name, bytes })
    } else {
        is_name(code).then_some(Type::Struct(code))
    }
}

fn array<'a>(item: &'a str, len: &'a str) -> Option<Type<'a>> {
    is_name(len).then_some(Type::Array { item: Box::new(type_of(item)?), len })
}
