//! [warpkit]'s top-k, sort, cumulative sum and sampler on [candle](candle_core)'s CUDA tensors.
//!
//! Import [`TensorExt`], and they are methods of every tensor.
//!
//! ```no_run
#![doc = include_str!("../examples/tensors.rs")]
//! ```

mod device;
mod error;
mod lines;

pub use warpkit::{self, Order, Sampling, TopK};

pub use device::gpu;
pub use error::{Error, Result};

use candle_core::shape::Dim;
use candle_core::{D, DType, Tensor};
use warpkit::{Batch, bf16, f16};

use lines::Lines;

/// Calls the method of `Lines` with the Rust type of its items, which must be one of those listed, or any element.
macro_rules! by_dtype {
    ($lines:ident.$method:ident $arguments:tt) => {
        by_dtype!($lines.$method $arguments, U8 u8, U32 u32, I16 i16, I32 i32, I64 i64, F16 f16, BF16 bf16, F32 f32, F64 f64)
    };
    ($lines:ident.$method:ident $arguments:tt, $($dtype:ident $item:ty),*) => {
        match $lines.dtype() {
            $(DType::$dtype => $lines.$method::<$item> $arguments,)*
            dtype => Err(Error::UnsupportedDType { op: stringify!($method), dtype }),
        }
    };
}

/// warpkit's algorithms along one dimension of a CUDA tensor.
///
/// Each queues its work on the tensor's own stream and returns at once. A contiguous tensor goes to warpkit as it is,
/// along any dimension, and gives contiguous results. Any other layout may cost a copy, and its result may be a view.
///
/// Items compare in [`Element`](warpkit::Element)'s order, where NaN is the largest. Indices are `U32`.
///
/// There is no backward pass, so the methods that return values refuse a tensor that tracks gradients.
pub trait TensorExt: sealed::Sealed {
    /// The best `k` items along `dim` and their indices: the largest first, unless a [`TopK`] says otherwise. The
    /// smaller index wins a tie.
    fn top_k(&self, k: impl Into<TopK>, dim: impl Dim) -> Result<(Tensor, Tensor)>;

    /// The items in order along `dim`, which may have any length.
    fn sort(&self, dim: impl Dim, order: Order) -> Result<Tensor>;

    /// The indices that sort the items along `dim`, as [`Tensor::gather`] takes them. Equal items keep their order.
    fn argsort(&self, dim: impl Dim, order: Order) -> Result<Tensor>;

    /// What [`Tensor::cumsum`] computes, in one pass and for integers too. Integers wrap, and 16-bit floats are added
    /// as `f32`.
    fn cumulative_sum(&self, dim: impl Dim) -> Result<Tensor>;

    /// Draws a token from each row of logits along the last dimension, which the result lacks. The logits are `F16`,
    /// `BF16` or `F32`, and the slots come from this device's [`gpu`].
    ///
    /// [`Gpu::sample`](warpkit::Gpu::sample) has the contract. A row that has no token to give, as with a NaN, gives
    /// `u32::MAX`.
    fn sample<'a>(&self, slots: impl Into<Batch<'a>>) -> Result<Tensor>;
}

impl TensorExt for Tensor {
    fn top_k(&self, k: impl Into<TopK>, dim: impl Dim) -> Result<(Tensor, Tensor)> {
        let lines = Lines::for_values("top_k", self, dim)?;
        by_dtype!(lines.top_k(k.into()))
    }

    fn sort(&self, dim: impl Dim, order: Order) -> Result<Tensor> {
        let lines = Lines::for_values("sort", self, dim)?;
        by_dtype!(lines.sort(order))
    }

    fn argsort(&self, dim: impl Dim, order: Order) -> Result<Tensor> {
        let lines = Lines::new("argsort", self, dim)?;
        by_dtype!(lines.argsort(order))
    }

    fn cumulative_sum(&self, dim: impl Dim) -> Result<Tensor> {
        let lines = Lines::for_values("cumulative_sum", self, dim)?;
        by_dtype!(lines.cumulative_sum())
    }

    fn sample<'a>(&self, slots: impl Into<Batch<'a>>) -> Result<Tensor> {
        let lines = Lines::new("sample", self, D::Minus1)?;
        by_dtype!(lines.sample(slots.into()), F16 f16, BF16 bf16, F32 f32)
    }
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for candle_core::Tensor {}
}
