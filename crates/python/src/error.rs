//! Which Python exception each failure becomes.

use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;
use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};

pub type Result<T = ()> = std::result::Result<T, Error>;

/// An exception that `?` can make from the library's and the driver's errors.
pub struct Error(PyErr);

impl Error {
    pub fn of_type(message: String) -> Self {
        Self(PyTypeError::new_err(message))
    }

    pub fn of_value(message: String) -> Self {
        Self(PyValueError::new_err(message))
    }

    pub fn at_run_time(message: String) -> Self {
        Self(PyRuntimeError::new_err(message))
    }
}

impl From<warpkit::Error> for Error {
    fn from(error: warpkit::Error) -> Self {
        use warpkit::Error::*;
        let message = error.to_string();
        match error {
            BadRows { .. } | InvalidArgument { .. } | TooLarge { .. } | WrongContext | WrongLength { .. } => {
                Self::of_value(message)
            }
            OutOfMemory { .. } | OutOfHostMemory { .. } | Driver(DriverError(CUresult::CUDA_ERROR_OUT_OF_MEMORY)) => {
                Self(PyMemoryError::new_err(message))
            }
            _ => Self::at_run_time(message),
        }
    }
}

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        warpkit::Error::from(error).into()
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        error.0
    }
}
