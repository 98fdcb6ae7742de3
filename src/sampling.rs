//! From a language model's logits to its tokens.
//!
//! | Step | Methods |
//! |---|---|
//! | Make room for requests | [`slots`](Gpu::slots), [`slots_with_history`](Gpu::slots_with_history), [`slots_with_bounded_history`](Gpu::slots_with_bounded_history) |
//! | Admit them | [`set_slot`](Gpu::set_slot), [`set_history`](Gpu::set_history), [`set_slots`](Gpu::set_slots), [`fork_slot`](Gpu::fork_slot) |
//! | Score a prompt | [`score_tokens`](Gpu::score_tokens) |
//! | Draw a token for each | [`sample`](Gpu::sample) |
//! | Or several, by speculative decoding | [`verify`](Gpu::verify) |
//! | See what each can draw | [`probabilities`](Gpu::probabilities) |
//!
//! A request's tokens depend only on its logits, its masks and its slot: not on the batch, the card, or speculation.

#[cfg(doc)]
use crate::Gpu;
pub use crate::algorithms::sampling::{Batch, Drafts, DrawOrder, History, Sampling, Scores, Slots, Verified};
