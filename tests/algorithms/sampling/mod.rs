//! From logits to tokens.

mod processors;
mod sample;
mod transformers;
