//! One file for each algorithm: check the arguments, pick a policy, launch.

mod merge;
mod order;
mod fold;
mod op;
mod reduce;
mod sample;
mod scan;
mod softmax;
mod sieve;
mod slots;
mod sort;
mod sort_launch;
mod top_k;

pub use order::Order;
pub use op::{Holds, Op};
pub(crate) use op::bits_of;
pub use scan::Scan;
pub use slots::{Batch, Sampling, Slots};
pub use sort::Sorted;
pub use top_k::{Top, TopK};
