//! The options of an alignment.

use std::fmt;

use crate::runtime::abi::MAX_EXPERTS;
use crate::types::shape::Bounds;
use crate::{AnyIndex, Error, Readable, Result};

const MAX_BLOCK_SIZE: u64 = 1 << 16;
/// Engines read the results as `i32`, and the kernels round a count up to a block within 31 bits.
const MAX_PLACES: u64 = (1 << 31) - MAX_BLOCK_SIZE;

/// How [`Gpu::align`](crate::Gpu::align) lays out the routes.
#[derive(Clone, Copy)]
pub struct Alignment<'a> {
    pub(crate) experts: usize,
    pub(crate) block_size: usize,
    pub(crate) expert_map: Option<Bounds<'a>>,
}

impl<'a> Alignment<'a> {
    /// For 1 to 2,048 `experts`, each with its routes padded to a multiple of `block_size`. That is the rows in a tile
    /// of the grouped matrix product, from 1 to 65,536. With 1 there is no padding.
    pub fn new(experts: usize, block_size: usize) -> Self {
        Self { experts, block_size, expert_map: None }
    }

    /// For expert parallelism: a route to expert `e` goes to the local expert `map[e]`. The results and
    /// [`new`](Self::new) count local experts. Any entry that is out of range, such as −1, drops the route.
    #[must_use]
    pub fn expert_map<I: AnyIndex>(self, map: &'a impl Readable<I>) -> Self {
        Self { expert_map: Some(Bounds::new(map)), ..self }
    }

    /// The most places that so many routes can take, with their padding. It is a multiple of the block size.
    ///
    /// ```
    /// use warpkit::moe::Alignment;
    ///
    /// assert_eq!(Alignment::new(256, 16).capacity(8)?, 8 * 16);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for no experts, or a block size of 0.
    /// - [`Error::TooLarge`] for more than 2,048 experts, a block size above 65,536, or more than 2³¹ − 65,536 places.
    pub fn capacity(&self, routes: usize) -> Result<usize> {
        Error::check(self.experts > 0, "the number of experts", "at least 1")?;
        Error::check_limit("the number of experts", self.experts as u64, MAX_EXPERTS.into())?;
        Error::check(self.block_size > 0, "the block size", "at least 1")?;
        Error::check_limit("the block size", self.block_size as u64, MAX_BLOCK_SIZE)?;
        Error::check_limit("the number of routes", routes as u64, MAX_PLACES)?;
        // An expert's first route opens a block, and each further block takes a block's worth of routes.
        let opened = routes.min(self.experts);
        let places = (opened + (routes - opened) / self.block_size) * self.block_size;
        Error::check_limit("the number of padded routes", places as u64, MAX_PLACES).map(|()| places)
    }
}

impl fmt::Debug for Alignment<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Alignment");
        fields.field("experts", &self.experts).field("block_size", &self.block_size).finish_non_exhaustive()
    }
}
