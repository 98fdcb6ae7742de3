//! Algorithms whose kernels NVRTC compiles at run time, from what the user gives.

mod custom;
mod expression;

pub(crate) use custom::Function;
pub use custom::Operator;
pub(crate) use expression::{AnyColumn, Declaration, Formula, Items, Named};
pub use expression::{AnyInput, AnyReadable, Expr, ExprInput, Needs};
