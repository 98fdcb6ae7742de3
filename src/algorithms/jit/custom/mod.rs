//! Reductions and scans by an operator of the user's.

mod api;
mod function;
mod input;
mod launch;
mod operator;

pub(crate) use function::Function;
pub use operator::Operator;
