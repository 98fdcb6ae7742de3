//! From logits to tokens.

mod api;
mod batch_options;
mod history;
mod history_tables;
mod launch;
mod probabilities;
mod processors;
mod records;
mod request;
mod score;
mod set_slots;
mod slots;
mod teams;
mod verify;

pub use history::History;
pub use request::{DrawOrder, Sampling};
pub use score::Scores;
pub(crate) use slots::BoundBatch;
pub use slots::{Batch, Slots};
pub use verify::{Drafts, Verified};
