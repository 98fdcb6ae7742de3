//! The probabilities that a step would draw its tokens with.

use super::launch::{ProcessedLaunch, bind, check_logits};
use crate::algorithms::common::sizes::WARP_SIZE;
use crate::runtime::Launch;
use crate::runtime::abi::{CHUNK_TOKENS, PROBABILITY_THREADS, ProbabilityArguments};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Batch, Buffer, Error, Float, Gpu, Input, Result, Writable, kernels};

impl Gpu {
    /// The probability with which [`sample`](Self::sample) would now draw each token of each row: after the logits
    /// processors, the temperature, top-k, top-p and min-p. No slot changes.
    ///
    /// The result is `[rows][vocabulary]`, with no [padding](Batch::vocabulary). A row that would give no token is all
    /// zeros. Like the tokens, the probabilities depend on neither the batch nor the card.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Sampling};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let mut slots = gpu.slots(&[Sampling::new(7).top_k(2)])?;
    /// let probabilities = gpu.probabilities(&gpu.upload(&[3.0f32, 1.0, 3.0])?, &mut slots)?;
    /// assert_eq!(gpu.download(&probabilities)?, [0.5, 0.0, 0.5]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] unless the logits are whole or in equal rows, or if the batch asks for
    ///   log-probabilities.
    /// - Those of [`sample`](Self::sample).
    #[doc(alias = "renorm")]
    pub fn probabilities<'a, T: Float>(
        &self,
        logits: impl Input<T>,
        batch: impl Into<Batch<'a>>,
    ) -> Result<Buffer<f32>> {
        let ((items, segmentation), batch) = (logits.parts(), batch.into());
        let mut all = self.uninit(count((items, batch.without_padding(segmentation, items.items())?), &batch)?)?;
        self.probabilities_into(logits, batch, &mut all).map(|()| all)
    }

    /// [`probabilities`](Self::probabilities) into a buffer of one for each token of each row.
    pub fn probabilities_into<'a, T: Float>(
        &self,
        logits: impl Input<T>,
        batch: impl Into<Batch<'a>>,
        probabilities: &mut impl Writable<f32>,
    ) -> Result<()> {
        let ((items, segmentation), batch) = (logits.parts(), batch.into());
        launch(self, T::TYPE, (items, batch.without_padding(segmentation, items.items())?), batch, probabilities)
    }
}

/// Checks the logits and the batch, and returns the number of probabilities.
fn count((logits, segmentation): (&dyn Read, Segmentation), batch: &Batch) -> Result<usize> {
    segmentation.check_equal_rows("the logits to find the probabilities of")?;
    Error::check(!batch.options.has_log_probs(), "the batch of `probabilities`", "without log-probabilities")?;
    let rows = check_logits((logits, segmentation), batch)?;
    batch.check_map(rows).map(|()| rows * segmentation.longest(logits.items()))
}

fn launch(
    gpu: &Gpu,
    item: Type,
    logits: (&dyn Read, Segmentation),
    batch: Batch,
    probabilities: &mut dyn Write,
) -> Result<()> {
    Error::check_length("the probabilities", probabilities.items(), count(logits, &batch)?)?;
    if probabilities.items() == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let kernel = call.kernel(kernels::sample_probabilities(item))?;
    let (rows, processors, _) = bind(&mut call, logits, batch)?;
    let processing = processors.plan(&mut call, item, rows)?;
    let cuts = ProcessedLaunch::for_cuts(&mut call, item, rows, processing.processors, processors.histories)?;
    let blocks_per_row = rows.shape.longest.div_ceil((PROBABILITY_THREADS / WARP_SIZE * CHUNK_TOKENS).into());
    let arguments = ProbabilityArguments {
        rows,
        processors: processing.processors,
        cuts: cuts.cuts(),
        probabilities: call.write(probabilities)?,
        blocks_per_row: blocks_per_row as u32,
    };
    let launch = Launch { pdl: true, ..Launch::new(rows.shape.count * blocks_per_row, PROBABILITY_THREADS) };
    // SAFETY: the lengths are checked above, and every row's cut is written before it is read.
    unsafe {
        processing.start(&call)?;
        cuts.start(&call)?;
        call.launch(&kernel, launch, &arguments)
    }
}
