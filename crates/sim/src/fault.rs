//! What the simulator reports when a program breaks a rule.

use std::cell::RefCell;
use std::fmt;

/// The rule that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access outside every allocation, or outside the block's shared memory.
    OutOfBounds,
    /// An access whose address is not a multiple of its size.
    Misaligned,
    /// An access to freed memory, or to the shared memory of a block that is not running.
    UseAfterFree,
    /// Two threads touched the same shared memory with no barrier between them, and one of them wrote.
    Race,
    /// A barrier or a warp collective that not all of its threads reach.
    Divergence,
    /// Threads wait for a write that can never come.
    Deadlock,
    /// The kernel ran `trap`, or an assertion failed.
    Trap,
    /// A launch that the card would refuse.
    InvalidLaunch,
    /// PTX that is malformed, or that the simulator does not cover.
    Unsupported,
}

/// A broken rule. It displays as a message that names the kernel, block, thread and instruction, where there are any.
#[derive(Clone, Debug)]
pub struct Fault {
    kind: FaultKind,
    message: String,
}

thread_local! {
    static LATEST: RefCell<Option<Fault>> = const { RefCell::new(None) };
}

/// Takes the latest fault that a driver call on this thread ran into.
///
/// Work runs on the thread that submits it, so tests that run in parallel do not see each other's faults.
pub fn take_fault() -> Option<Fault> {
    LATEST.take()
}

impl Fault {
    /// The rule that was broken.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    pub(crate) fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Unsupported, message)
    }

    /// Says where it happened.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    pub(crate) fn report(self) {
        eprintln!("warpkit-sim: {self}");
        LATEST.set(Some(self));
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}
