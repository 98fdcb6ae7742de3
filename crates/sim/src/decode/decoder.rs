//! The decoder's state: the program so far, and the names that are in scope.

use std::collections::HashMap;

use super::allocate;
use super::frames::Frames;
use crate::parse::{Module, Space, Variable};
use crate::program::{Instruction, Op, Program, SHARED_BASE};
use crate::registers::{MAX_OPERANDS, Operand};

#[derive(Clone)]
pub enum Symbol {
    Register(Operand),
    Address(Space, u64),
    Label(usize),
    Targets(Vec<String>),
}

#[derive(Default)]
pub struct Scope {
    pub names: HashMap<String, Symbol>,
    /// Numbered families such as `%r<9>`: their size, and whether they are wide. Members are made on first use.
    pub families: HashMap<String, (usize, bool)>,
}

pub struct Decoder<'a> {
    pub module: &'a Module,
    pub globals: &'a HashMap<String, u64>,
    pub program: Program,
    /// The module's scope comes first.
    pub scopes: Vec<Scope>,
    /// For each function being inlined, the label that `ret` goes to.
    pub returns: Vec<usize>,
    pub frames: Frames,
    /// Until `allocate` runs, an operand's row is the number of a virtual register.
    pub registers: usize,
    pub constants: HashMap<u64, Operand>,
    /// The constant for the start of dynamic shared memory, which is known only at the end, and its alignment.
    pub dynamic_shared: (Operand, usize),
    pub carry: Option<Operand>,
    /// The instruction being decoded, and its guard.
    pub text: String,
    pub guard: Option<(Operand, bool)>,
}

impl<'a> Decoder<'a> {
    pub fn new(module: &'a Module, mut program: Program, globals: &'a HashMap<String, u64>) -> Self {
        program.constants = vec![[0; 32]; 4];
        Self {
            module,
            globals,
            program,
            scopes: vec![Scope::default()],
            returns: Vec::new(),
            frames: Frames::default(),
            registers: 0,
            constants: HashMap::from([(0, Operand::ZERO)]),
            dynamic_shared: (Operand { row: 2, ..Operand::ZERO }, 1),
            carry: None,
            text: String::new(),
            guard: None,
        }
    }

    pub fn finish(mut self) -> Program {
        self.guard = None;
        self.emit(Op::Exit, &[], &[]);
        let (start, align) = self.dynamic_shared;
        self.program.static_shared_bytes = self.program.static_shared_bytes.next_multiple_of(align as u32);
        self.program.constants[start.row as usize] = [SHARED_BASE + self.program.static_shared_bytes; 32];
        allocate::registers(&mut self.program, self.registers);
        self.program
    }

    pub fn emit(&mut self, op: Op, outputs: &[Operand], inputs: &[Operand]) -> Option<()> {
        let mut operands = [Operand::ZERO; MAX_OPERANDS];
        operands.get_mut(..outputs.len())?.copy_from_slice(outputs);
        operands[outputs.len()..].get_mut(..inputs.len())?.copy_from_slice(inputs);
        self.program.code.push(Instruction { op, guard: self.guard, operands, outputs: outputs.len() as u8 });
        self.program.source.push(self.text.clone());
        Some(())
    }

    pub fn new_label(&mut self) -> usize {
        self.program.labels.push(0);
        self.program.labels.len() - 1
    }

    pub fn innermost(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the module's scope is never closed")
    }

    /// Finds room for a variable. The arguments of a call live in local memory.
    pub fn place(&mut self, variable: &Variable) -> Option<Symbol> {
        Some(match variable.space {
            Space::Shared if variable.size == 0 => {
                self.dynamic_shared.1 = self.dynamic_shared.1.max(variable.align);
                Symbol::Register(self.dynamic_shared.0)
            }
            Space::Shared => {
                let start = self.program.static_shared_bytes.next_multiple_of(variable.align as u32);
                self.program.static_shared_bytes = start.checked_add(variable.size.try_into().ok()?)?;
                Symbol::Address(Space::Shared, (SHARED_BASE + start).into())
            }
            Space::Local | Space::Parameter => {
                let start = self.frames.current.variables.next_or(|| {
                    let start = self.program.local_bytes.next_multiple_of(variable.align);
                    self.program.local_bytes = start + variable.size;
                    Some(start)
                })?;
                Symbol::Address(Space::Local, start as u64)
            }
            Space::Global | Space::Generic => Symbol::Address(Space::Global, *self.globals.get(&variable.name)?),
        })
    }
}
