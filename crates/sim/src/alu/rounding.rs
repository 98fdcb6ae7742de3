//! Floating-point formats, and rounding into them in any direction.

use crate::parse::{Kind, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub const TO_FLOAT: [(&str, Self); 4] =
        [("rn", Self::Nearest), ("rz", Self::Zero), ("rm", Self::Down), ("rp", Self::Up)];
    pub const TO_INTEGER: [(&str, Self); 4] =
        [("rni", Self::Nearest), ("rzi", Self::Zero), ("rmi", Self::Down), ("rpi", Self::Up)];

    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// A real number, as the nearest double and what that leaves out. Only the sign of `error` matters.
#[derive(Clone, Copy)]
pub struct Real {
    pub nearest: f64,
    pub error: f64,
}

impl From<f64> for Real {
    fn from(nearest: f64) -> Self {
        Self { nearest, error: 0.0 }
    }
}

impl Real {
    /// The neighbour of `nearest` on the side of the true value, if that is not exact.
    fn other_neighbour(self) -> Option<f64> {
        match self.error {
            error if error > 0.0 => Some(self.nearest.next_up()),
            error if error < 0.0 => Some(self.nearest.next_down()),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Format {
    bits: u32,
    fraction_bits: u32,
    /// Whether subnormals count as zero.
    flushes: bool,
}

impl Format {
    pub fn of(ty: Type) -> Option<Self> {
        let fraction_bits = match (ty.kind, ty.bits) {
            (Kind::BrainFloat, _) => 7,
            (Kind::Float, 16) => 10,
            (Kind::Float, 32) => 23,
            (Kind::Float, _) => 52,
            _ => return None,
        };
        Some(Self { bits: ty.bits, fraction_bits, flushes: false })
    }

    pub fn flushing(self, flushes: bool) -> Self {
        Self { flushes, ..self }
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits - 1)
    }

    pub fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits)
    }

    /// The exponent of the smallest normal number.
    fn min_exponent(self) -> i32 {
        2 - (1 << (self.bits - self.fraction_bits - 2))
    }

    pub fn flush(self, bits: u64) -> u64 {
        if self.flushes && bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    pub fn decode(self, bits: u64) -> f64 {
        let bits = self.flush(bits);
        match (self.bits, self.fraction_bits) {
            (64, _) => f64::from_bits(bits),
            (32, _) => f32::from_bits(bits as u32).into(),
            (_, 7) => f32::from_bits((bits as u32) << 16).into(),
            _ => half_to_single(bits as u16).into(),
        }
    }

    pub fn nearest(self, value: f64) -> u64 {
        self.encode(value.into(), Rounding::Nearest)
    }

    pub fn encode(self, real: Real, rounding: Rounding) -> u64 {
        if self.bits == 64 {
            let (nearest, other) = (real.nearest, real.other_neighbour().unwrap_or(real.nearest));
            let takes_other = match rounding {
                Rounding::Nearest => false,
                Rounding::Zero => other.abs() < nearest.abs(),
                Rounding::Down => other < nearest,
                Rounding::Up => other > nearest,
            };
            return self.flush(if takes_other { other } else { nearest }.to_bits());
        }
        if real.nearest.is_nan() {
            return self.sign() - 1;
        }
        // Of two inexact neighbours, the odd one can be rounded again with no double-rounding error.
        let value = real.other_neighbour().filter(|other| other.to_bits() & 1 == 1).unwrap_or(real.nearest);
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        self.flush(sign | self.encode_magnitude(value, rounding))
    }

    fn encode_magnitude(self, value: f64, rounding: Rounding) -> u64 {
        if value.is_infinite() {
            return self.infinity();
        }
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(self.min_exponent());
        let units = rounding.to_integer(value * power_of_two(self.fraction_bits as i32 - exponent)).abs() as u64;
        // The leading bit of `units` carries into the exponent field, as does rounding up to the next power of two.
        let bits = (((exponent - self.min_exponent()) as u64) << self.fraction_bits) + units;
        let can_overflow = rounding.to_integer(0.75_f64.copysign(value)) != 0.0;
        bits.min(self.infinity() - u64::from(!can_overflow))
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[inline(always)]
pub fn half_to_single(bits: u16) -> f32 {
    let (sign, magnitude) = (u32::from(bits & 0x8000) << 16, u32::from(bits & 0x7fff));
    let value = match magnitude {
        ..0x400 => (magnitude as f32 / (1 << 24) as f32).to_bits(),
        0x400..0x7c00 => (magnitude << 13) + ((127 - 15) << 23),
        _ => magnitude << 13 | f32::INFINITY.to_bits(),
    };
    f32::from_bits(sign | value)
}
