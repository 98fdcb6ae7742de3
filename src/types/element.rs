//! The types that algorithms work on.

use std::fmt::Debug;

use bytemuck::Pod;
use cudarc::driver::{DeviceRepr, ValidAsZeroBits};
use half::{bf16, f16};
use num_traits::AsPrimitive;

use crate::runtime::abi::KeyOrder;

/// A number that warpkit can process: an integer of 8 to 64 bits, `f16`, `bf16`, `f32` or `f64`.
///
/// Wherever elements are compared, −∞ < … < −0.0 = +0.0 < … < +∞ < NaN, whatever the NaN's sign or payload.
///
/// It is sealed, and so are [`Float`], [`AnyIndex`], [`Index`] and [`Holds`](crate::Holds).
#[diagnostic::on_unimplemented(
    message = "warpkit has no kernels for items of type `{Self}`",
    label = "not an element type",
    note = "use an integer of 8 to 64 bits, `f16`, `bf16`, `f32` or `f64`; for `usize` use `u64`, and for `bool` use `u8`",
    note = "`reduce_with`, `scan_with` and `sort_by` take any `Pod` type"
)]
pub trait Element: Pod + DeviceRepr + ValidAsZeroBits + PartialOrd + Debug + Send + Sync + sealed::Typed {}

/// A floating-point type that kernels compute on as `f32`: `f16`, `bf16` or `f32`.
#[diagnostic::on_unimplemented(
    message = "this call cannot take items of type `{Self}`",
    label = "not `f16`, `bf16` or `f32`",
    note = "write a float literal as in `1f32`, or convert on the device with `Expr::of(&buffer).cast::<f32>()`"
)]
pub trait Float: Element + AsPrimitive<f32> {}

/// A position or a length, signed or not: `u32`, `u64`, `i32` or `i64`.
///
/// An index with all its bits set stands for "none". That is −1 if it is signed, and [`Index::NONE`] if not.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an index or a length on the device",
    label = "not an index type",
    note = "use a buffer of `u32`, `u64`, `i32` or `i64`"
)]
pub trait AnyIndex: Element + Ord + sealed::Indexes {}

/// An unsigned position, offset or count: `u32` or `u64`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an index, an offset or a count here",
    label = "not an unsigned index type",
    note = "use a buffer of `u32` or `u64`, as in `gpu.upload(&[0u32, 3])`"
)]
pub trait Index: AnyIndex + Into<u64> + TryFrom<u64> {
    /// The largest value, which stands for "none" and pads short rows.
    const NONE: Self;
}

pub(crate) mod sealed {
    pub trait Typed {
        const TYPE: Type;
    }

    pub trait Indexes {
        /// The greatest index that the type holds beside "none".
        const LARGEST: u64;
    }

    /// An element type as a value, so that only the outermost layer of an algorithm is generic.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Type {
        /// The same in Rust and in the headers.
        pub(crate) name: &'static str,
        pub(crate) bytes: usize,
        pub(crate) kind: Kind,
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Kind {
        Unsigned,
        Signed,
        Float { infinity: u64 },
    }
}
pub(crate) use sealed::{Kind, Type};

impl Type {
    pub(crate) fn bits(self) -> u32 {
        8 * self.bytes as u32
    }

    /// The unsigned type of the same width, which names the kernels that take the order as data.
    pub(crate) fn bits_type(self) -> Self {
        use sealed::Typed;
        [u8::TYPE, u16::TYPE, u32::TYPE, u64::TYPE][self.bytes.ilog2() as usize]
    }

    /// Its name.
    pub(crate) fn unsigned(self) -> &'static str {
        self.bits_type().name
    }

    /// How a kernel maps this type's bits to unsigned keys that rise with the values, or fall if `reversed`.
    pub(crate) fn order(self, reversed: bool) -> KeyOrder {
        let all = u64::MAX >> (64 - self.bits());
        let sign = all ^ (all >> 1);
        let (sign, float_sign, infinity) = match self.kind {
            Kind::Unsigned => (0, 0, all),
            Kind::Signed => (sign, 0, all),
            Kind::Float { infinity } => (sign, sign, infinity),
        };
        KeyOrder { sign, float_sign, infinity, flip: if reversed { all } else { 0 } }
    }
}

macro_rules! elements {
    ($($name:ident: $kind:expr,)*) => {$(
        impl Element for $name {}
        impl sealed::Typed for $name {
            const TYPE: Type = Type { name: stringify!($name), bytes: size_of::<$name>(), kind: $kind };
        }
    )*};
}

elements! {
    u8: Kind::Unsigned,
    u16: Kind::Unsigned,
    u32: Kind::Unsigned,
    u64: Kind::Unsigned,
    i8: Kind::Signed,
    i16: Kind::Signed,
    i32: Kind::Signed,
    i64: Kind::Signed,
    f16: Kind::Float { infinity: f16::INFINITY.to_bits() as u64 },
    bf16: Kind::Float { infinity: bf16::INFINITY.to_bits() as u64 },
    f32: Kind::Float { infinity: f32::INFINITY.to_bits() as u64 },
    f64: Kind::Float { infinity: f64::INFINITY.to_bits() },
}

impl Float for f16 {}
impl Float for bf16 {}
impl Float for f32 {}

macro_rules! indices {
    ($($name:ident: $largest:expr,)*) => {$(
        impl AnyIndex for $name {}
        impl sealed::Indexes for $name {
            const LARGEST: u64 = $largest as u64;
        }
    )*};
}

indices! {
    u32: u32::MAX - 1,
    u64: u64::MAX - 1,
    i32: i32::MAX,
    i64: i64::MAX,
}

impl Index for u32 {
    const NONE: Self = Self::MAX;
}

impl Index for u64 {
    const NONE: Self = Self::MAX;
}
