//! Keeps some of a column's items, in their order.

mod api;
mod as_input;
mod fused;
mod keep;
mod launch;

pub use api::Selected;
pub use keep::Keep;
