//! What can be done with an expression.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use half::{bf16, f16};

use super::expr::{Expr, Value};
use super::function::Function;
use crate::Element;

/// An expression has each operator that its type has.
macro_rules! binary_operators {
    ($($operator:ident $method:ident,)*) => {$(
        impl<'a, T: Value + $operator<Output = T>, Other: Into<Expr<'a, T>>> $operator<Other> for Expr<'a, T> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                self.with(Function::$operator, other)
            }
        }
    )*};
}

binary_operators! {
    Add add,
    Sub sub,
    Mul mul,
    Div div,
    Rem rem,
    BitAnd bitand,
    BitOr bitor,
    BitXor bitxor,
    Shl shl,
    Shr shr,
}

/// A number on the left, as in `1.0 - x`. Coherence allows no generic form of this.
macro_rules! scalar_operators {
    ($($number:ty),*) => {$(scalar_operators!($number: Add add, Sub sub, Mul mul, Div div);)*};
    ($number:ty: $($operator:ident $method:ident),*) => {$(
        impl<'a> $operator<Expr<'a, $number>> for $number {
            type Output = Expr<'a, $number>;

            fn $method(self, other: Self::Output) -> Self::Output {
                Expr::scalar(self).$method(other)
            }
        }
    )*};
}

scalar_operators!(u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64);

impl<T: Element + Neg> Neg for Expr<'_, T> {
    type Output = Self;

    fn neg(self) -> Self {
        Self::function(Function::Neg, &[&self.formula])
    }
}

impl<T: Value + Not> Not for Expr<'_, T> {
    type Output = Self;

    fn not(self) -> Self {
        Self::function(Function::BitNot, &[&self.formula])
    }
}

impl<'a, T: Value> Expr<'a, T> {
    fn with<R: Value>(self, function: Function, other: impl Into<Self>) -> Expr<'a, R> {
        Expr::function(function, &[&self.formula, &other.into().formula])
    }
}

/// Comparisons are IEEE's, as Rust's are: all but `ne` are false for a NaN.
impl<'a, T: Element> Expr<'a, T> {
    /// `self < other`
    pub fn lt(self, other: impl Into<Self>) -> Expr<'a, bool> {
        self.with(Function::Less, other)
    }

    /// `self <= other`
    pub fn le(self, other: impl Into<Self>) -> Expr<'a, bool> {
        self.with(Function::AtMost, other)
    }

    /// `self > other`
    pub fn gt(self, other: impl Into<Self>) -> Expr<'a, bool> {
        other.into().lt(self)
    }

    /// `self >= other`
    pub fn ge(self, other: impl Into<Self>) -> Expr<'a, bool> {
        other.into().le(self)
    }

    /// `self == other`
    pub fn eq(self, other: impl Into<Self>) -> Expr<'a, bool> {
        self.with(Function::Equal, other)
    }

    /// `self != other`
    pub fn ne(self, other: impl Into<Self>) -> Expr<'a, bool> {
        !self.eq(other)
    }

    /// The lesser of the two, or a NaN if either is one.
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.with(Function::Least, other)
    }

    /// The greater of the two, or a NaN if either is one.
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.with(Function::Greatest, other)
    }

    /// The absolute value. The least signed integer stays as it is.
    pub fn abs(self) -> Self {
        Self::function(Function::Abs, &[&self.formula])
    }
}

impl<'a> Expr<'a, bool> {
    /// `then` where this is true, and `otherwise` elsewhere.
    pub fn select<T: Element>(self, then: impl Into<Expr<'a, T>>, otherwise: impl Into<Expr<'a, T>>) -> Expr<'a, T> {
        Expr::function(Function::Select, &[&self.formula, &then.into().formula, &otherwise.into().formula])
    }
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident $function:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Self {
            Self::function(Function::$function, &[&self.formula])
        }
    )*};
}

/// These are CUDA's accurate functions, not its fast approximations.
impl<T: Element + num_traits::Float> Expr<'_, T> {
    functions! {
        /// e to this power.
        exp Exp,
        /// The natural logarithm.
        ln Ln,
        /// The square root.
        sqrt Sqrt,
        /// The sine, of radians.
        sin Sin,
        /// The cosine, of radians.
        cos Cos,
        /// The hyperbolic tangent.
        tanh Tanh,
        /// The greatest whole number that is no greater.
        floor Floor,
    }

    /// This to the power of `exponent`.
    pub fn powf(self, exponent: impl Into<Self>) -> Self {
        self.with(Function::Powf, exponent)
    }

    /// `self * factor + term`, without rounding the product.
    pub fn mul_add(self, factor: impl Into<Self>, term: impl Into<Self>) -> Self {
        Self::function(Function::MulAdd, &[&self.formula, &factor.into().formula, &term.into().formula])
    }
}
