//! The simulator, driven through cudarc as a user's program would drive it. The kernels are PTX, so no nvcc is needed.

mod common;
mod execution;
mod faults;
