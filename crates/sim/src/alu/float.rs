//! Floating-point arithmetic. The approximate instructions return the rounded true value.

use super::lanewise::{Alu, Combine, each, elementwise, map1, map2, map3};
use super::rounding::{Format, Real, Rounding};
use crate::parse::{Opcode, Type};

/// How a result is finished.
#[derive(Clone, Copy, PartialEq)]
pub struct Finish {
    pub rounding: Rounding,
    pub flushes: bool,
    saturates: bool,
    rectifies: bool,
}

impl Finish {
    pub const PLAIN: Self = Self { rounding: Rounding::Nearest, flushes: false, saturates: false, rectifies: false };

    pub fn take(opcode: &mut Opcode) -> Self {
        Self {
            rounding: opcode.choose(&Rounding::TO_FLOAT).unwrap_or(Rounding::Nearest),
            flushes: opcode.take("ftz"),
            saturates: opcode.take("sat"),
            rectifies: opcode.take("relu"),
        }
    }

    pub fn encode(self, format: Format, real: Real) -> u64 {
        let real = match real.nearest {
            value if self.saturates && value > 1.0 => 1.0.into(),
            value if self.saturates && (value.is_nan() || value <= 0.0) => 0.0.into(),
            value if self.rectifies && value <= 0.0 => 0.0.into(),
            _ => real,
        };
        format.encode(real, self.rounding)
    }
}

pub fn operation(opcode: &mut Opcode, ty: Type) -> Option<Alu> {
    opcode.take_any(&["approx", "full"]);
    let finish = Finish::take(opcode);
    let format = Format::of(ty)?.flushing(finish.flushes);
    let sign = format.sign();
    Some(match opcode.name {
        "min" | "max" => extremum(opcode, ty, format, finish),
        "abs" if ty == Type::F32 && finish == Finish::PLAIN => map1(f32::abs),
        "abs" => each(elementwise(ty, move |[a, ..]| format.flush(a) & !sign)),
        "neg" => each(elementwise(ty, move |[a, ..]| format.flush(a) ^ sign)),
        "copysign" => each(move |[a, b, ..]| a & sign | b & !sign),
        "testp" => classify(opcode, format)?,
        name => match vectorised(name, ty).filter(|_| finish == Finish::PLAIN) {
            Some(alu) => alu,
            None => {
                let rule = rule(name, finish.rounding)?;
                each(elementwise(ty, move |[a, b, c, _]| {
                    finish.encode(format, rule(format.decode(a), format.decode(b), format.decode(c)))
                }))
            }
        },
    })
}

fn vectorised(name: &str, ty: Type) -> Option<Alu> {
    Some(match (name, ty) {
        ("add", Type::F32) => map2(|a: f32, b: f32| a + b),
        ("sub", Type::F32) => map2(|a: f32, b: f32| a - b),
        ("mul", Type::F32) => map2(|a: f32, b: f32| a * b),
        ("div", Type::F32) => map2(|a: f32, b: f32| a / b),
        ("fma", Type::F32) => map3(f32::mul_add),
        ("add", Type::F64) => map2(|a: f64, b: f64| a + b),
        ("mul", Type::F64) => map2(|a: f64, b: f64| a * b),
        ("fma", Type::F64) => map3(f64::mul_add),
        _ => return None,
    })
}

fn rule(name: &str, rounding: Rounding) -> Option<fn(f64, f64, f64) -> Real> {
    // Rounding down, a sum that cancels is -0: the negation of what the negated terms give.
    let is_down = rounding == Rounding::Down;
    Some(match name {
        "add" if is_down => |a, b, _| negate(sum(-a, -b)),
        "sub" if is_down => |a, b, _| negate(sum(-a, b)),
        "fma" | "mad" if is_down => |a, b, c| negate(fused(-a, b, -c)),
        "add" => |a, b, _| sum(a, b),
        "sub" => |a, b, _| sum(a, -b),
        "fma" | "mad" => fused,
        "mul" => |a, b, _| product(a, b),
        "div" => |a, b, _| quotient(a, b),
        "rcp" => |a, _, _| quotient(1.0, a),
        "sqrt" => |a, _, _| Real { nearest: a.sqrt(), error: (-a.sqrt()).mul_add(a.sqrt(), a) },
        "rsqrt" => |a, _, _| a.sqrt().recip().into(),
        "ex2" => |a, _, _| a.exp2().into(),
        "lg2" => |a, _, _| a.log2().into(),
        "sin" => |a, _, _| a.sin().into(),
        "cos" => |a, _, _| a.cos().into(),
        "tanh" => |a, _, _| a.tanh().into(),
        _ => return None,
    })
}

