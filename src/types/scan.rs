//! The options of a scan.

use super::op::bits_of;
use crate::{Element, Op};

/// What [`Gpu::scan`](crate::Gpu::scan) computes, with results of type `R`. A plain [`Op`] converts to
/// [`Scan::inclusive`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scan<R, O = Op> {
    /// What combines the items: an [`Op`], or a reference to an [`Operator`](crate::Operator).
    pub op: O,
    /// Whether each result leaves out its own item.
    pub exclusive: bool,
    /// What each segment starts from, if not the operator's identity.
    pub initial: Option<R>,
}

impl<R, O> Scan<R, O> {
    /// Result `i` covers the segment's items up to and including `i`.
    pub fn inclusive(op: O) -> Self {
        Self { op, exclusive: false, initial: None }
    }

    /// Result `i` covers the segment's items before `i`.
    pub fn exclusive(op: O) -> Self {
        Self { exclusive: true, ..Self::inclusive(op) }
    }

    /// Starts each segment from `value`.
    #[must_use]
    pub fn initial(self, value: R) -> Self {
        Self { initial: Some(value), ..self }
    }
}

impl<R> From<Op> for Scan<R> {
    fn from(op: Op) -> Self {
        Self::inclusive(op)
    }
}

impl<R: Element> Scan<R> {
    /// The same scan with its initial value as bits, for code that is not generic.
    pub(crate) fn erased(self) -> Scan<u64> {
        Scan { op: self.op, exclusive: self.exclusive, initial: self.initial.map(bits_of) }
    }
}
