//! The simulator, driven through cudarc as a user's program would drive it. The kernels are PTX, so no nvcc is needed.

mod arithmetic;
mod common;
mod driver;
mod execution;
mod faults;
