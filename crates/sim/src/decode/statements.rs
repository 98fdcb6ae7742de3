//! Walks a function's statements, inlines its calls, and hands each instruction to the part that decodes it.

use super::decoder::{Decoder, Scope, Symbol};
use super::operands::elements;
use crate::fault::Fault;
use crate::parse::{Function, Opcode, Statement, split_list, statements};
use crate::program::Op;

/// Calls are inlined, so deeper nesting than this is taken for recursion.
const MAX_CALL_DEPTH: usize = 16;

impl Decoder<'_> {
    pub(super) fn function(&mut self, function: &Function, parameters: Scope) -> Result<(), Fault> {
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
            "mbarrier" => self.mbarrier(opcode, operands),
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

    /// Inlines `call (results), name, (arguments)`.
    fn call(&mut self, operands: &[&str]) -> Result<(), Fault> {
        let text = self.text.clone();
        let refuse = || Fault::unsupported(format!("external, indirect or recursive call in `{text}`"));
        let name = *operands.iter().find(|it| !it.starts_with('(')).ok_or_else(refuse)?;
        if name == "__assertfail" {
            return self.emit(Op::Trap, &[], &[]).ok_or_else(refuse);
        }
        let function =
            self.module.functions.get(name).filter(|_| self.returns.len() < MAX_CALL_DEPTH).ok_or_else(refuse)?;

        // The callee's parameters become other names for the caller's arguments.
        let mut scope = Scope::default();
        let arguments = operands.iter().filter(|it| it.starts_with('(')).flat_map(|list| elements(list));
        for (parameter, argument) in function.results.iter().chain(&function.parameters).zip(arguments) {
            scope.names.insert(parameter.name.clone(), self.symbol(argument).ok_or_else(refuse)?);
        }
        let end = self.new_label();
        if let Some((_, is_negated)) = &mut self.guard {
            *is_negated ^= true;
            self.emit(Op::Branch(end), &[], &[]);
        }
        let callers = self.scopes.split_off(1);
        self.returns.push(end);
        let callers_frame = self.frames.enter(name);
        self.function(function, scope)?;
        self.frames.leave(name, callers_frame);
        self.returns.pop();
        self.scopes.extend(callers);
        self.program.labels[end] = self.program.code.len();
        Ok(())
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
}
