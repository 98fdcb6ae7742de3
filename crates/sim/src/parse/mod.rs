//! Splits PTX text into variables and functions. A function's body is parsed only when a kernel needs it.

mod body;
pub mod image;
mod opcode;
mod text;
mod variable;

use std::collections::HashMap;

pub use body::{Statement, split_list, statements};
pub use opcode::{Kind, Opcode, Type};
use text::{enclosed, malformed, split_name, without_comments};
pub use variable::{Space, Variable, literal};

use crate::fault::Fault;

#[derive(Default)]
pub struct Module {
    pub target: u32,
    pub variables: Vec<Variable>,
    pub functions: HashMap<String, Function>,
}

pub struct Function {
    pub is_kernel: bool,
    pub results: Vec<Variable>,
    pub parameters: Vec<Variable>,
    directives: String,
    pub body: String,
}

impl Module {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let text = without_comments(text);
        let mut module = Self::default();
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            rest = module.parse_item(rest).ok_or_else(|| malformed(rest))?.trim_start();
        }
        if module.target == 0 { Err(Fault::unsupported("the PTX has no .target")) } else { Ok(module) }
    }

    /// Parses what `text` starts with, and returns the rest.
    fn parse_item<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let (line, after_line) = text.split_once('\n').unwrap_or((text, ""));
        let mut words = line.split([' ', '\t', ',']).filter(|word| !word.is_empty());
        match words.next()? {
            ".version" | ".address_size" | ".file" => return Some(after_line),
            ".target" => {
                self.target = words.next()?.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()?;
                return Some(after_line);
            }
            _ => {}
        }
        let (header, rest) = text.split_at(text.find([';', '{', '='])?);
        if rest.starts_with('{') {
            let (body, rest) = enclosed(rest, b'{', b'}')?;
            if !header.starts_with(".section") {
                self.functions.extend([Function::parse(header, body)?]);
            }
            return Some(rest);
        }
        let (declaration, rest) = text.split_once(';')?;
        if !header.contains(".func") && !header.starts_with(".pragma") {
            self.variables.push(Variable::parse(declaration)?);
        }
        Some(rest)
    }
}

impl Function {
    fn parse(header: &str, body: &str) -> Option<(String, Self)> {
        let is_kernel = header.contains(".entry");
        let (_, rest) = header.split_once(if is_kernel { ".entry" } else { ".func" })?;
        let (results, rest) = parameter_list(rest.trim_start())?;
        let (name, rest) = split_name(rest.trim_start());
        let (parameters, directives) = parameter_list(rest.trim_start())?;
        Some((name.into(), Self { is_kernel, results, parameters, directives: directives.into(), body: body.into() }))
    }

    /// The sides given to a directive such as `.maxntid`.
    pub fn extent(&self, directive: &str) -> Option<[u32; 3]> {
        let (_, rest) = self.directives.split_once(directive)?;
        let mut sides = rest.split('.').next()?.split(',').map(|side| side.trim().parse().ok());
        Some(std::array::from_fn(|_| sides.next().flatten().unwrap_or(1)))
    }
}

/// The parenthesised declarations that `text` starts with, if any, and the rest.
fn parameter_list(text: &str) -> Option<(Vec<Variable>, &str)> {
    if !text.starts_with('(') {
        return Some((Vec::new(), text));
    }
    let (list, rest) = enclosed(text, b'(', b')')?;
    Some((split_list(list).into_iter().map(Variable::parse).collect::<Option<_>>()?, rest))
}
