//! Names, literals and addresses.

use super::decoder::{Decoder, Symbol};
use super::special;
use crate::alu::{self, Alu};
use crate::parse::{Space, Type, literal, split_list};
use crate::program::Op;
use crate::registers::Operand;

/// A memory operand such as `[%rd1+8]`.
pub struct Address {
    pub base: Operand,
    pub offset: i64,
    /// Known when the base names a variable.
    pub space: Option<Space>,
}

fn next_register(count: &mut usize, is_wide: bool) -> Option<Operand> {
    *count += 1;
    Some(Operand { row: (*count - 1).try_into().ok()?, is_constant: false, is_wide })
}

impl Decoder<'_> {
    /// One that belongs to the function being decoded.
    pub(super) fn new_register(&mut self, is_wide: bool) -> Option<Operand> {
        self.frames.current.registers.next_or(|| next_register(&mut self.registers, is_wide))
    }

    /// One that all of the kernel's functions see.
    pub(super) fn new_kernel_wide_register(&mut self) -> Option<Operand> {
        next_register(&mut self.registers, false)
    }

    pub(super) fn constant(&mut self, value: u64) -> Option<Operand> {
        let fresh = Operand { row: self.program.constants.len().try_into().ok()?, ..Operand::ZERO };
        Some(*self.constants.entry(value).or_insert_with(|| {
            self.program.constants.extend([[value as u32; 32], [(value >> 32) as u32; 32]]);
            fresh
        }))
    }

    /// Emits a computation into a new register.
    pub(super) fn temporary(&mut self, alu: Alu, inputs: &[Operand]) -> Option<Operand> {
        let result = self.new_register(true)?;
        self.emit(Op::Compute(alu), &[result], inputs).map(|()| result)
    }

    pub(super) fn symbol(&mut self, name: &str) -> Option<Symbol> {
        let (family, number) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        for depth in (0..self.scopes.len()).rev() {
            if let Some(symbol) = self.scopes[depth].names.get(name) {
                return Some(symbol.clone());
            }
            if let Some(&(count, is_wide)) = self.scopes[depth].families.get(family)
                && number.parse().is_ok_and(|number: usize| number < count)
            {
                let symbol = Symbol::Register(self.new_register(is_wide)?);
                self.scopes[depth].names.insert(name.into(), symbol.clone());
                return Some(symbol);
            }
        }
        // A kernel pays only for the special registers and the module's shared variables that it names.
        let symbol = if let Some(read) = special::register(name) {
            let register = self.new_kernel_wide_register()?;
            self.program.specials.push((register, read));
            Symbol::Register(register)
        } else {
            self.place(self.module.variables.iter().find(|variable| variable.name == name)?)?
        };
        self.scopes[0].names.insert(name.into(), symbol.clone());
        Some(symbol)
    }

    pub(super) fn label(&mut self, name: &str) -> Option<usize> {
        if let Symbol::Label(label) = self.symbol(name)? { Some(label) } else { None }
    }

    /// A register to write. `_` discards the value.
    pub(super) fn output(&mut self, text: &str) -> Option<Operand> {
        if text == "_" { self.new_register(true) } else { self.input(text, None).filter(|it| !it.is_constant) }
    }

    /// The outputs of `value|predicate`, of which the second may be missing.
    pub(super) fn output_pair(&mut self, text: &str) -> Option<[Operand; 2]> {
        let (first, second) = text.split_once('|').unwrap_or((text, "_"));
        Some([self.output(first.trim())?, self.output(second.trim())?])
    }

    pub(super) fn input(&mut self, text: &str, ty: Option<Type>) -> Option<Operand> {
        if let Some(value) = literal(text, ty) {
            return self.constant(value);
        }
        if let Some(predicate) = text.strip_prefix('!') {
            let predicate = self.input(predicate, None)?;
            return self.temporary(alu::map1(|a: bool| !a), &[predicate]);
        }
        match self.sum(text)? {
            Address { base, offset: 0, .. } => Some(base),
            Address { base, offset, .. } => {
                let offset = self.constant(offset as u64)?;
                self.temporary(alu::map2(u64::wrapping_add), &[base, offset])
            }
        }
    }

    pub(super) fn inputs(&mut self, texts: &[&str], ty: Option<Type>) -> Option<Vec<Operand>> {
        texts.iter().map(|text| self.input(text, ty)).collect()
    }

    pub(super) fn address(&mut self, text: &str) -> Option<Address> {
        self.sum(text.strip_prefix('[')?.strip_suffix(']')?.trim())
    }

    /// `base` or `base+offset`.
    fn sum(&mut self, text: &str) -> Option<Address> {
        let (base, offset) = text.split_once('+').map_or((text, "0"), |(base, offset)| (base.trim(), offset.trim()));
        let (base, space) =
            match literal(base, None).map(|it| Symbol::Address(Space::Generic, it)).or_else(|| self.symbol(base))? {
                // The only constant that has a name is the start of dynamic shared memory.
                Symbol::Register(register) => (register, register.is_constant.then_some(Space::Shared)),
                Symbol::Address(space, address) => {
                    (self.constant(address)?, Some(space).filter(|it| *it != Space::Generic))
                }
                Symbol::Label(_) | Symbol::Targets(_) => return None,
            };
        Some(Address { base, offset: literal(offset, None)? as i64, space })
    }
}

/// The items of `{a, b}` or `(a, b)`, or else `text` alone.
pub fn elements(text: &str) -> Vec<&str> {
    split_list(text.trim_matches(['{', '}', '(', ')']))
}
