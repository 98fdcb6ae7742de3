//! Verifies the draft tokens of speculative decoding.

mod api;
mod drafts;
mod launch;
mod rejection;

pub use api::Verified;
pub use drafts::Drafts;
