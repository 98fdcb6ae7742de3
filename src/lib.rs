//! GPU reduce, scan, sort and top-k for [cudarc].
//!
//! Every algorithm is a method of [`Gpu`]. It takes any [`Readable`] buffer, whole or cut into [`rows`], [`segments`]
//! or its [`first`] items, and returns without waiting for the card.

mod algorithms;
mod call;
mod diagnostics;
mod error;
mod gpu;
mod graph;
pub mod memory;
pub mod reference;
mod runtime;
mod tuning;
mod types;

pub use cudarc;
pub use half::{bf16, f16};

pub use algorithms::*;
pub use diagnostics::{Diagnostics, info};
pub use error::{Error, Result};
pub use gpu::Gpu;
pub use graph::Graph;
pub use memory::buffer::Buffer;
pub use tuning::Tuning;
pub use types::buffer::{RawSlice, Readable, Writable};
pub use types::element::{Element, Float, Index};
pub use types::op::{Holds, Op};
pub use types::order::Order;
pub use types::shape::{InOut, Input, Shaped, first, rows, segments, strided_rows};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
