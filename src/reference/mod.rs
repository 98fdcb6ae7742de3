//! The plain CPU version of each algorithm, for one segment. These are the specification that the kernels are tested
//! against, and they make no attempt to be fast.

mod align;
mod columns;
mod logits_processors;
mod reduce;
mod route;
mod rows;
mod sample;
mod softmax;
mod sort;
mod top_k;
mod transpose;

use std::cmp::Ordering;

pub use align::align;
pub use columns::{
    adjacent_difference, bounds, expand, gather, histogram, partition, reduce_by_key, runs, scan_by_key, scatter,
    scatter_reduce,
};
pub use logits_processors::adjust_logits;
pub use reduce::{argmax, argmin, reduce, scan};
pub use route::route;
pub use rows::{combine_rows, gather_rows};
pub use sample::{accept_or_resample, probabilities, sample};
pub use softmax::{log_softmax, log_sum_exp, softmax};
pub use sort::argsort;
pub use top_k::{kth_value, top_k};
pub use transpose::transpose;

use crate::Element;

/// The one total order: −∞ < … < −0.0 = +0.0 < … < +∞ < NaN.
pub fn compare<T: Element>(a: T, b: T) -> Ordering {
    let is_nan = |x: T| x.partial_cmp(&x).is_none();
    a.partial_cmp(&b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}
