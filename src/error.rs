//! What can go wrong.

use std::fmt;

use cudarc::driver::DriverError;

use crate::memory::{PrefixError, Stats};

/// The result of a warpkit call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Arguments are checked before anything is launched, so a refused call has written nothing.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// No usable NVIDIA driver is installed.
    #[non_exhaustive]
    NoDriver {
        /// What the loader or the driver said.
        reason: String,
    },
    /// The driver refused a call.
    Driver(DriverError),
    /// The card is older than sm_75.
    #[non_exhaustive]
    CardTooOld {
        /// Its compute capability: 70 for sm_70.
        card: u32,
    },
    /// A kernel has to be compiled at run time, and NVRTC is not installed.
    #[non_exhaustive]
    NoCompiler {
        /// What was looked for, and why.
        reason: String,
    },
    /// NVRTC refused some source.
    #[non_exhaustive]
    Compile {
        /// Its messages, which quote the lines at fault.
        log: String,
    },
    /// A kernel failed under [`Diagnostics::synchronize`](crate::Diagnostics::synchronize).
    #[non_exhaustive]
    Fault {
        /// Its name.
        kernel: String,
        /// What the driver said.
        cause: DriverError,
    },
    /// One of the [`Diagnostics`](crate::Diagnostics), or its environment variable, has a value that cannot be used.
    #[non_exhaustive]
    Setting {
        /// What is wrong, and what it could be.
        reason: String,
    },
    /// A buffer belongs to another context than the [`Gpu`](crate::Gpu) that was asked to use it.
    WrongContext,
    /// A buffer does not divide into the rows that were asked for.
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
    #[non_exhaustive]
    InvalidArgument {
        /// The argument.
        what: &'static str,
        /// What it must be.
        expected: &'static str,
    },
    /// A graph cannot be captured while cudarc tracks events.
    EventTracking,
    /// The stream is being captured, and a graph could not replay this.
    #[non_exhaustive]
    Capturing {
        /// What was asked for.
        what: &'static str,
    },
    /// The budget or the card has no room, even with every cached block given back. The pool still works.
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that were asked for.
        requested: usize,
        /// The pool's figures at the time.
        stats: Stats,
    },
    /// The prefix cache refused a call.
    Prefix(PrefixError),
    /// A tuning file cannot be read or used.
    #[non_exhaustive]
    Tuning {
        /// The file, if the text came from one.
        path: Option<std::path::PathBuf>,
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

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDriver { reason } => write!(f, "no NVIDIA driver for CUDA 12 or later: {reason}"),
            Self::Driver(error) => write!(f, "the CUDA driver failed: {error}"),
            Self::CardTooOld { card } => write!(f, "the card is sm_{card}, but warpkit needs sm_75 or later"),
            Self::NoCompiler { reason } => {
                write!(
                    f,
                    "no run-time compiler: {reason}; install the CUDA toolkit, or `pip install nvidia-cuda-nvrtc` "
                )?;
                write!(f, "and set WARPKIT_NVRTC to the libnvrtc in it")
            }
            Self::Compile { log } => write!(f, "the source does not compile:\n{}", log.trim_end()),
            Self::Fault { kernel, cause } => write!(f, "the kernel {kernel} failed: {cause}"),
            Self::Setting { reason } => write!(f, "{reason}"),
            Self::WrongContext => write!(f, "a buffer belongs to another card or context"),
            Self::BadRows { len, columns, stride } => {
                write!(f, "{len} items do not make whole rows of {columns} with a stride of {stride}")
            }
            Self::WrongLength { what, expected, actual } => {
                write!(f, "{what} has {actual} items, but needs {expected}")
            }
            Self::TooLarge { what, size, limit } => write!(f, "{what} is {size}, but can be at most {limit}"),
            Self::InvalidArgument { what, expected } => write!(f, "{what} must be {expected}"),
            Self::EventTracking => {
                write!(f, "cudarc's event tracking breaks graph capture: see CudaContext::disable_event_tracking")
            }
            Self::Capturing { what } => write!(f, "{what} cannot be captured in a graph"),
            Self::OutOfMemory { requested, stats } => write!(f, "no device memory for {requested} bytes: {stats}"),
            Self::Prefix(error) => write!(f, "prefix cache: {error}"),
            Self::Tuning { path, line, reason } => {
                write!(f, "{}", path.as_deref().unwrap_or("tuning".as_ref()).display())?;
                line.map_or(Ok(()), |line| write!(f, ", line {line}"))?;
                write!(f, ": {reason}")
            }
        }
    }
}

impl std::error::Error for Error {}

impl From<PrefixError> for Error {
    fn from(error: PrefixError) -> Self {
        Self::Prefix(error)
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::Driver(error)
    }
}
