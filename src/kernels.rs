//! A function for each family of built-in kernels, which the build generates from the lines of `cuda/kernels`.
//!
//! `WARPKIT_KERNEL(sample_f32, SampleArguments, ...)` and its siblings become `sample(item: Type) -> Entry<SampleArguments>`,
//! with a parameter for each element type that ends their names. It takes the kernel for the exact type if there is
//! one, and else the kernel for the unsigned integer of the same width. That suits kernels that only move bits, add
//! with wrapping, or get the key order as data. A caller must not give a float to any other kernel that lacks it.
//!
//! [`Call::kernel`](crate::call::Call::kernel) loads an entry.

use crate::runtime::{Entry, abi, modules};
use crate::types::element::Type;

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

/// The bounds of the public methods admit only types that have a kernel, so this is a bug in warpkit.
#[cold]
fn not_instantiated(family: &str, types: &[Type]) -> ! {
    unreachable!("cuda/kernels has no `{family}` for {types:?}")
}
