//! Integer arithmetic.

use super::lanewise::{Alu, each, elementwise, map1, map2, map3};
use crate::parse::{Opcode, Type};

pub fn operation(opcode: &mut Opcode, ty: Type) -> Option<Alu> {
    let variant = match opcode.name {
        "mul" | "mad" | "mul24" | "mad24" => opcode.take_any(&["lo", "hi", "wide"])?,
        "add" | "sub" => opcode.take_any(&["sat"]).unwrap_or_default(),
        "min" | "max" => opcode.take_any(&["relu"]).unwrap_or_default(),
        _ => "",
    };
    vectorised(opcode.name, variant, ty).or_else(|| exact(opcode.name, variant, ty))
}

/// The common cases. Operations whose low bits depend only on their inputs' low bits serve narrower types too.
/// A `mul` is a `mad` whose missing operand reads as zero.
fn vectorised(name: &str, variant: &str, ty: Type) -> Option<Alu> {
    if ty.is_pair {
        return None;
    }
    Some(match (name, variant, ty.bits, ty.is_signed()) {
        ("add", "", 64, _) => map2(u64::wrapping_add),
        ("add", "", ..) => map2(u32::wrapping_add),
        ("sub", "", 64, _) => map2(u64::wrapping_sub),
        ("sub", "", ..) => map2(u32::wrapping_sub),
        ("neg", _, 64, _) => map1(u64::wrapping_neg),
        ("neg", ..) => map1(u32::wrapping_neg),
        ("mul" | "mad", "lo", 64, _) => map3(|a: u64, b: u64, c: u64| a.wrapping_mul(b).wrapping_add(c)),
        ("mul" | "mad", "lo", ..) => map3(|a: u32, b: u32, c: u32| a.wrapping_mul(b).wrapping_add(c)),
        ("mul" | "mad", "wide", 32, false) => {
            map3(|a: u32, b: u32, c: u64| c.wrapping_add(u64::from(a) * u64::from(b)))
        }
        ("mul" | "mad", "wide", 32, true) => map3(|a: i32, b: i32, c: i64| c.wrapping_add(i64::from(a) * i64::from(b))),
        ("mul", "wide", 16, false) => map2(|a: u16, b: u16| u32::from(a) * u32::from(b)),
        ("mul", "hi", 32, false) => map2(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        ("min", "", 32, false) => map2(u32::min),
        ("min", "", 32, true) => map2(i32::min),
        ("min", "", 64, false) => map2(u64::min),
        ("min", "", 64, true) => map2(i64::min),
        ("max", "", 32, false) => map2(u32::max),
        ("max", "", 32, true) => map2(i32::max),
        ("max", "", 64, false) => map2(u64::max),
        ("max", "", 64, true) => map2(i64::max),
        _ => return None,
    })
}

/// Everything else, computed in 128 bits.
fn exact(name: &str, variant: &str, ty: Type) -> Option<Alu> {
    let rule: fn(Type, i128, i128, i128) -> i128 = match (name, variant) {
        ("mul" | "mad", "wide") => {
            return Some(each(move |[a, b, c, _]| (ty.integer(a).wrapping_mul(ty.integer(b)) as u64).wrapping_add(c)));
        }
        ("mul" | "mad", "hi") => |ty, a, b, c| (a.wrapping_mul(b) >> ty.bits) + c,
        ("mul24" | "mad24", "lo") => |ty, a, b, c| product24(ty, a, b) + c,
        ("mul24" | "mad24", "hi") => |ty, a, b, c| (product24(ty, a, b) >> 16) + c,
        ("add", "") => |_, a, b, _| a + b,
        ("add", "sat") => |ty, a, b, _| ty.saturate(a + b),
        ("sub", "sat") => |ty, a, b, _| ty.saturate(a - b),
        // PTX leaves division by zero to the machine, which gives all ones.
        ("div", _) => |_, a, b, _| a.checked_div(b).unwrap_or(-1),
        ("rem", _) => |_, a, b, _| a.checked_rem(b).unwrap_or(-1),
        ("abs", _) => |_, a, _, _| a.abs(),
        ("sad", _) => |_, a, b, c| (a - b).abs() + c,
        ("min", "") => |_, a, b, _| a.min(b),
        ("max", "") => |_, a, b, _| a.max(b),
        ("min", "relu") => |_, a, b, _| a.min(b).max(0),
        ("max", "relu") => |_, a, b, _| a.max(b).max(0),
        _ => return None,
    };
    Some(each(elementwise(ty, move |[a, b, c, _]| rule(ty, ty.integer(a), ty.integer(b), ty.integer(c)) as u64)))
}

fn product24(ty: Type, a: i128, b: i128) -> i128 {
    let narrow = Type { bits: 24, ..ty };
    narrow.integer(a as u64) * narrow.integer(b as u64)
}

/// The result and the carry out of an extended-precision instruction. The carry in is the fourth input.
pub fn carry(opcode: &mut Opcode) -> Option<[Alu; 2]> {
    let ty = opcode.ty()?;
    let shift = if opcode.take_any(&["lo", "hi"]) == Some("hi") { ty.bits } else { 0 };
    let (multiplies, subtracts) = (opcode.name.starts_with("mad"), opcode.name.starts_with("sub"));
    let total = move |[a, b, c, carry]: [u64; 4]| {
        let product = (ty.integer(a).wrapping_mul(ty.integer(b)) >> shift) as u64;
        let [a, b] = if multiplies { [product, c] } else { [a, b] }.map(|term| i128::from(term & ty.mask()));
        if subtracts { a - b - i128::from(carry & 1) } else { a + b + i128::from(carry & 1) }
    };
    Some([each(move |inputs| total(inputs) as u64), each(move |inputs| (total(inputs) >> ty.bits) as u64)])
}
