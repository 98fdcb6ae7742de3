//! The built-in operators, and the types that their results may have.

use half::{bf16, f16};
use num_traits::AsPrimitive;

use crate::runtime::abi::{self, MonoidArguments};
use crate::types::element::{Kind, Type};
use crate::{Element, Error, Result};

/// What [`Gpu::reduce`](crate::Gpu::reduce) and [`Gpu::scan`](crate::Gpu::scan) combine items with.
///
/// Each has an identity, which is the result for an empty segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Op {
    /// Integers wrap. `f16` and `bf16` are added as `f32`, and each result is rounded once.
    Sum,
    /// Wraps and rounds as a sum does.
    Product,
    /// The first of the least items, or the first NaN, with its own bits. The identity is +∞ or the largest integer.
    Min,
    /// The first of the greatest items, or the first NaN, with its own bits. The identity is −∞ or the least integer.
    Max,
    /// Bitwise, for integers.
    And,
    /// Bitwise, for integers.
    Or,
    /// Bitwise, for integers.
    Xor,
}

/// A type for the sums and products of `T`: `T` itself, or one of these wider ones.
///
/// | `T` | Wider |
/// |---|---|
/// | `u8` | `u32`, `u64` |
/// | `u32` | `u64` |
/// | `i32` | `i64` |
/// | `f16`, `bf16` | `f32` |
pub trait Holds<T: Element>: Element + sealed::Widened<T> {}

pub(crate) mod sealed {
    pub trait Widened<T> {
        fn widened(item: T) -> Self;
    }
}

impl<T: Element> Holds<T> for T {}
impl<T: Element> sealed::Widened<T> for T {
    fn widened(item: T) -> T {
        item
    }
}

macro_rules! wider {
    ($($item:ty => $result:ty),*) => {$(
        impl Holds<$item> for $result {}
        impl sealed::Widened<$item> for $result {
            fn widened(item: $item) -> Self {
                item.as_()
            }
        }
    )*};
}

wider!(u8 => u32, u8 => u64, u32 => u64, i32 => i64, f16 => f32, bf16 => f32);

pub(crate) fn bits_of<T: Element>(value: T) -> u64 {
    bytemuck::bytes_of(&value).iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

impl Type {
    pub(crate) fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float { .. })
    }

    /// What the arithmetic kernels call this type. Wrapping integers need no sign.
    pub(crate) fn arithmetic(self) -> &'static str {
        if self.is_float() { self.name } else { self.unsigned() }
    }

    /// The type that results of this type are accumulated in.
    pub(crate) fn total(self) -> Self {
        use crate::types::element::sealed::Typed;
        match self.bytes {
            4.. => self,
            _ if self.is_float() => f32::TYPE,
            _ => u32::TYPE,
        }
    }

    /// The bits of a value of this type, as those of its [`total`](Self::total).
    pub(crate) fn total_bits(self, bits: u64) -> u64 {
        match self.name {
            "f16" => bits_of(f16::from_bits(bits as u16).to_f32()),
            "bf16" => bits << 16,
            _ => bits,
        }
    }
}

impl Op {
    /// Whether the result is one of the items.
    pub(crate) fn selects(self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }

    /// How a kernel applies this operator to `item`s, for results of type `result`.
    pub(crate) fn arguments(self, item: Type, result: Type) -> Result<MonoidArguments> {
        let is_arithmetic = matches!(self, Self::Sum | Self::Product);
        Error::check(is_arithmetic || item == result, "the operator", "a sum or a product, for a wider result")?;
        Error::check(
            is_arithmetic || self.selects() || !item.is_float(),
            "the items",
            "integers, for a bitwise operator",
        )?;

        let order = item.order(false);
        let (least, mirror) = match item.kind {
            Kind::Float { infinity } => (order.sign | infinity, order.sign),
            _ => (order.sign, item.order(true).flip),
        };
        let one = match result.total().name {
            "f32" => bits_of(1f32),
            "f64" => bits_of(1f64),
            _ => 1,
        };
        let (op, identity, mirror) = match self {
            Self::Sum => (abi::OP_SUM, 0, 0),
            Self::Product => (abi::OP_PRODUCT, one, 0),
            Self::And => (abi::OP_AND, u64::MAX, 0),
            Self::Or => (abi::OP_OR, 0, 0),
            Self::Xor => (abi::OP_XOR, 0, 0),
            Self::Max => (0, least, 0),
            // The mirror is repeated for each item that a u64 holds.
            Self::Min => (0, least ^ mirror, mirror * (u64::MAX / item.order(true).flip)),
        };
        Ok(MonoidArguments { order, op, identity, mirror, result_bytes: result.bytes as u32, ..Default::default() })
    }
}
