//! Mixtures of experts: routing, ordering the routes by expert, and moving the tokens' rows there and back.

mod align;
mod route;
mod rows;

pub use align::{Aligned, Alignment};
pub use route::{Router, Routes, Routing};
