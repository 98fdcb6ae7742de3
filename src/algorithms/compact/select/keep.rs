//! Which items a selection keeps.

use std::fmt;

use crate::Readable;
use crate::algorithms::jit::Expr;
use crate::types::buffer::Read;

/// Which items [`Gpu::select`](crate::Gpu::select) keeps. An [`Expr`] of `bool`, as long as the column's buffer,
/// converts to this.
#[derive(Clone, Copy)]
pub struct Keep<'a>(pub(super) Rule<'a>);

#[derive(Clone, Copy)]
#[expect(clippy::large_enum_variant, reason = "a box would make a call allocate")]
pub(super) enum Rule<'a> {
    Flags(&'a dyn Read),
    Bitmap(&'a dyn Read),
    Where(Expr<'a, bool>),
}

impl<'a> Keep<'a> {
    /// Those whose byte is not zero. There is one for each item of the column's buffer.
    pub fn flags(flags: &'a impl Readable<u8>) -> Self {
        Self(Rule::Flags(flags))
    }

    /// Those whose bit is set. Each byte's lowest bit comes first, as in Arrow, and padding may follow the last.
    pub fn bitmap(bits: &'a impl Readable<u8>) -> Self {
        Self(Rule::Bitmap(bits))
    }
}

impl<'a> From<Expr<'a, bool>> for Keep<'a> {
    fn from(condition: Expr<'a, bool>) -> Self {
        Self(Rule::Where(condition))
    }
}

impl fmt::Debug for Keep<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keep").finish_non_exhaustive()
    }
}
