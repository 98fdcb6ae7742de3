//! What can go wrong.
//!
//! Each message includes its cause, so no variant has a `source`: a reporter that follows the chain would print the
//! cause twice. That is why the conversions are written out, as `#[from]` implies `#[source]`.

mod prefix;
mod ranks;

use std::path::{Path, PathBuf};

use cudarc::driver::DriverError;
pub use prefix::PrefixError;
pub use ranks::RanksError;

use crate::stats::Stats;

/// The result of a warpkit call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Arguments are checked before anything is launched, so a refused call has written nothing.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No usable NVIDIA driver is installed.
    #[error("no NVIDIA driver for CUDA 12 or later: {reason}")]
    #[non_exhaustive]
    NoDriver {
        /// What the loader or the driver said.
        reason: String,
    },
    /// The driver refused a call.
    #[error("the CUDA driver failed: {0}")]
    Driver(DriverError),
    /// The card is older than sm_75.
    #[error("the card is sm_{card}, but warpkit needs sm_75 or later")]
    #[non_exhaustive]
    CardTooOld {
        /// Its compute capability: 70 for sm_70.
        card: u32,
    },
    /// A kernel has to be compiled at run time, and NVRTC is not installed.
    #[error(
        "no run-time compiler: {reason}; install the CUDA toolkit, or `pip install nvidia-cuda-nvrtc` \
         and set WARPKIT_NVRTC to the libnvrtc in it"
    )]
    #[non_exhaustive]
    NoCompiler {
        /// What was looked for, and why.
        reason: String,
    },
    /// NVRTC refused some source.
    #[error("the source does not compile:\n{}", log.trim_end())]
    #[non_exhaustive]
    Compile {
        /// Its messages, which quote the lines at fault.
        log: String,
    },
    /// A kernel failed under [`Diagnostics::synchronize`](crate::Diagnostics::synchronize).
    #[error("the kernel {kernel} failed: {cause}")]
    #[non_exhaustive]
    Fault {
        /// Its name.
        kernel: String,
        /// What the driver said.
        cause: DriverError,
    },
    /// One of the [`Diagnostics`](crate::Diagnostics), or its environment variable, has a value that cannot be used.
    #[error("{reason}")]
    #[non_exhaustive]
    Setting {
        /// What is wrong, and what it could be.
        reason: String,
    },
    /// A buffer belongs to another context than the [`Gpu`](crate::Gpu) that was asked to use it.
    #[error("a buffer belongs to another card or context")]
    WrongContext,
    /// A buffer does not divide into the rows that were asked for.
    #[error("{len} items do not make whole rows of {columns} with a stride of {stride}")]
    #[non_exhaustive]
    BadRows {
        /// Items in the buffer.
        len: usize,
        /// Items in a row.
        columns: usize,
        /// Items from the start of one row to the next.
        stride: usize,
    },
    /// A buffer has the wrong number of items.
    #[error("{what} has {actual} items, but needs {expected}")]
    #[non_exhaustive]
    WrongLength {
        /// The argument.
        what: &'static str,
        /// The length that the call needs.
        expected: usize,
        /// The length that it has.
        actual: usize,
    },
    /// A size is past its limit.
    #[error("{what} is {size}, but can be at most {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// The size in question.
        what: &'static str,
        /// Its value.
        size: u64,
        /// The most that it may be.
        limit: u64,
    },
    /// An argument has a value that makes no sense.
    #[error("{what} must be {expected}")]
    #[non_exhaustive]
    InvalidArgument {
        /// The argument.
        what: &'static str,
        /// What it must be.
        expected: &'static str,
    },
    /// A graph cannot be captured while cudarc tracks events.
    #[error("cudarc's event tracking breaks graph capture: see CudaContext::disable_event_tracking")]
    EventTracking,
    /// The stream is being captured, and a graph could not replay this.
    #[error("{what} cannot be captured in a graph")]
    #[non_exhaustive]
    Capturing {
        /// What was asked for.
        what: &'static str,
    },
    /// The budget or the card has no room, even with every cached block given back. The pool still works.
    #[error("no device memory for {requested} bytes: {stats}")]
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that were asked for.
        requested: usize,
        /// The pool's figures at the time.
        stats: Stats,
    },
    /// The host has no room for a result, or for a prefix cache's bookkeeping.
    #[error("no host memory for {requested} bytes")]
    #[non_exhaustive]
    OutOfHostMemory {
        /// The bytes that were asked for.
        requested: usize,
    },
    /// The prefix cache refused a call.
    #[error("prefix cache: {0}")]
    Prefix(PrefixError),
    /// Work across ranks failed.
    #[error("{0}")]
    Ranks(RanksError),
    /// A tuning file cannot be read or used.
    #[error("{}: {reason}", tuning_location(path.as_deref(), *line))]
    #[non_exhaustive]
    Tuning {
        /// The file, if the text came from one.
        path: Option<PathBuf>,
        /// The line at fault, from 1, if the file could be read.
        line: Option<usize>,
        /// What is wrong.
        reason: String,
    },
}

impl Error {
    pub(crate) fn setting(reason: impl Into<String>) -> Self {
        Self::Setting { reason: reason.into() }
    }

    pub(crate) fn no_host_memory_for<T>(items: usize) -> Self {
        Self::OutOfHostMemory { requested: items.saturating_mul(size_of::<T>()) }
    }

    pub(crate) fn check_length(what: &'static str, actual: usize, expected: usize) -> Result<()> {
        if actual == expected { Ok(()) } else { Err(Self::WrongLength { what, expected, actual }) }
    }

    pub(crate) fn check_limit(what: &'static str, size: u64, limit: u64) -> Result<()> {
        if size <= limit { Ok(()) } else { Err(Self::TooLarge { what, size, limit }) }
    }

    pub(crate) fn check(valid: bool, what: &'static str, expected: &'static str) -> Result<()> {
        if valid { Ok(()) } else { Err(Self::InvalidArgument { what, expected }) }
    }
}

/// Where a tuning's mistake is, as in `my.toml, line 7`.
fn tuning_location(path: Option<&Path>, line: Option<usize>) -> String {
    let file = path.unwrap_or("tuning".as_ref()).display();
    line.map_or_else(|| file.to_string(), |line| format!("{file}, line {line}"))
}

impl From<PrefixError> for Error {
    fn from(error: PrefixError) -> Self {
        Self::Prefix(error)
    }
}

impl From<RanksError> for Error {
    fn from(error: RanksError) -> Self {
        Self::Ranks(error)
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use cudarc::driver::sys::CUresult;

    use super::*;

    #[test]
    fn a_cause_is_in_the_message_and_not_also_a_source() {
        warpkit_sim::install_if_no_gpu();
        let (cause, refusal) = (DriverError(CUresult::CUDA_ERROR_ILLEGAL_ADDRESS), PrefixError::UnknownSequence);
        for (error, cause) in [
            (Error::from(cause), cause.to_string()),
            (Error::Fault { kernel: "scan".into(), cause }, cause.to_string()),
            (Error::from(refusal), refusal.to_string()),
        ] {
            assert!(error.to_string().ends_with(&cause) && error.source().is_none(), "{error}");
        }
    }

    #[test]
    fn a_tuning_error_says_where() {
        let message = |path: Option<&str>, line| {
            Error::Tuning { path: path.map(PathBuf::from), line, reason: "bad".into() }.to_string()
        };
        assert_eq!(message(Some("a.toml"), Some(7)), "a.toml, line 7: bad");
        assert_eq!(message(Some("a.toml"), None), "a.toml: bad");
        assert_eq!(message(None, Some(1)), "tuning, line 1: bad");
    }
}
