//! From logits to tokens.

mod processors;
mod released_tokens;
mod sample;
mod score;
mod slots;
mod transformers;
mod verify;
