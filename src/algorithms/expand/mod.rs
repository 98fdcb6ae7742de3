//! From counts to each output's owner and rank.

mod api;
mod launch;

pub use api::Expanded;
