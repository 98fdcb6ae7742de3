//! Mixtures of experts: from a router's logits to each token's experts, in one launch.

mod api;
mod launch;
mod options;

pub use api::Routes;
pub use options::Routing;
