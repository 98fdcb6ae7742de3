//! A user's order, as CUDA source.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::algorithms::jit::Function;

/// Whether one `T` comes before another, as CUDA source, for [`Gpu::sort_by`](crate::Gpu::sort_by).
#[derive(Clone, Debug)]
pub struct Comparator<T> {
    pub(super) function: Function,
    item: PhantomData<T>,
}

impl<T: Pod> Comparator<T> {
    /// `function(a, b)` is true if `a` must come before `b`. The texts are as for
    /// [`Operator::new`](crate::Operator::new).
    ///
    /// If it is no strict weak order, as `<` is not among NaNs, a sort may lose or repeat items. It still ends, and
    /// touches nothing else.
    ///
    /// # Safety
    ///
    /// As for [`Operator::new`](crate::Operator::new).
    pub unsafe fn new(type_name: &str, function: &str, source: &str) -> Self {
        Self { function: Function::new::<T>(type_name, function, source), item: PhantomData }
    }
}
