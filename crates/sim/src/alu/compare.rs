//! Comparisons.

use super::lanewise::{Alu, Scalar, each, elementwise, map2};
use super::rounding::Format;
use crate::parse::{Kind, Opcode, Type};

const LESS: u32 = 1;
const EQUAL: u32 = 2;
const GREATER: u32 = 4;
const UNORDERED: u32 = 8;

/// Each comparison, as the outcomes for which it holds.
const COMPARISONS: [(&str, u32); 18] = [
    ("eq", EQUAL),
    ("ne", LESS | GREATER),
    ("lt", LESS),
    ("le", LESS | EQUAL),
    ("gt", GREATER),
    ("ge", GREATER | EQUAL),
    ("lo", LESS),
    ("ls", LESS | EQUAL),
    ("hi", GREATER),
    ("hs", GREATER | EQUAL),
    ("equ", UNORDERED | EQUAL),
    ("neu", UNORDERED | LESS | GREATER),
    ("ltu", UNORDERED | LESS),
    ("leu", UNORDERED | LESS | EQUAL),
    ("gtu", UNORDERED | GREATER),
    ("geu", UNORDERED | GREATER | EQUAL),
    ("num", LESS | EQUAL | GREATER),
    ("nan", UNORDERED),
];

#[inline(always)]
fn holds<T: PartialOrd>(outcomes: u32, a: T, b: T) -> bool {
    let outcome = match () {
        () if a < b => LESS,
        () if a == b => EQUAL,
        () if a > b => GREATER,
        () => UNORDERED,
    };
    outcomes & outcome != 0
}

fn vectorised<T: Scalar + PartialOrd>(outcomes: u32) -> Alu {
    map2(move |a: T, b: T| holds(outcomes, a, b))
}

/// Compares one element of any type.
fn general(outcomes: u32, ty: Type, flushes: bool) -> impl Fn(u64, u64) -> bool {
    let format = Format::of(ty).map(|format| format.flushing(flushes));
    move |a, b| match format {
        Some(format) => holds(outcomes, format.decode(a), format.decode(b)),
        None => holds(outcomes, ty.integer(a), ty.integer(b)),
    }
}

/// `setp`, on the elements that start at bit `shift`.
pub fn predicate(opcode: &mut Opcode, ty: Type, shift: u32) -> Option<Alu> {
    let outcomes = opcode.choose(&COMPARISONS)?;
    let flushes = opcode.take("ftz");
    Some(match (ty.kind, ty.bits) {
        (Kind::Unsigned, 16) => vectorised::<u16>(outcomes),
        (Kind::Unsigned, 32) => vectorised::<u32>(outcomes),
        (Kind::Unsigned, 64) => vectorised::<u64>(outcomes),
        (Kind::Signed, 16) => vectorised::<i16>(outcomes),
        (Kind::Signed, 32) => vectorised::<i32>(outcomes),
        (Kind::Signed, 64) => vectorised::<i64>(outcomes),
        (Kind::Float, 32) if !flushes => vectorised::<f32>(outcomes),
        (Kind::Float, 64) => vectorised::<f64>(outcomes),
        _ => {
            let test = general(outcomes, ty, flushes);
            each(move |[a, b, ..]| test(a >> shift, b >> shift).into())
        }
    })
}

/// `set`, which writes 1.0 or all ones for true.
pub fn set(opcode: &mut Opcode) -> Option<Alu> {
    let &[to, from] = &opcode.types[..] else { return None };
    let test = general(opcode.choose(&COMPARISONS)?, from, opcode.take("ftz"));
    let truth = Format::of(to).map_or(u64::MAX, |format| format.nearest(1.0));
    let element = move |[a, b, ..]: [u64; 4]| if test(a, b) { truth } else { 0 };
    Some(if from.is_pair { each(elementwise(from, element)) } else { each(element) })
}
