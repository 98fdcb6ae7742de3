//! An expression without its type: a list of steps, each of which uses earlier ones.
//!
//! It lives in fixed arrays, so that building and running one allocates nothing.

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::ptr;

use super::function::Function;
use crate::runtime::abi::{EXPRESSION_BUFFERS, EXPRESSION_SCALARS};
use crate::types::buffer::Read;

const MAX_OPERATIONS: usize = 64;
/// The operations, and a step for each buffer, scalar and [`Place`].
const MAX_STEPS: usize = MAX_OPERATIONS + (EXPRESSION_BUFFERS + EXPRESSION_SCALARS) as usize + 3;

/// Holds each item once.
#[derive(Clone, Copy)]
pub(super) struct Set<T, const N: usize>([Option<T>; N]);

impl<T: Copy + PartialEq, const N: usize> Set<T, N> {
    const EMPTY: Self = Self([None; N]);

    /// Where the item is now, unless there is no room.
    fn insert(&mut self, item: T) -> Option<u8> {
        let at = self.0.iter().position(|held| held.is_none_or(|held| held == item))?;
        self.0[at] = Some(item);
        Some(at as u8)
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        self.0.iter().map_while(|&item| item)
    }

    pub fn get(&self, at: u8) -> T {
        self.0[usize::from(at)].expect("steps refer only to what is held")
    }
}

/// What the host has to check, and to give the kernel.
#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    /// With the bytes in an item.
    Items(&'a dyn Read, usize),
    PerRow(&'a dyn Read),
    /// The items that an in-place transform replaces.
    Replaced,
    Length(usize),
}

impl PartialEq for Operand<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Items(a, _), Self::Items(b, _)) | (Self::PerRow(a), Self::PerRow(b)) => ptr::eq(a, b),
            (Self::Length(a), Self::Length(b)) => a == b,
            (a, b) => matches!((a, b), (Self::Replaced, Self::Replaced)),
        }
    }
}

/// Two scalars that happen to be equal stay apart, so that no value can call for a kernel of its own.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Scalar {
    pub id: NonZeroU64,
    pub bits: u64,
}

/// A field of `Place` in `device/jit/expression.cuh`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Index,
    Row,
    Column,
}

/// The numbers are places among a formula's operands, scalars or steps.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Items(u8),
    PerRow(u8),
    Scalar(u8),
    Place(Place),
    Function(Function, [Option<u8>; 3]),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Step {
    pub source: Source,
    pub type_name: &'static &'static str,
}

#[derive(Clone, Copy)]
pub struct Formula<'a> {
    /// The last is the result.
    pub(super) steps: Set<Step, MAX_STEPS>,
    pub(super) operands: Set<Operand<'a>, { EXPRESSION_BUFFERS as usize }>,
    pub(super) scalars: Set<Scalar, { EXPRESSION_SCALARS as usize }>,
    /// Operators cannot fail, so this waits for a call to report it.
    pub(super) is_too_large: bool,
}

impl<'a> Formula<'a> {
    const EMPTY: Self = Self { steps: Set::EMPTY, operands: Set::EMPTY, scalars: Set::EMPTY, is_too_large: false };

    /// A formula of one step, whose operand or scalar `source` adds.
    pub(super) fn leaf(type_name: &'static &'static str, source: impl FnOnce(&mut Self) -> Option<Source>) -> Self {
        let mut formula = Self::EMPTY;
        let source = source(&mut formula);
        formula.is_too_large = source.and_then(|source| formula.steps.insert(Step { source, type_name })).is_none();
        formula
    }

    /// There is at least one argument.
    pub(super) fn function(function: Function, type_name: &'static &'static str, arguments: &[&Self]) -> Self {
        let mut formula = *arguments[0];
        formula.is_too_large |= formula.apply(function, type_name, &arguments[1..]).is_none();
        formula
    }

    /// Adds the step that applies `function` to this formula's result and to those of the `others`.
    fn apply(&mut self, function: Function, type_name: &'static &'static str, others: &[&Self]) -> Option<u8> {
        let mut steps = [Some(self.steps.iter().count().checked_sub(1)? as u8), None, None];
        for (step, other) in steps[1..].iter_mut().zip(others) {
            *step = Some(self.merge(other)?);
        }
        let operations = self.steps.iter().filter(|step| matches!(step.source, Source::Function(..))).count();
        self.steps
            .insert(Step { source: Source::Function(function, steps), type_name })
            .filter(|_| operations < MAX_OPERATIONS)
    }

    pub(super) fn add_operand(&mut self, operand: Operand<'a>) -> Option<u8> {
        self.operands.insert(operand)
    }

    pub(super) fn add_scalar(&mut self, scalar: Scalar) -> Option<u8> {
        self.scalars.insert(scalar)
    }

    /// Adds what it lacks of `other`, and returns the step that is `other`'s result.
    fn merge(&mut self, other: &Self) -> Option<u8> {
        other.operands.iter().try_for_each(|operand| self.add_operand(operand).map(drop))?;
        let (mut moved, mut last) = ([0; MAX_STEPS], None);
        for (at, Step { source, type_name }) in other.steps.iter().enumerate() {
            let source = match source {
                Source::Items(slot) => Source::Items(self.add_operand(other.operands.get(slot))?),
                Source::PerRow(slot) => Source::PerRow(self.add_operand(other.operands.get(slot))?),
                Source::Scalar(slot) => Source::Scalar(self.add_scalar(other.scalars.get(slot))?),
                Source::Place(_) => source,
                Source::Function(function, steps) => {
                    Source::Function(function, steps.map(|step| Some(moved[usize::from(step?)])))
                }
            };
            moved[at] = self.steps.insert(Step { source, type_name })?;
            last = Some(moved[at]);
        }
        last.filter(|_| !other.is_too_large)
    }

    /// Writes bytes that determine the formula's source, and nothing of its buffers or scalars' values.
    pub(super) fn write_cache_key(&self, out: &mut impl Write) -> io::Result<()> {
        self.steps.iter().try_for_each(|Step { source, type_name }| {
            // Each step is four bytes and a type's name. The first byte is a function's, or else one of the last few.
            let bytes = match source {
                Source::Items(slot) => [u8::MAX, slot, 0, 0],
                Source::PerRow(slot) => [u8::MAX - 1, slot, 0, 0],
                Source::Scalar(slot) => [u8::MAX - 2, slot, 0, 0],
                Source::Place(place) => [u8::MAX - 3, place as u8, 0, 0],
                Source::Function(function, steps) => {
                    let [a, b, c] = steps.map(|step| step.unwrap_or(0));
                    [function as u8, a, b, c]
                }
            };
            [&bytes, type_name.as_bytes(), b" "].iter().try_for_each(|part| out.write_all(part))
        })
    }
}
