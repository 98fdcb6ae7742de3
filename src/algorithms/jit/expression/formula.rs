//! An expression without its type: a list of steps, each of which uses earlier ones.
//!
//! It lives in fixed arrays, so that building and running one allocates nothing.

use std::io::{self, Write};
use std::num::NonZeroU64;
use std::ptr;

use super::function::Function;
use crate::Error;
use crate::algorithms::common::sizes::VECTOR_BYTES;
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
    PerColumn(&'a dyn Read),
    /// A buffer of any length, which is read at computed indices.
    Table(&'a dyn Read),
    /// The items that an in-place transform replaces.
    Replaced,
    Length(usize),
}

impl PartialEq for Operand<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Items(a, _), Self::Items(b, _))
            | (Self::PerRow(a), Self::PerRow(b))
            | (Self::PerColumn(a), Self::PerColumn(b))
            | (Self::Table(a), Self::Table(b)) => ptr::eq(a, b),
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

/// A field of `Place` in `device/jit/evaluate.cuh`.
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
    /// A whole buffer and its length, for a function to index. The step's type is that of the items.
    Table(u8),
    Scalar(u8),
    Place(Place),
    Function(Function, [Option<u8>; 3]),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Step {
    pub source: Source,
    pub type_name: &'static &'static str,
}

/// What a formula can have too many of.
#[derive(Clone, Copy)]
pub(super) enum Limit {
    Operations,
    Buffers,
    Scalars,
}

impl From<Limit> for Error {
    fn from(limit: Limit) -> Self {
        let expected = match limit {
            Limit::Operations => "within 64 operations",
            Limit::Buffers => "within 8 buffers, of which `with_len` takes one",
            Limit::Scalars => "within 64 scalars",
        };
        Error::InvalidArgument { what: "an expression", expected }
    }
}

#[derive(Clone, Copy)]
pub struct Formula<'a> {
    /// The last is the result.
    pub(super) steps: Set<Step, MAX_STEPS>,
    pub(super) operands: Set<Operand<'a>, { EXPRESSION_BUFFERS as usize }>,
    pub(super) scalars: Set<Scalar, { EXPRESSION_SCALARS as usize }>,
    /// The first limit that was passed. Operators cannot fail, so this waits for a call to report it.
    pub(super) within_limits: Result<(), Limit>,
}

impl<'a> Formula<'a> {
    const EMPTY: Self = Self { steps: Set::EMPTY, operands: Set::EMPTY, scalars: Set::EMPTY, within_limits: Ok(()) };

    /// A formula of one step, whose operand or scalar `source` adds.
    pub(super) fn leaf(
        type_name: &'static &'static str,
        source: impl FnOnce(&mut Self) -> Result<Source, Limit>,
    ) -> Self {
        Self::EMPTY.extended(|formula| source(formula).and_then(|source| formula.add_step(Step { source, type_name })))
    }

    /// Reads a buffer's items as unsigned integers of so many bytes.
    pub(super) fn of_bits(items: &'a dyn Read, bytes: usize) -> Self {
        static NAMES: [&str; 4] = ["u8", "u16", "u32", "u64"];
        let source = |formula: &mut Self| formula.add_operand(Operand::Items(items, bytes)).map(Source::Items);
        Self::leaf(&NAMES[bytes.ilog2() as usize], source)
    }

    /// The bytes in an item of each buffer that is read item by item.
    fn widths(&self) -> impl Iterator<Item = usize> {
        self.operands
            .iter()
            .filter_map(|operand| if let Operand::Items(_, bytes) = operand { Some(bytes) } else { None })
    }

    /// How many bytes those buffers hold for each item.
    pub(crate) fn bytes_read(&self) -> usize {
        self.widths().sum()
    }

    /// How many items fill a vector of the widest of those buffers, or of results of so many bytes.
    pub(crate) fn vector_items(&self, result_bytes: usize) -> usize {
        (VECTOR_BYTES as usize / self.widths().fold(result_bytes.next_power_of_two(), usize::max)).max(1)
    }

