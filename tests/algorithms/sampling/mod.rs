//! From logits to tokens.

mod probabilities;
mod processors;
mod rejection;
mod released_tokens;
mod sample;
mod score;
mod slots;
mod transformers;
mod verify;
