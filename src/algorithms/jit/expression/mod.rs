//! Element-wise expressions, and the kernels that they fuse into.

mod api;
mod bind;
mod bound;
mod expr;
mod formula;
mod function;
mod inlining;
mod input;
mod launch;
mod operators;
mod reduce_each;
mod source;

pub use api::ExprInput;
pub(super) use bind::cache_key;
pub use expr::{Expr, Needs};
pub(crate) use formula::Formula;
pub(crate) use input::{AnyColumn, Items};
pub use input::{AnyInput, AnyReadable};
pub(crate) use source::{Declaration, Named};
