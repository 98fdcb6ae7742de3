//! The CUDA headers, as a kernel of a user would include them.

mod collectives;
