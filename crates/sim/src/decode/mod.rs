//! Turns one kernel, with the functions that it calls inlined, into a [`Program`].

mod access;
mod allocate;
mod compute;
mod control;
mod operands;
mod special;

use std::collections::HashMap;

use crate::fault::Fault;
use crate::parse::{Function, Module, Opcode, Space, Statement, Variable, split_list, statements};
use crate::program::{Instruction, MAX_OPERANDS, Op, Program, SHARED_BASE};
use crate::registers::Operand;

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

#[derive(Clone)]
enum Symbol {
    Register(Operand),
    Address(Space, u64),
    Label(usize),
    Targets(Vec<String>),
}

#[derive(Default)]
struct Scope {
    names: HashMap<String, Symbol>,
    /// Numbered families such as `%r<9>`: their size, and whether they are wide. Members are made on first use.
    families: HashMap<String, (usize, bool)>,
}

struct Decoder<'a> {
    module: &'a Module,
    globals: &'a HashMap<String, u64>,
    program: Program,
    /// The module's scope comes first.
    scopes: Vec<Scope>,
    /// For each function being inlined, the label that `ret` goes to.
    returns: Vec<usize>,
    /// Until `allocate` runs, an operand's row is the number of a virtual register.
    registers: usize,
    constants: HashMap<u64, Operand>,
    /// The constant for the start of dynamic shared memory, which is known only at the end, and its alignment.
    dynamic_shared: (Operand, usize),
    carry: Option<Operand>,
    /// The instruction being decoded, and its guard.
    text: String,
    guard: Option<(Operand, bool)>,
}

impl<'a> Decoder<'a> {
    fn new(module: &'a Module, mut program: Program, globals: &'a HashMap<String, u64>) -> Self {
        program.constants = vec![[0; 32]; 4];
        Self {
            module,
            globals,
            program,
            scopes: vec![Scope::default()],
            returns: Vec::new(),
            registers: 0,
            constants: HashMap::from([(0, Operand::ZERO)]),
            dynamic_shared: (Operand { row: 2, ..Operand::ZERO }, 1),
            carry: None,
            text: String::new(),
            guard: None,
        }
    }

    fn finish(mut self) -> Program {
        self.guard = None;
        self.emit(Op::Exit, &[], &[]);
        let (start, align) = self.dynamic_shared;
        self.program.static_shared_bytes = self.program.static_shared_bytes.next_multiple_of(align as u32);
        self.program.constants[start.row as usize] = [SHARED_BASE + self.program.static_shared_bytes; 32];
        allocate::registers(&mut self.program, self.registers);
        self.program
    }

    fn function(&mut self, function: &Function, parameters: Scope) -> Result<(), Fault> {
        self.scope(&statements(&function.body)?, parameters)
    }

    fn scope(&mut self, statements: &[Statement], mut scope: Scope) -> Result<(), Fault> {
        // Branches may go forwards, so labels are declared first.
        for statement in statements {
            let (name, symbol) = match statement {
                Statement::Label(name) => (name, Symbol::Label(self.new_label())),
                Statement::Targets(name, labels) => {
                    (name, Symbol::Targets(labels.iter().map(|it| it.to_string()).collect()))
                }
                _ => continue,
            };
            scope.names.insert(name.to_string(), symbol);
        }
        self.scopes.push(scope);
        for statement in statements {
            self.statement(statement)?;
        }
        self.scopes.pop();
        Ok(())
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Fault> {
        let unknown = |text: &str| Fault::unsupported(format!("unknown instruction or operand in `{text}`"));
        match statement {
            Statement::Scope(inner) => self.scope(inner, Scope::default())?,
            Statement::Targets(..) => {}
            Statement::Label(name) => {
                let label = self.label(name).ok_or_else(|| unknown(name))?;
                self.program.labels[label] = self.program.code.len();
            }
            Statement::Registers { is_wide, names } => {
                for name in names {
                    self.declare_register(name, *is_wide).ok_or_else(|| unknown(name))?;
                }
            }
            Statement::Variable(variable) => {
                let symbol = self.place(variable).ok_or_else(|| unknown(&variable.name))?;
                self.innermost().names.insert(variable.name.clone(), symbol);
            }
            Statement::Instruction(text) => {
                let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
                self.text.clone_from(&text);
                let (mut opcode, operands) = self.split_instruction(&text).ok_or_else(|| unknown(&text))?;
                if opcode.name == "call" {
                    return self.call(&operands);
                }
                self.instruction(&mut opcode, &operands)
                    .filter(|()| opcode.is_understood())
                    .ok_or_else(|| unknown(&text))?;
            }
        }
        Ok(())
    }

    /// Takes the guard, and returns the opcode and the operands.
    fn split_instruction<'t>(&mut self, mut text: &'t str) -> Option<(Opcode<'t>, Vec<&'t str>)> {
        self.guard = None;
        if let Some(guarded) = text.strip_prefix('@') {
            let guard;
            (guard, text) = guarded.trim_start().split_once(' ')?;
            self.guard = Some((self.input(guard.trim_start_matches('!'), None)?, guard.starts_with('!')));
        }
        let (opcode, operands) = text.split_at(text.find([' ', '%', '{', '[', '(']).unwrap_or(text.len()));
        Some((Opcode::parse(opcode), split_list(operands)))
    }

    fn instruction(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        match opcode.name {
            "ld" | "ldu" | "st" => self.transfer(opcode, operands),
            "atom" | "red" => self.atomic(opcode, operands),
            "cp" => self.asynchronous_copy(opcode, operands),
            "prefetch" => self.prefetch(opcode, operands),
            "cvta" | "isspacep" | "mapa" => self.address_arithmetic(opcode, operands),
            "bar" | "barrier" => self.barrier(opcode, operands),
            "shfl" | "vote" | "match" | "redux" => self.collective(opcode, operands),
            "bra" | "brx" | "ret" | "exit" | "trap" | "activemask" | "fence" | "membar" | "nanosleep"
            | "griddepcontrol" => self.control(opcode, operands),
            _ => self.compute(opcode, operands),
        }
    }

    fn emit(&mut self, op: Op, outputs: &[Operand], inputs: &[Operand]) -> Option<()> {
        let mut operands = [Operand::ZERO; MAX_OPERANDS];
        operands.get_mut(..outputs.len())?.copy_from_slice(outputs);
        operands[outputs.len()..].get_mut(..inputs.len())?.copy_from_slice(inputs);
        self.program.code.push(Instruction { op, guard: self.guard, operands, outputs: outputs.len() as u8 });
        self.program.source.push(self.text.clone());
        Some(())
    }

    fn new_label(&mut self) -> usize {
        self.program.labels.push(0);
        self.program.labels.len() - 1
    }

    fn innermost(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the module's scope is never closed")
    }

    fn declare_register(&mut self, name: &str, is_wide: bool) -> Option<()> {
        if let Some((family, count)) = name.split_once('<') {
            self.innermost().families.insert(family.into(), (count.strip_suffix('>')?.parse().ok()?, is_wide));
        } else {
            let register = self.new_register(is_wide)?;
            self.innermost().names.insert(name.into(), Symbol::Register(register));
        }
        Some(())
    }

    /// Finds room for a variable. The arguments of a call live in local memory.
    fn place(&mut self, variable: &Variable) -> Option<Symbol> {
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
                let start = self.program.local_bytes.next_multiple_of(variable.align);
                self.program.local_bytes = start + variable.size;
                Symbol::Address(Space::Local, start as u64)
            }
            Space::Global | Space::Generic => Symbol::Address(Space::Global, *self.globals.get(&variable.name)?),
        })
    }
}
