//! One file for each algorithm: check the arguments, pick a policy, launch.

mod merge;
mod order;
mod sample;
mod sieve;
mod slots;
mod sort;
mod sort_launch;
mod top_k;

pub use order::Order;
pub use slots::{Batch, Sampling, Slots};
pub use sort::Sorted;
pub use top_k::{Top, TopK};
