//! Logic, shifts and bit fields.

use super::lanewise::{Alu, each, map1, map2, map3};
use crate::parse::{Opcode, Type};

const NOT_FOUND: u64 = u32::MAX as u64;

pub fn operation(opcode: &mut Opcode, ty: Type) -> Option<Alu> {
    Some(match (opcode.name, ty.bits, ty.is_signed()) {
        ("and", 64, _) => map2(|a: u64, b: u64| a & b),
        ("and", ..) => map2(|a: u32, b: u32| a & b),
        ("or", 64, _) => map2(|a: u64, b: u64| a | b),
        ("or", ..) => map2(|a: u32, b: u32| a | b),
        ("xor", 64, _) => map2(|a: u64, b: u64| a ^ b),
        ("xor", ..) => map2(|a: u32, b: u32| a ^ b),
        ("not", 64, _) => map1(|a: u64| !a),
        ("not", ..) => map1(|a: u32| !a),
        ("cnot", ..) => each(move |[a, ..]| (a & ty.mask() == 0).into()),
        ("lop3", ..) => each(lookup_table),
        ("shl", 64, _) => map2(u64::unbounded_shl),
        ("shl", ..) => map2(u32::unbounded_shl),
        ("shr", 64, false) => map2(u64::unbounded_shr),
        ("shr", 64, true) => map2(i64::unbounded_shr),
        ("shr", 32, false) => map2(u32::unbounded_shr),
        ("shr", 32, true) => map2(i32::unbounded_shr),
        ("shr", 16, false) => map2(|a: u16, by| u32::from(a).unbounded_shr(by)),
        ("shr", 16, true) => map2(|a: i16, by| i32::from(a).unbounded_shr(by)),
        ("shf", ..) => funnel_shift(opcode)?,
        ("popc", 64, _) => map1(u64::count_ones),
        ("popc", ..) => map1(u32::count_ones),
        ("clz", 64, _) => map1(u64::leading_zeros),
        ("clz", ..) => map1(u32::leading_zeros),
        ("brev", 64, _) => map1(u64::reverse_bits),
        ("brev", ..) => map1(u32::reverse_bits),
        ("bfe", 32, false) => {
            map3(|a: u32, at: u8, len: u8| a.unbounded_shr(at.into()) & !u32::MAX.unbounded_shl(len.into()))
        }
        ("bfe", ..) => {
            each(move |[a, at, len, _]| extend((ty.integer(a) >> (at as u8).min(64)) as u64, (len as u8).into(), ty))
        }
        ("bfi", ..) => each(|[field, base, at, len]| {
            let place = ones((len as u8).into()).unbounded_shl((at as u8).into());
            base & !place | field.unbounded_shl((at as u8).into()) & place
        }),
        ("bfind", ..) => find_highest(opcode.take("shiftamt"), ty),
        ("fns", ..) => each(|[mask, base, offset, _]| find_nth(mask as u32, base as u32, offset as i32)),
        ("prmt", ..) => map3(permute),
        ("szext", ..) => {
            let limit = amount_limit(opcode)?;
            each(move |[a, len, ..]| extend(a, limit(len as u32), ty))
        }
        ("bmsk", ..) => {
            let limit = amount_limit(opcode)?;
            each(move |[at, len, ..]| ones(limit(len as u32)) << limit(at as u32))
        }
        ("dp4a", ..) => {
            let [left, right] = [*opcode.types.first()?, ty].map(|ty| Type { bits: 8, ..ty });
            each(move |[a, b, c, _]| {
                let products = (0..4).map(|byte| left.integer(a >> (8 * byte)) * right.integer(b >> (8 * byte)));
                (products.sum::<i128>() as u64).wrapping_add(c)
            })
        }
        _ => return None,
    })
}

fn ones(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

/// Extends the low `len` bits, by sign if `ty` has one.
fn extend(value: u64, len: u32, ty: Type) -> u64 {
    if len == 0 { 0 } else { Type { bits: len.min(64), ..ty }.integer(value) as u64 }
}

/// How an amount of 32 or more is read.
fn amount_limit(opcode: &mut Opcode) -> Option<impl Fn(u32) -> u32 + use<>> {
    let wraps = opcode.choose(&[("wrap", true), ("clamp", false)])?;
    Some(move |amount: u32| if wraps { amount % 32 } else { amount.min(32) })
}

fn funnel_shift(opcode: &mut Opcode) -> Option<Alu> {
    let is_left = opcode.choose(&[("l", true), ("r", false)])?;
    let limit = amount_limit(opcode)?;
    Some(map3(move |low: u32, high: u32, amount: u32| {
        let right = if is_left { 32 - limit(amount) } else { limit(amount) };
        low.unbounded_shr(right) | high.unbounded_shl(32 - right)
    }))
}

fn lookup_table([a, b, c, table]: [u64; 4]) -> u64 {
    let pick = |input: u64, wanted: u32| if wanted != 0 { input } else { !input };
    (0..8)
        .filter(|row| table >> row & 1 != 0)
        .fold(0, |sum, row| sum | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1))
}

fn permute(low: u32, high: u32, selectors: u32) -> u32 {
    (0..4).fold(0, |result, index| {
        let selector = selectors >> (4 * index);
        let byte = (if selector & 4 == 0 { low } else { high }) >> (8 * (selector & 3)) & 0xff;
        result | (if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff }) << (8 * index)
    })
}

/// The highest bit that differs from the sign, or the shift that would bring it to the top.
fn find_highest(as_shift: bool, ty: Type) -> Alu {
    each(move |[a, ..]| {
        let value = ty.integer(a);
        let position = (if value < 0 { !value } else { value }).checked_ilog2();
        position.map_or(NOT_FOUND, |position| if as_shift { ty.bits - 1 - position } else { position }.into())
    })
}

fn find_nth(mask: u32, base: u32, offset: i32) -> u64 {
    let is_set = |bit: &u32| mask.unbounded_shr(*bit) & 1 != 0;
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(offset as usize - 1),
        _ => (0..=base.min(31)).rev().filter(is_set).nth(offset.unsigned_abs() as usize - 1),
    };
    found.map_or(NOT_FOUND, u64::from)
}
