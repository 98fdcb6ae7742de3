//! How a driver function answers: with a `CUresult`, and through out parameters.

use std::ffi::{CStr, c_char};
use std::num::NonZeroU32;

use crate::fault::{Fault, FaultKind};

/// Has the ABI of a `CUresult`, with zero for `Ok`.
pub type Status = Result<(), Error>;

#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Error(NonZeroU32);

macro_rules! errors {
    ($($name:ident = $code:literal, $text:literal;)+) => {
        impl Error {
            $(pub const $name: Self = Self(NonZeroU32::new($code).unwrap());)+
        }

        /// Each code, with its name and meaning as C strings.
        const DESCRIPTIONS: &[(u32, &str, &CStr)] =
            &[(0, "CUDA_SUCCESS\0", c"no error"), $(($code, concat!("CUDA_ERROR_", stringify!($name), "\0"), $text)),+];
    };
}

errors! {
    INVALID_VALUE = 1, c"invalid argument";
    OUT_OF_MEMORY = 2, c"out of memory";
    INVALID_DEVICE = 101, c"no such device";
    NO_BINARY_FOR_GPU = 209, c"the image holds no PTX that this card can run";
    INVALID_PTX = 218, c"the simulator cannot run this PTX";
    FILE_NOT_FOUND = 301, c"file not found";
    INVALID_HANDLE = 400, c"invalid handle";
    ILLEGAL_STATE = 401, c"the operation is not allowed in this state";
    NOT_FOUND = 500, c"named symbol not found";
    ILLEGAL_ADDRESS = 700, c"a kernel touched memory that it may not";
    LAUNCH_TIMEOUT = 702, c"a kernel deadlocked";
    MISALIGNED_ADDRESS = 716, c"a kernel used a misaligned address";
    LAUNCH_FAILED = 719, c"a kernel failed";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, c"too many blocks for a cooperative launch";
    STREAM_CAPTURE_UNSUPPORTED = 900, c"the operation is not allowed during a capture";
    STREAM_CAPTURE_INVALIDATED = 901, c"the capture failed because of an earlier error";
    STREAM_CAPTURE_ISOLATION = 905, c"a capture cannot depend on work outside it";
    CAPTURED_EVENT = 907, c"the event was last recorded in a capture";
    STREAM_CAPTURE_WRONG_THREAD = 908, c"a capture must end on the thread that began it";
    INVALID_CLUSTER_SIZE = 912, c"invalid cluster size";
}

impl Error {
    /// Reports `fault`, and returns this code for it.
    pub fn because(self, fault: Fault) -> Self {
        fault.report();
        self
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let error = match fault.kind() {
            FaultKind::OutOfBounds | FaultKind::UseAfterFree => Self::ILLEGAL_ADDRESS,
            FaultKind::Misaligned => Self::MISALIGNED_ADDRESS,
            FaultKind::Deadlock => Self::LAUNCH_TIMEOUT,
            FaultKind::Race | FaultKind::Divergence | FaultKind::Trap => Self::LAUNCH_FAILED,
            FaultKind::InvalidLaunch => Self::INVALID_VALUE,
            FaultKind::Unsupported => Self::INVALID_PTX,
        };
        error.because(fault)
    }
}

fn describe(code: u32) -> Result<(u32, &'static str, &'static CStr), Error> {
    DESCRIPTIONS.iter().copied().find(|description| description.0 == code).ok_or(Error::INVALID_VALUE)
}

/// Where a C caller wants a result. Only the C ABI makes one, so it is null or valid.
#[repr(transparent)]
pub struct Out<T>(pub *mut T);

impl<T> Out<T> {
    pub fn set(self, value: T) -> Status {
        if self.0.is_null() {
            return Err(Error::INVALID_VALUE);
        }
        // SAFETY: see the type.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    pub fn set_if_wanted(self, value: T) {
        let _ = self.set(value);
    }
}

/// Fails with `INVALID_VALUE` unless `condition` holds.
pub fn require(condition: bool) -> Status {
    if condition { Ok(()) } else { Err(Error::INVALID_VALUE) }
}

pub extern "C" fn cuGetErrorName(code: u32, name: Out<*const c_char>) -> Status {
    name.set(describe(code)?.1.as_ptr().cast())
}

pub extern "C" fn cuGetErrorString(code: u32, text: Out<*const c_char>) -> Status {
    text.set(describe(code)?.2.as_ptr())
}
