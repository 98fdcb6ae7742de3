//! Verifies the draft tokens of speculative decoding.

mod api;
mod drafts;
mod launch;

pub use api::Verified;
pub use drafts::Drafts;
