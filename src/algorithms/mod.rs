//! A folder for each algorithm, named as in `cuda/warpkit/device`.
//!
//! In each, `api` holds the public methods of [`Gpu`](crate::Gpu). They are generic, and soon hand over to `launch`,
//! which checks the arguments, picks a policy and launches the kernels.

mod common;
mod compact;
mod elementwise;
mod expand;
mod histogram;
mod jit;
mod merge;
pub(crate) mod moe;
mod radix_sort;
pub(crate) mod ranks;
mod reduce;
pub(crate) mod sampling;
mod scan;
mod scatter_reduce;
mod search;
mod softmax;
mod top_k;
mod transpose;

pub use compact::{Groups, Keep, Selected};
pub use expand::Expanded;
pub use histogram::Bins;
pub use jit::{AnyInput, AnyReadable, Expr, ExprInput, Needs, Operator};
pub use merge::Comparator;
pub use moe::{Routes, Routing};
pub use radix_sort::{SortKey, Sorted};
pub use sampling::{Batch, History, Sampling, Slots};
pub use top_k::{PageTable, Rank, Top, TopIndices, TopK};
