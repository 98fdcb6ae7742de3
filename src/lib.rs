//! GPU reduce, scan, sort and top-k for [cudarc].
//!
//! Every algorithm is a method of [`Gpu`]. It takes any [`Readable`] buffer, whole or cut into [`rows`], [`segments`]
//! or its [`first`] items, and returns without waiting for the card.

mod algorithms;
mod call;
mod data;
mod element;
mod error;
mod gpu;
mod graph;
pub mod memory;
pub mod reference;
mod runtime;
mod shape;
mod tuning;

pub use cudarc;
pub use half::{bf16, f16};

pub use algorithms::*;
pub use data::{RawSlice, Readable, Writable};
pub use element::{Element, Float, Index};
pub use error::{Error, Result};
pub use gpu::Gpu;
pub use graph::Graph;
pub use memory::buffer::Buffer;
pub use runtime::{Diagnostics, info};
pub use shape::{InOut, Input, Shaped, first, rows, segments, strided_rows};
pub use tuning::Tuning;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
