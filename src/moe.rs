//! A mixture-of-experts layer, all but the experts' own matrix products.
//!
//! | Step | Method | Gives |
//! |---|---|---|
//! | Route | [`route`](Gpu::route) | Each token's k experts, and their weights |
//! | Align | [`align`](Gpu::align) | Those routes in the order of their experts, in padded blocks |
//! | Both | [`route_and_align`](Gpu::route_and_align) | The same, in one launch for a decode batch |
//! | Permute | [`gather_rows`](Gpu::gather_rows) | The tokens' rows in that order |
//! | Combine | [`combine_rows`](Gpu::combine_rows) | The weighted sum of each token's k rows of the experts' output |
//!
//! No step waits for the host, and each gives the same bits on every run.
//!
#![cfg_attr(any(has_kernels, not(doctest)), doc = "```")]
#![cfg_attr(all(doctest, not(has_kernels)), doc = "```ignore")]
//! # warpkit_sim::install_if_no_gpu();
//! use warpkit::moe::{Alignment, Routing};
//! use warpkit::{Gpu, first, rows};
//!
//! let (gpu, experts, k, hidden) = (Gpu::new(0)?, 4, 2, 3);
//! let tokens = gpu.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let logits = gpu.upload(&[0.0f32, 7.0, 0.0, 7.0, 7.0, 7.0, 0.0, 0.0])?;
//!
//! let routing = Routing::softmax(k).renormalized();
//! let (routes, aligned) = gpu.route_and_align(rows(&logits, experts), routing, Alignment::new(experts, 16))?;
//! let inputs = gpu.gather_rows(rows(&tokens, hidden), first(&aligned.routes, &aligned.total), k)?;
//! let outputs = inputs; // Here each block of 16 rows would go through its expert.
//! let mixed = gpu.combine_rows(rows(&outputs, hidden), rows(&aligned.places, k), &routes.weights)?;
//! assert_eq!(gpu.download(&mixed)?, gpu.download(&tokens)?);
//! # Ok::<(), warpkit::Error>(())
//! ```

#[cfg(doc)]
use crate::Gpu;
pub use crate::algorithms::moe::{Aligned, Alignment, Router, Routes, Routing};
