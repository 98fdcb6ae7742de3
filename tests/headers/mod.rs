//! The CUDA headers, as a kernel of a user would include them.

mod collectives;
mod harness;
mod radix_sort;
mod runs;
