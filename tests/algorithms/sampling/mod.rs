//! From logits to tokens.

mod probabilities;
pub mod processors;
mod rejection;
mod released_tokens;
pub mod sample;
mod score;
mod slots;
mod transformers;
mod verify;
