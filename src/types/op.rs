//! The built-in operators, and the types that their results may have.

use half::{bf16, f16};
use num_traits::AsPrimitive;

use crate::Element;
use crate::types::element::{Kind, Type};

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
/// | `f32` | `f64` |
#[diagnostic::on_unimplemented(
    message = "a buffer of `{Self}` cannot take the results for items of `{T}`",
    label = "needs items of `{T}`, or wider ones",
    note = "the wider results are `u32` or `u64` for `u8`, `u64` for `u32`, `i64` for `i32`, `f32` for `f16` or `bf16`, and `f64` for `f32`"
)]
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

wider!(u8 => u32, u8 => u64, u32 => u64, i32 => i64, f16 => f32, bf16 => f32, f32 => f64);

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
