//! `cvt`.

use super::float::Finish;
use super::lanewise::{Alu, copy, each, map1};
use super::rounding::{Format, Real, Rounding, half_to_single};
use crate::parse::{Kind, Opcode, Type};

pub fn operation(opcode: &mut Opcode) -> Option<Alu> {
    let &[to, from] = &opcode.types[..] else { return None };
    if !to.is_float() && !from.is_float() {
        return Some(between_integers(to, from, opcode.take("sat")));
    }
    let to_integer = opcode.choose(&Rounding::TO_INTEGER);
    let stays_finite = opcode.take("satfinite");
    let finish = Finish::take(opcode);
    if finish == Finish::PLAIN && to_integer.is_none() && to == Type::F32 {
        match (from.kind, from.bits) {
            (Kind::Float, 16) => return Some(map1(half_to_single)),
            (Kind::BrainFloat, 16) => return Some(map1(|a: u32| a << 16)),
            (Kind::Unsigned, 32) => return Some(map1(|a: u32| a as f32)),
            (Kind::Signed, 32) => return Some(map1(|a: i32| a as f32)),
            _ => {}
        }
    }

    // Here `.ftz` applies to single precision alone.
    let [target, source] = [to, from].map(|ty| Format::of(ty).map(|it| it.flushing(finish.flushes && ty.bits == 32)));
    let read = move |bits: u64| match source {
        Some(format) => Real::from(to_integer.map_or(format.decode(bits), |it| it.to_integer(format.decode(bits)))),
        None => {
            let nearest = from.integer(bits) as f64;
            Real { nearest, error: (from.integer(bits) - nearest as i128) as f64 }
        }
    };
    let Some(format) = target else {
        // NaN becomes zero, except that it sets the top bit alone when either side has 64 bits.
        let nan = if from.bits == 64 || to.bits == 64 { to.integer(1 << (to.bits - 1)) } else { 0 };
        return Some(each(move |[a, ..]| match read(a).nearest {
            value if value.is_nan() => nan as u64,
            value => to.saturate(value as i128) as u64,
        }));
    };
    let convert = move |bits| {
        let result = finish.encode(format, read(bits));
        result - u64::from(stays_finite && result & !format.sign() == format.infinity())
    };
    Some(if to.is_pair {
        each(move |[a, b, ..]| convert(a) << to.bits | convert(b))
    } else {
        each(move |[a, ..]| convert(a))
    })
}

fn between_integers(to: Type, from: Type, saturates: bool) -> Alu {
    if saturates {
        return each(move |[a, ..]| to.saturate(from.integer(a)) as u64);
    }
    // The narrower type decides, since a result is extended to the width of its register.
    let narrow = if to.bits <= from.bits { to } else { from };
    let unused = 32_u32.saturating_sub(narrow.bits);
    match (to.bits, narrow.bits, narrow.is_signed()) {
        (_, 64, _) => copy(64),
        (64, _, true) => map1(move |a: i32| i64::from(a << unused >> unused)),
        (64, _, false) => map1(move |a: u32| u64::from(a << unused >> unused)),
        (_, _, true) => map1(move |a: i32| a << unused >> unused),
        (_, _, false) => map1(move |a: u32| a << unused >> unused),
    }
}
