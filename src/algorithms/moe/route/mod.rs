//! From a router's logits to each token's experts.

mod api;
pub(super) mod launch;
mod options;

pub use api::Routes;
pub use options::{Router, Routing};
