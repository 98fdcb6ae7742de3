//! Element-wise expressions, and the kernels that they fuse into.

mod api;
mod bind;
mod condition;
mod expr;
mod formula;
mod function;
mod inlining;
mod launch;
mod operators;
mod source;

pub use api::ExprInput;
pub use expr::{Expr, Needs};
