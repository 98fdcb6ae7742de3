//! What can go wrong.

use std::fmt;

use candle_core::{DType, DeviceLocation};

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It converts to candle's error, so `?` works in a function that returns that.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The tensor is not on a CUDA device.
    #[non_exhaustive]
    NotCuda {
        /// The function that was called.
        op: &'static str,
        /// Where the tensor is.
        device: DeviceLocation,
    },
    /// The method does not take items of this type.
    #[non_exhaustive]
    UnsupportedDType {
        /// The method.
        op: &'static str,
        /// The tensor's type.
        dtype: DType,
    },
    /// The tensor tracks gradients, which would not flow through the result.
    #[non_exhaustive]
    TracksGradients {
        /// The method.
        op: &'static str,
    },
    /// candle refused, as it does a dimension that the tensor lacks.
    Candle(candle_core::Error),
    /// warpkit refused, as it does a `k` that is longer than the dimension.
    Warpkit(warpkit::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotCuda { op, device } => write!(f, "{op} needs a CUDA device, not {device:?}"),
            Self::UnsupportedDType { op, dtype } => write!(f, "{op} does not take {dtype:?} tensors"),
            Self::TracksGradients { op } => write!(f, "{op} has no backward pass: detach the tensor first"),
            Self::Candle(error) => error.fmt(f),
            Self::Warpkit(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::Candle(error)
    }
}

impl From<warpkit::Error> for Error {
    fn from(error: warpkit::Error) -> Self {
        Self::Warpkit(error)
    }
}

impl From<Error> for candle_core::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Candle(error) => error,
            // Of candle's variants, only this one can be downcast again.
            other => Self::Cuda(Box::new(other)),
        }
    }
}