fn negate(real: Real) -> Real {
    Real { nearest: -real.nearest, error: -real.error }
}

/// Knuth's two-sum.
fn sum(a: f64, b: f64) -> Real {
    let nearest = a + b;
    let from_b = nearest - a;
    Real { nearest, error: (a - (nearest - from_b)) + (b - from_b) }
}

fn product(a: f64, b: f64) -> Real {
    Real { nearest: a * b, error: a.mul_add(b, -(a * b)) }
}

fn fused(a: f64, b: f64, c: f64) -> Real {
    let (nearest, product) = (a.mul_add(b, c), product(a, b));
    let total = sum(product.nearest, c);
    Real { nearest, error: (total.nearest - nearest) + (total.error + product.error) }
}

fn quotient(a: f64, b: f64) -> Real {
    Real { nearest: a / b, error: (-a / b).mul_add(b, a) * b.signum() }
}

/// The lesser or greater, with -0 below +0. A NaN wins if it propagates, and loses otherwise.
#[inline(always)]
fn pick<T: PartialOrd + Copy + Into<f64>>(is_max: bool, propagates_nan: bool, a: T, b: T) -> T {
    let (x, y): (f64, f64) = (a.into(), b.into());
    let takes_a = match () {
        () if x.is_nan() => propagates_nan,
        () if y.is_nan() => !propagates_nan,
        () if a == b => x.is_sign_positive() == is_max,
        () => (a > b) == is_max,
    };
    if takes_a { a } else { b }
}

fn extremum(opcode: &mut Opcode, ty: Type, format: Format, finish: Finish) -> Alu {
    let (is_max, propagates_nan) = (opcode.name == "max", opcode.take("NaN"));
    if ty == Type::F32 && finish == Finish::PLAIN {
        return map2(move |a: f32, b: f32| pick(is_max, propagates_nan, a, b));
    }
    each(elementwise(ty, move |[a, b, ..]| {
        format.nearest(pick(is_max, propagates_nan, format.decode(a), format.decode(b)))
    }))
}

fn classify(opcode: &mut Opcode, format: Format) -> Option<Alu> {
    let class = opcode.take_any(&["finite", "infinite", "number", "notanumber", "normal", "subnormal"])?;
    let (infinity, max) = (format.infinity(), format.sign() - 1);
    let least_normal = format.sign() - infinity;
    let (magnitudes, includes_zero) = match class {
        "finite" => (0..=infinity - 1, true),
        "infinite" => (infinity..=infinity, false),
        "number" => (0..=infinity, true),
        "notanumber" => (infinity + 1..=max, false),
        "normal" => (least_normal..=infinity - 1, true),
        _ => (1..=least_normal - 1, false),
    };
    Some(each(move |[a, ..]| (magnitudes.contains(&(a & max)) || includes_zero && a & max == 0).into()))
}

pub fn combine(name: &str, opcode: &mut Opcode, ty: Type) -> Option<Combine> {
    opcode.take("noftz");
    let (format, propagates_nan) = (Format::of(ty)?, opcode.take("NaN"));
    let is_max = match name {
        "add" => None,
        "min" | "max" => Some(name == "max"),
        _ => return None,
    };
    let element = elementwise(ty, move |[a, b, ..]| {
        let (a, b) = (format.decode(a), format.decode(b));
        format.encode(is_max.map_or(sum(a, b), |is_max| pick(is_max, propagates_nan, a, b).into()), Rounding::Nearest)
    });
    Some(Box::new(move |old, b, _| element([old, b, 0, 0])))
}
