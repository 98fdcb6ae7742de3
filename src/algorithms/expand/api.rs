//! The public forms of expand.

use super::launch::{check_room, expand};
use crate::{AnyIndex, Buffer, Gpu, Input, Result, Writable};

/// What [`Gpu::expand`] returns. The owners and the ranks are unspecified past the count.
#[derive(Debug)]
#[non_exhaustive]
pub struct Expanded {
    /// For each output, the index of the count that it comes from. They never fall.
    pub owners: Buffer<u32>,
    /// For each output, its place among its owner's.
    pub ranks: Buffer<u32>,
    /// One number: the sum of the counts, or `u32::MAX` if that is less. It includes the outputs that had no room.
    pub count: Buffer<u32>,
}

impl Gpu {
    /// Gives owner `i` as many outputs as `counts[i]` says, and tells each output its owner and its rank among that
    /// owner's. A [`gather`](Self::gather) by the owners then repeats each item so many times.
    ///
    /// The host does not know the total, so it gives `room`: the most outputs to write. The counts are a whole buffer or
    /// its [`first`](crate::first) items, and a negative one is 0. The work is spread evenly, however uneven they are.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, first};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let expanded = gpu.expand(&gpu.upload(&[2, 0, 3])?, 100)?;
    /// assert_eq!(gpu.download_counted(first(&expanded.owners, &expanded.count))?, [0, 0, 2, 2, 2]);
    /// assert_eq!(gpu.download_counted(first(&expanded.ranks, &expanded.count))?, [0, 1, 0, 1, 2]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for rows or segments.
    /// - [`Error::TooLarge`] for more than 2³² − 2 counts, or room for more outputs than that.
    /// - [Those of any call](crate#errors).
    ///
    /// [`Error::InvalidArgument`]: crate::Error::InvalidArgument
    /// [`Error::TooLarge`]: crate::Error::TooLarge
    #[doc(alias = "repeat_interleave", alias = "load_balanced_search", alias = "run_length_decode")]
    pub fn expand<I: AnyIndex>(&self, counts: impl Input<I>, room: usize) -> Result<Expanded> {
        check_room(room)?;
        let mut all = Expanded { owners: self.uninit(room)?, ranks: self.uninit(room)?, count: self.uninit(1)? };
        self.expand_into(counts, &mut all.owners, &mut all.ranks, &mut all.count).map(|()| all)
    }

    /// [`expand`](Self::expand) into owners of any length, which is the room. The ranks are as long, or empty if they
    /// are not wanted.
    pub fn expand_into<I: AnyIndex>(
        &self,
        counts: impl Input<I>,
        owners: &mut impl Writable<u32>,
        ranks: &mut impl Writable<u32>,
        count: &mut impl Writable<u32>,
    ) -> Result<()> {
        expand(self, (counts.parts(), I::TYPE), owners, ranks, count)
    }
}
