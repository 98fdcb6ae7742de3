//! Device memory: buffers for users, and scratch for algorithms.

mod buffer;
mod lease;

pub use buffer::Buffer;
pub(crate) use lease::{Lease, Memory};
