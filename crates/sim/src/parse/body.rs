//! The statements of a function's body.

use super::text::{enclosed, malformed, split_name};
use super::variable::Variable;
use crate::fault::Fault;

pub enum Statement<'a> {
    Scope(Vec<Statement<'a>>),
    Label(&'a str),
    /// A named list of labels, for `brx.idx`.
    Targets(&'a str, Vec<&'a str>),
    /// Names such as `p`, or `%r<9>` for a numbered family.
    Registers {
        is_wide: bool,
        names: Vec<&'a str>,
    },
    Variable(Variable),
    Instruction(&'a str),
}

pub fn statements(body: &str) -> Result<Vec<Statement<'_>>, Fault> {
    let mut statements = Vec::new();
    let mut rest = body.trim_start();
    while !rest.is_empty() {
        let (statement, after) = if rest.starts_with('{') {
            let (inside, after) = enclosed(rest, b'{', b'}').ok_or_else(|| malformed(rest))?;
            (Some(Statement::Scope(self::statements(inside)?)), after)
        } else {
            simple_statement(rest).ok_or_else(|| malformed(rest))?
        };
        statements.extend(statement);
        rest = after.trim_start();
    }
    Ok(statements)
}

/// The statement that `text` starts with, unless it has no effect, and the rest.
fn simple_statement(text: &str) -> Option<(Option<Statement<'_>>, &str)> {
    let (name, after_name) = split_name(text);
    if let Some(rest) = after_name.trim_start().strip_prefix(':') {
        let Some(targets) = rest.trim_start().strip_prefix(".branchtargets") else {
            return Some((Some(Statement::Label(name)), rest));
        };
        let (list, rest) = targets.split_once(';')?;
        return Some((Some(Statement::Targets(name, split_list(list))), rest));
    }
    if text.starts_with(".loc") && !text.starts_with(".local") {
        return Some((None, text.split_once('\n')?.1));
    }
    let (text, rest) = text.split_once(';')?;
    let statement = if text.is_empty() || text.starts_with(".pragma") {
        None
    } else if let Some(declaration) = text.strip_prefix(".reg") {
        let (type_name, names) = declaration.trim_start().split_once(char::is_whitespace)?;
        Some(Statement::Registers { is_wide: type_name.ends_with("64"), names: split_list(names) })
    } else if text.starts_with('.') {
        Some(Statement::Variable(Variable::parse(text)?))
    } else {
        Some(Statement::Instruction(text))
    };
    Some((statement, rest))
}

/// Splits at the commas that are outside all brackets.
pub fn split_list(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c| {
        depth += i32::from(matches!(c, '(' | '{' | '[')) - i32::from(matches!(c, ')' | '}' | ']'));
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|item| !item.is_empty()).collect()
}