    /// There is at least one argument.
    pub(super) fn function(function: Function, type_name: &'static &'static str, arguments: &[&Self]) -> Self {
        arguments[0].extended(|formula| {
            let mut steps = [Some(formula.last_step()), None, None];
            for (step, other) in steps[1..].iter_mut().zip(&arguments[1..]) {
                *step = Some(formula.merge(other)?);
            }
            formula.add_step(Step { source: Source::Function(function, steps), type_name })
        })
    }

    /// This formula with whatever `add` adds to it, unless it is past a limit already.
    pub(super) fn extended<R>(mut self, add: impl FnOnce(&mut Self) -> Result<R, Limit>) -> Self {
        self.within_limits = self.within_limits.and_then(|()| add(&mut self).map(drop));
        self
    }

    pub(super) fn add_operand(&mut self, operand: Operand<'a>) -> Result<u8, Limit> {
        self.operands.insert(operand).ok_or(Limit::Buffers)
    }

    pub(super) fn add_scalar(&mut self, scalar: Scalar) -> Result<u8, Limit> {
        self.scalars.insert(scalar).ok_or(Limit::Scalars)
    }

    fn add_step(&mut self, step: Step) -> Result<u8, Limit> {
        let at = self.steps.insert(step).ok_or(Limit::Operations)?;
        let operations = || self.steps.iter().filter(|step| matches!(step.source, Source::Function(..))).count();
        if usize::from(at) < MAX_OPERATIONS || operations() <= MAX_OPERATIONS { Ok(at) } else { Err(Limit::Operations) }
    }

    fn last_step(&self) -> u8 {
        self.steps.iter().count() as u8 - 1
    }

    /// Adds what it lacks of `other`, and returns the step that is `other`'s result.
    fn merge(&mut self, other: &Self) -> Result<u8, Limit> {
        other.within_limits?;
        other.operands.iter().try_for_each(|operand| self.add_operand(operand).map(drop))?;
        let mut moved = [0; MAX_STEPS];
        for (at, Step { source, type_name }) in other.steps.iter().enumerate() {
            let source = match source {
                Source::Items(slot) => Source::Items(self.add_operand(other.operands.get(slot))?),
                Source::PerRow(slot) => Source::PerRow(self.add_operand(other.operands.get(slot))?),
                Source::Table(slot) => Source::Table(self.add_operand(other.operands.get(slot))?),
                Source::Scalar(slot) => Source::Scalar(self.add_scalar(other.scalars.get(slot))?),
                Source::Place(_) => source,
                Source::Function(function, steps) => {
                    Source::Function(function, steps.map(|step| Some(moved[usize::from(step?)])))
                }
            };
            moved[at] = self.add_step(Step { source, type_name })?;
        }
        Ok(moved[usize::from(other.last_step())])
    }

    /// Writes bytes that determine the formula's source, and nothing of its buffers or scalars' values.
    pub(crate) fn write_cache_key(&self, out: &mut impl Write) -> io::Result<()> {
        // These set it apart from the text or the formula before it.
        out.write_all(&[0, self.last_step()])?;
        self.steps.iter().try_for_each(|Step { source, type_name }| {
            // Each step is four bytes and a type's name. The first byte is a function's, or else one of the last few.
            let bytes = match source {
                Source::Items(slot) => [u8::MAX, slot, 0, 0],
                Source::PerRow(slot) => [u8::MAX - 1, slot, 0, 0],
                Source::Scalar(slot) => [u8::MAX - 2, slot, 0, 0],
                Source::Place(place) => [u8::MAX - 3, place as u8, 0, 0],
                Source::Table(slot) => [u8::MAX - 4, slot, 0, 0],
                Source::Function(function, steps) => {
                    let [a, b, c] = steps.map(|step| step.unwrap_or(u8::MAX));
                    [function as u8, a, b, c]
                }
            };
            [&bytes, type_name.as_bytes(), b" "].iter().try_for_each(|part| out.write_all(part))
        })
    }
}
