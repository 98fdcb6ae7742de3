//! A user's operator, as CUDA source.

use bytemuck::Pod;

use super::function::Function;
use crate::Scan;

/// An associative function of two `T`s, as CUDA source, for [`Gpu::reduce_with`](crate::Gpu::reduce_with) and
/// [`Gpu::scan_with`](crate::Gpu::scan_with).
///
/// Its operands keep their order, and it sees only items, its own results and what it was given here.
///
#[doc = gpu_example!()]
/// use warpkit::{Gpu, Operator};
///
/// let source = "u32 gcd(u32 a, u32 b) { while (b) { u32 rest = a % b; a = b, b = rest; } return a; }";
/// // SAFETY: it touches no memory, and ends.
/// let gcd = unsafe { Operator::<u32>::new("u32", "gcd", source) }.commutative().identity(0);
///
/// let gpu = Gpu::new(0)?;
/// assert_eq!(gpu.download(&gpu.reduce_with(&gpu.upload(&[12, 18, 30])?, &gcd)?)?, [6]);
/// # Ok::<(), warpkit::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Operator<T> {
    pub(super) function: Function,
    pub(super) identity: Option<T>,
    pub(super) is_commutative: bool,
}

impl<T: Pod> Operator<T> {
    /// `function(earlier, later)`, over the type that the device calls `type_name`. `source` defines whichever of the
    /// two needs it, and may use the number types by their Rust names.
    ///
    /// It is compiled on first use, when the type's size and alignment are checked against `T`'s. The size may be up to
    /// 128 bytes.
    ///
    /// # Safety
    ///
    /// For any two values of the type, the function must return, without touching other memory than theirs or waiting
    /// for other threads. The texts must not alter the code around them, as a macro could.
    pub unsafe fn new(type_name: &str, function: &str, source: &str) -> Self {
        Self { function: Function::new::<T>(type_name, function, source), identity: None, is_commutative: false }
    }

    /// Names the value that changes nothing, which is faster. It is the result for an empty segment and the start of an
    /// exclusive scan, which are otherwise all zeros.
    pub fn identity(self, identity: T) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// Lets a reduction take the items in any order, which is faster. The order is still the same on every run.
    pub fn commutative(self) -> Self {
        Self { is_commutative: true, ..self }
    }
}

impl<'a, T> From<&'a Operator<T>> for Scan<T, &'a Operator<T>> {
    fn from(op: &'a Operator<T>) -> Self {
        Self::inclusive(op)
    }
}
