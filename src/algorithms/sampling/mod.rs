//! From logits to tokens.

mod api;
mod batch_options;
mod history;
mod history_tables;
mod launch;
mod planner;
mod request;
mod slots;

pub use history::History;
pub use request::Sampling;
pub use slots::{Batch, Slots};
