//! One file for each algorithm: check the arguments, pick a policy, launch.

mod sample;
mod sieve;
mod slots;
mod top_k;

pub use slots::{Batch, Sampling, Slots};
pub use top_k::{Top, TopK};
