//! GPU reduce, scan, sort and top-k for [cudarc]: what CUB is to C++.
//!
//! Every algorithm is a method of [`Gpu`], which is a card and a stream. A method checks its arguments, queues its
//! kernels and returns without waiting. Its results stay on the device, ready for the next call.
//!
//! # A first example
//!
//! This finds the two best of each row of logits, and turns those into probabilities:
//!
#![cfg_attr(any(has_kernels, not(doctest)), doc = "```")]
#![cfg_attr(all(doctest, not(has_kernels)), doc = "```ignore")]
//! # warpkit_sim::install_if_no_gpu();
//! use warpkit::{Gpu, rows};
//!
//! let gpu = Gpu::new(0)?;
//! let logits = gpu.upload(&[1.0f32, 7.0, 2.0, 9.0, 0.0, 9.0])?;
//!
//! let top = gpu.top_k(rows(&logits, 3), 2)?;
//! let probabilities = gpu.softmax(rows(&top.values, 2))?;
//!
//! // Only a download waits for the card.
//! assert_eq!(gpu.download(&top.indices)?, [1, 2, 0, 2]);
//! assert_eq!(gpu.download(&probabilities)?[2..], [0.5, 0.5]);
//! # Ok::<(), warpkit::Error>(())
//! ```
//!
//! # Buffers and shapes
//!
//! An input is any [`Readable`] buffer: warpkit's own [`Buffer`], or cudarc's slices and views. Its items are
//! [`Element`]s, which are the integers of 8 to 64 bits and the floats of 16 to 64.
//!
//! There are no separate batched or segmented methods. The argument says how the buffer is divided, and the algorithm
//! treats each segment on its own:
//!
//! | Argument | Segments |
//! |---|---|
//! | `&buffer` | One, the whole buffer |
//! | [`rows`], [`strided_rows`] | Rows of equal length, with or without padding between them |
//! | [`ragged_rows`], [`ragged_rows_from`] | A part of each padded row, with the lengths on the device |
//! | [`segments`] | From each offset to the next, with the offsets on the device |
//! | [`first`] | One, whose length is a count on the device, such as that of a [`select`](Gpu::select) |
//! | [`axis`] | The lines along any one dimension of a tensor |
//!
//! # Finding a method
//!
//! Most algorithms have two or three forms. The plain one, linked below, returns new buffers. The one that ends in
//! `_into` writes to yours, and allocates nothing once warm. The one that ends in `_in_place` overwrites its input.
//!
//! **Reduce and scan**
//!
//! - One result for each segment: [`reduce`](Gpu::reduce), [`argmax`](Gpu::argmax), [`argmin`](Gpu::argmin),
//!   [`log_sum_exp`](Gpu::log_sum_exp).
//! - One for each item: [`scan`](Gpu::scan), [`softmax`](Gpu::softmax), [`log_softmax`](Gpu::log_softmax).
//!
//! **Sort and search**
//!
//! - Stable sorts: [`sort`](Gpu::sort) and [`sort_pairs`](Gpu::sort_pairs), which work in place, and
//!   [`argsort`](Gpu::argsort). A table by several columns: [`argsort_columns`](Gpu::argsort_columns).
//! - On sorted buffers: [`merge`](Gpu::merge), [`merge_pairs_into`](Gpu::merge_pairs_into),
//!   [`lower_bound`](Gpu::lower_bound), [`upper_bound`](Gpu::upper_bound).
//! - The best k: [`top_k`](Gpu::top_k); and for a row that is split over several cards,
//!   [`top_k_indexed_into`](Gpu::top_k_indexed_into) and [`merge_top_k_into`](Gpu::merge_top_k_into).
//! - Medians, quantiles and other ranks: [`kth_value`](Gpu::kth_value).
//!
//! **Filter, group and move**, on a whole buffer or its [`first`] items
//!
//! - Stream compaction: [`select`](Gpu::select), [`select_indices`](Gpu::select_indices),
//!   [`partition`](Gpu::partition).
//! - Runs of equal keys: [`unique`](Gpu::unique), [`run_lengths`](Gpu::run_lengths),
//!   [`reduce_by_key`](Gpu::reduce_by_key), [`scan_by_key`](Gpu::scan_by_key).
//! - From the lengths of runs, or a histogram's counts, to [`segments`]: [`offsets`](Gpu::offsets).
//! - Unsorted keys: [`histogram`](Gpu::histogram) to count them, [`scatter_reduce`](Gpu::scatter_reduce) and
//!   [`scatter_reduce_each`](Gpu::scatter_reduce_each) to group by them.
//! - From one item to many, as in a join: [`expand`](Gpu::expand).
//! - Item by item: [`gather`](Gpu::gather), [`scatter`](Gpu::scatter), [`fill`](Gpu::fill), [`iota`](Gpu::iota),
//!   [`adjacent_difference`](Gpu::adjacent_difference).
//! - Row by row: [`gather_rows`](Gpu::gather_rows), [`combine_rows`](Gpu::combine_rows), [`transpose`](Gpu::transpose).
//!
//! **Serve a language model**
//!
//! - From logits to tokens: [`sample`](Gpu::sample), and for speculative decoding [`verify`](Gpu::verify).
//! - Each request's options and history: [`slots`](Gpu::slots), [`set_slot`](Gpu::set_slot), and the [`sampling`] module.
//! - The log-probabilities of a prompt: [`score_tokens`](Gpu::score_tokens).
//! - Sparse attention: [`top_k_indices`](Gpu::top_k_indices), through a [`PageTable`].
//! - Mixtures of experts: [`route`](Gpu::route), [`route_biased_into`](Gpu::route_biased_into), [`align`](Gpu::align),
//!   [`route_and_align`](Gpu::route_and_align), and the [`moe`] module.
//! - The paged cache of keys and values: the [`kv_cache`] module.
//!
//! **Use several cards**: top-k, reduce, scan, sort and sampling of split arrays are in the [`ranks`] module.
//!
//! **Run your own code**, which NVRTC compiles on first use
//!
//! - An element-wise [`Expr`]: [`transform`](Gpu::transform), [`transform_reduce`](Gpu::transform_reduce),
//!   [`transform_reduce_each`](Gpu::transform_reduce_each), [`transform_scan`](Gpu::transform_scan).
//!   It can also replace a buffer wherever a call takes an [`AnyInput`].
//! - An [`Operator`] or a [`Comparator`] in CUDA C++: [`reduce_with`](Gpu::reduce_with), [`scan_with`](Gpu::scan_with),
//!   [`sort_by`](Gpu::sort_by).
//! - A whole kernel, on warpkit's warp and block headers: [`compile`](Gpu::compile).
//!
//! **Set up**
//!
//! - The card and the stream: [`new`](Gpu::new), [`on`](Gpu::on), [`stream`](Gpu::stream),
//!   [`synchronize`](Gpu::synchronize).
//! - So that no first call waits for its kernel: [`load_kernels`](Gpu::load_kernels).
//! - Buffers: [`upload`](Gpu::upload), [`download`](Gpu::download), [`zeros`](Gpu::zeros), [`uninit`](Gpu::uninit),
//!   and [`copy_to`](Gpu::copy_to) for another card. Less than a whole one: [`download_one`](Gpu::download_one),
//!   [`download_counted`](Gpu::download_counted), [`Buffer::slice`].
//! - Where they come from: [`pool`](Gpu::pool), [`with_pool`](Gpu::with_pool), and the [`memory`] module.
//! - CUDA graphs: [`capture`](Gpu::capture).
//! - Speed and debugging: [`with_tuning`](Gpu::with_tuning), [`with_diagnostics`](Gpu::with_diagnostics), [`info`].
//!
//! # What every algorithm promises
//!
//! - The same input, card model and [`Tuning`] give the same bits on every run, floats included. The two exceptions are
//!   a scatter to repeated indices, and sampled rows that share a slot.
//! - There is one order: −∞ < … < −0.0 = +0.0 < … < +∞ < NaN. Sorts are stable, and the smaller index wins a tie.
//! - Items outside every segment are neither read nor written. Bad offsets or counts on the device give unspecified
//!   results, but never reach outside the buffers.
//! - [`reference`](mod@reference) has its plain CPU version, which is its specification.
//!
//! # Errors
//!
//! Arguments are checked before anything is launched, so a refused call has written nothing. Each method lists its own
//! errors, which hold for all its forms. Any call may also return:
//!
//! | Error | When |
//! |---|---|
//! | [`Error::WrongLength`] | An output of yours has the wrong length, or a count is not a buffer of one item |
//! | [`Error::BadRows`] | A buffer does not divide into the rows that were asked for |
//! | [`Error::WrongContext`] | A buffer belongs to another CUDA context |
//! | [`Error::TooLarge`] | The work would need more than 2³¹ − 1 thread blocks |
//! | [`Error::OutOfMemory`] | The pool has no room for the results or the scratch |
//! | [`Error::EventTracking`] | The stream is being captured while cudarc tracks events |
//! | [`Error::NoCompiler`] | The build holds no kernels for this card, and NVRTC is not installed |
//! | [`Error::Driver`] | The driver refuses a call, perhaps for a fault in earlier work |

