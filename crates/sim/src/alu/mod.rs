//! What each arithmetic instruction computes.

mod bits;
mod compare;
mod convert;
mod float;
mod integer;
mod lanewise;
mod rounding;

pub use integer::carry;
pub use lanewise::{Alu, Combine, copy, each, map1, map2, map3};

use crate::parse::Opcode;

/// The operation of an instruction with one output, if it is known.
pub fn operation(opcode: &mut Opcode) -> Option<Alu> {
    let ty = opcode.ty()?;
    match opcode.name {
        "mov" => Some(copy(ty.total_bits())),
        "selp" if ty.bits == 64 => map3(|a: u64, b: u64, choice: bool| if choice { a } else { b }).into(),
        "selp" => map3(|a: u32, b: u32, choice: bool| if choice { a } else { b }).into(),
        "cvt" => convert::operation(opcode),
        "set" => compare::set(opcode),
        "setp" => compare::predicate(opcode, ty, 0),
        _ if ty.is_float() => float::operation(opcode, ty),
        _ => integer::operation(opcode, ty).or_else(|| bits::operation(opcode, ty)),
    }
}

/// The comparison of a `setp` on the second element of a pair.
pub fn compare_upper(opcode: &mut Opcode) -> Option<Alu> {
    let ty = opcode.ty()?;
    compare::predicate(opcode, ty, ty.bits)
}

/// The operation of an `atom`, `red` or `redux`.
pub fn combine(opcode: &mut Opcode) -> Option<Combine> {
    let ty = opcode.ty()?;
    let name = opcode.take_any(&["add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"])?;
    if ty.is_float() {
        return float::combine(name, opcode, ty);
    }
    let rule: fn(i128, i128, i128) -> i128 = match name {
        "add" => |old, b, _| old + b,
        "min" => |old, b, _| old.min(b),
        "max" => |old, b, _| old.max(b),
        "and" => |old, b, _| old & b,
        "or" => |old, b, _| old | b,
        "xor" => |old, b, _| old ^ b,
        "exch" => |_, b, _| b,
        "cas" => |old, b, c| if old == b { c } else { old },
        "inc" => |old, b, _| if old >= b { 0 } else { old + 1 },
        _ => |old, b, _| if old == 0 || old > b { b } else { old - 1 },
    };
    Some(Box::new(move |old, b, c| rule(ty.integer(old), ty.integer(b), ty.integer(c)) as u64 & ty.mask()))
}
