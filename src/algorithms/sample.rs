//! From logits to tokens.

use super::sieve::Sieve;
use crate::call::Call;
use crate::runtime::abi::{MAX_RANKED_ROW, SampleArguments, WEIGHT_BINS};
use crate::runtime::{Kernel, Launch};
use crate::tuning::{SamplePolicy, Size};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Batch, Buffer, Error, Float, Gpu, Input, Result, Writable, kernels};

impl Gpu {
    /// Draws a token from each row of logits as the row's slot says, and advances that slot's position.
    ///
    /// A token depends only on its row's logits and mask and on its slot: not on the batch, the card or the tuning. A
    /// row gives [`Index::NONE`](crate::Index::NONE) if it is idle, is empty, holds a NaN or is all −∞. Tokens at +∞
    /// share all the probability, and those at most 2⁻³² times as likely as the best have none.
    ///
    /// ```no_run
    /// use warpkit::{Gpu, Sampling, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.1f32, 0.7, 0.2, 0.9, 0.0, 0.8])?;
    /// let mut slots = gpu.slots(&[Sampling::greedy(), Sampling::seeded(7).top_k(2).top_p(0.9)])?;
    /// let tokens = gpu.sample(rows(&logits, 3), &mut slots)?;
    /// assert_eq!(gpu.download(&tokens)?[0], 1);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn sample<'a, T: Float>(&self, logits: impl Input<T>, batch: impl Into<Batch<'a>>) -> Result<Buffer<u32>> {
        let (items, cut) = logits.parts();
        let mut tokens = self.uninit(cut.count(items.items())?)?;
        self.sample_into(logits, batch, &mut tokens)?;
        Ok(tokens)
    }

    /// [`sample`](Self::sample) into a buffer of one token for each row.
    pub fn sample_into<'a, T: Float>(
        &self,
        logits: impl Input<T>,
        batch: impl Into<Batch<'a>>,
        tokens: &mut impl Writable<u32>,
    ) -> Result<()> {
        sample(self, T::TYPE, logits.parts(), batch.into(), tokens)
    }
}

fn sample(
    gpu: &Gpu,
    item: Type,
    (logits, cut): (&dyn Read, Segmentation),
    batch: Batch,
    tokens: &mut dyn Write,
) -> Result<()> {
    let (len, slot_count) = (logits.items(), batch.slots.len() as u64);
    let rows = cut.count(len)?;
    Error::check_length("tokens", tokens.items(), rows)?;
    Error::check_limit("a row's length", cut.longest(len) as u64, MAX_RANKED_ROW)?;
    match batch.slot_of_row {
        Some(map) => Error::check_length("the map from rows to slots", map.items(), rows)?,
        None => Error::check_limit("the number of rows, each with its own slot,", rows as u64, slot_count)?,
    }
    batch.extras.check(cut, rows, cut.longest(len))?;
    if rows == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let arguments = SampleArguments {
        shape: call.shape(cut, len)?,
        logits: call.read(logits)?,
        slots: call.write(batch.slots)?,
        slot_of_row: batch.slot_of_row.map_or(Ok(0), |map| call.read(map))?,
        tokens: call.write(tokens)?,
        slot_count,
    };
    if !batch.extras.is_empty() {
        // SAFETY: the lengths are checked above.
        return unsafe { batch.extras.sample(&mut call, item, arguments) };
    }
    let kernel = call.kernel(kernels::sample(item))?;
    let launch = plan(&call, &kernel, Size::of(&arguments.shape, item.bytes), false)?;
    // SAFETY: the lengths are checked above, and the kernel checks the map against the number of slots.
    unsafe { call.launch(&kernel, launch, &arguments) }
}

/// A cluster for each row; or, if it is `paired`, two that share the threads which one would have.
pub(super) fn plan<A>(call: &Call, kernel: &Kernel<A>, size: Size, paired: bool) -> Result<Launch> {
    let sieve = Sieve { kernel, device: call.device(), size, least_threads: 512 };
    let (threads, cluster) = sieve.default_shape()?;
    let SamplePolicy { threads, cluster } = call.policy(size, SamplePolicy { threads, cluster });
    let (threads, cluster) = match (paired, cluster) {
        (false, _) => (threads, cluster),
        // A block alone is spared the cluster's barriers.
        (true, 2) => (threads, 1),
        (true, _) => (threads / 2, cluster),
    };
    let size = Size { rows: size.rows << u32::from(paired), ..size };
    Sieve { size, least_threads: WEIGHT_BINS, ..sieve }.launch(threads, cluster)
}