/// Opens a doc example that runs kernels, as `#[doc = gpu_example!()]` in place of its first three backticks.
///
/// The example runs on the simulator if there is no GPU. In a build without nvcc its test is ignored.
#[cfg(any(has_kernels, not(doctest)))]
macro_rules! gpu_example {
    () => {
        "```\n# warpkit_sim::install_if_no_gpu();"
    };
}

#[cfg(all(doctest, not(has_kernels)))]
macro_rules! gpu_example {
    () => {
        "```ignore"
    };
}

mod algorithms;
mod call;
mod diagnostics;
mod error;
mod gpu;
mod graph;
mod kernels;
pub mod kv_cache;
pub mod moe;
pub mod ranks;
pub mod reference;
mod runtime;
pub mod sampling;
mod stats;
mod transfer;
mod tuning;
mod types;

/// Device memory: pools with a budget, and the allocators behind them.
///
/// A [`Gpu`] takes its buffers and its algorithms' scratch from a [`Pool`](memory::Pool). By default the `Gpu`s of one
/// context share a [`CachingPool`](memory::CachingPool) that may grow to the size of the card. The prefix cache's basic
/// types are exported here too, but their home is [`kv_cache`].
///
/// ```
/// # warpkit_sim::install_if_no_gpu();
/// use warpkit::memory::{Budget, CachingPool, Pool};
///
/// let gpu = warpkit::Gpu::new(0)?;
/// let pool = Pool::new(CachingPool::new(gpu.stream().context(), Budget::Fraction(0.9))?)?;
/// let gpu = gpu.with_pool(&pool)?;
///
/// let weights = gpu.zeros::<f32>(1 << 20)?;
/// assert_eq!(pool.stats().live, 4 << 20);
/// # Ok::<(), warpkit::Error>(())
/// ```
// This facade is here, and not in `memory/`, because it also exports `kv_cache`, which is built on `memory/`.
pub mod memory {
    mod allocators;
    mod block;
    pub(crate) mod buffer;
    pub(crate) mod driver;
    pub(crate) mod pool;

    pub use allocators::{Allocator, BlockPool, BuddyAllocator, Budget, Caching, CachingPool, DriverPool, Footprint};
    pub use pool::Pool;

    #[doc(no_inline)]
    pub use crate::kv_cache::{NO_BLOCK, PrefixCache, PrefixError, PrefixLayout, PrefixStats, Sequence, Tables};
    pub use crate::stats::Stats;
}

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
pub use types::element::{AnyIndex, Element, Float, Index};
pub use types::op::{Holds, Op};
pub use types::order::Order;
pub use types::scan::Scan;
pub use types::shape::{
    InOut, Input, Shaped, axis, first, ragged_rows, ragged_rows_from, rows, segments, strided_rows,
};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
