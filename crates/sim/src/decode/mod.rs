//! Turns one kernel, with the functions that it calls inlined, into a [`Program`].

mod access;
mod allocate;
mod compute;
mod control;
mod decoder;
mod frames;
mod mbarrier;
mod operands;
mod special;
mod statements;

use std::collections::HashMap;

use self::decoder::{Decoder, Scope, Symbol};
use crate::fault::Fault;
use crate::parse::{Module, Space};
use crate::program::Program;

/// Decodes the kernel `name`. `globals` holds the addresses of the module's variables in global memory.
pub fn kernel(module: &Module, name: &str, globals: &HashMap<String, u64>) -> Result<Program, Fault> {
    let function = &module.functions[name];
    let program = Program {
        name: name.into(),
        max_threads: function.extent(".maxntid").map(|sides| sides.iter().product()),
        required_block: function.extent(".reqntid"),
        required_cluster: function.extent(".reqnctapercluster"),
        ..Program::default()
    };
    let mut decoder = Decoder::new(module, program, globals);
    let mut scope = Scope::default();
    for parameter in &function.parameters {
        let start = decoder.program.parameters.last().map_or(0, |last| last.end).next_multiple_of(parameter.align);
        decoder.program.parameters.push(start..start + parameter.size);
        scope.names.insert(parameter.name.clone(), Symbol::Address(Space::Parameter, start as u64));
    }
    decoder.function(function, scope).map_err(|fault| fault.at(format_args!("kernel {name}")))?;
    Ok(decoder.finish())
}
