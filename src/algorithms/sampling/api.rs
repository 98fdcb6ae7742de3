//! The public methods of the sampler.

use super::history::History;
use super::history_tables::Histories;
use super::launch::sample;
use super::request::Sampling;
use super::set_slots::{fork, set_many, set_one};
use super::slots::{Batch, Slots};
#[cfg(doc)]
use crate::Error;
use crate::{Buffer, Float, Gpu, Input, Result, Writable};

impl Gpu {
    /// Draws a token from each row of logits as the row's slot says, and advances that slot's position.
    ///
    /// A token depends only on its row's logits and mask and on its slot: not on the batch, the card or the tuning. A
    /// row gives [`Index::NONE`](crate::Index::NONE) if it is idle, is empty, holds a NaN or is all −∞. Tokens at +∞
    /// share all the probability, and those at most 2⁻³² times as likely as the best are rounded away.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Sampling, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[0.1f32, 0.7, 0.2, 0.9, 0.0, 0.8])?;
    /// let mut slots = gpu.slots(&[Sampling::greedy(), Sampling::new(7).top_k(2).top_p(0.9)])?;
    /// let tokens = gpu.sample(rows(&logits, 3), &mut slots)?;
    /// assert_eq!(gpu.download(&tokens)?[0], 1);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::TooLarge`] for a row of more than 2³¹ logits, or for more rows than slots unless the slots are
    ///   [mapped](Slots::mapped); or if `top_log_probs` or `vocabulary` names more tokens than a row has.
    /// - [`Error::WrongLength`] if the map, the mask or a buffer of log-probabilities does not fit the rows, or if a
    ///   row, without its [padding](Batch::vocabulary), is not as long as the histories' vocabulary.
    /// - [`Error::InvalidArgument`] for histories, a mask, a vocabulary or log-probabilities with
    ///   [`segments`](crate::segments) or [`first`](crate::first).
    /// - [Those of any call](crate#errors).
    pub fn sample<'a, T: Float>(&self, logits: impl Input<T>, batch: impl Into<Batch<'a>>) -> Result<Buffer<u32>> {
        let (items, segmentation) = logits.parts();
        let mut tokens = self.uninit(segmentation.count(items.items())?)?;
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
        let ((items, segmentation), batch) = (logits.parts(), batch.into());
        sample(self, T::TYPE, (items, batch.without_padding(segmentation, items.items())?), batch, tokens)
    }

    /// Makes a slot for each of `requests`: the place on the device that holds its options, its seed and its position.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Sampling};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let slots = gpu.slots(&[Sampling::new(7).temperature(0.8); 16])?;
    /// assert_eq!(slots.len(), 16);
    /// assert!(gpu.slots(&[Sampling::new(7).top_p(1.5)]).is_err());
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for a temperature that is negative or not finite, a `top_p` or `min_p` outside 0 to
    ///   1, or any penalty: those need [`slots_with_history`](Self::slots_with_history).
    /// - [`Error::Capturing`] in a capture.
    /// - [Those of any call](crate#errors).
    pub fn slots(&self, requests: &[Sampling]) -> Result<Slots> {
        let slots: Vec<_> = requests.iter().map(Sampling::slot_without_history).collect::<Result<_>>()?;
        Ok(Slots { slots: self.upload(&slots)?, histories: None })
    }

    /// [`slots`](Self::slots) that each keep a [`History`], for penalties and logit bias. The sampler adds
    /// the tokens that it draws.
    ///
    /// Each takes a little over 16 bytes for each token of the vocabulary, and no history is too long for it.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, History, Sampling};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[3.0f32, 2.0, 1.0])?;
    /// let mut slots = gpu.slots_with_history(&[Sampling::greedy().repetition_penalty(2.0)], 3)?;
    /// gpu.set_history(&mut slots, 0, &History::of_prompt(&[0]))?;
    /// assert_eq!(gpu.download(&gpu.sample(&logits, &mut slots)?)?, [1]);
    /// assert_eq!(gpu.download(&gpu.sample(&logits, &mut slots)?)?, [0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for a temperature, `top_p` or `min_p` that [`slots`](Self::slots) refuses, a
    ///   penalty that is not finite, a repetition penalty of 0 or less, or an empty vocabulary.
    /// - [`Error::TooLarge`] for a vocabulary of 2³¹ tokens or more.
    /// - [`Error::Capturing`] in a capture.
    /// - [Those of any call](crate#errors).
    pub fn slots_with_history(&self, requests: &[Sampling], vocabulary: usize) -> Result<Slots> {
        self.slots_with_bounded_history(requests, vocabulary, usize::MAX)
    }

    /// [`slots_with_history`](Self::slots_with_history) that each hold at most `capacity` distinct tokens: those of the
    /// prompt, the output, the bias and the stop tokens together.
    ///
    /// Each takes 20 bytes for each of those, and a bit for each token of the vocabulary. A slot that holds that many is
    /// full: it gives [`Index::NONE`](crate::Index::NONE) and does not advance. With the capacity of the whole vocabulary,
    /// it never is.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Index, Sampling};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[3.0f32, 2.0, 1.0])?;
    /// let mut slots = gpu.slots_with_bounded_history(&[Sampling::greedy().presence_penalty(9.0)], 3, 2)?;
    /// for token in [0, 1, u32::NONE] {
    ///     assert_eq!(gpu.download(&gpu.sample(&logits, &mut slots)?)?, [token]);
    /// }
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] for a capacity of 0, or those of [`slots_with_history`](Self::slots_with_history).
    pub fn slots_with_bounded_history(
        &self,
        requests: &[Sampling],
        vocabulary: usize,
        capacity: usize,
    ) -> Result<Slots> {
        let slots = self.upload(&requests.iter().map(Sampling::slot).collect::<Result<Vec<_>>>()?)?;
        let mut slots = Slots { slots, histories: Some(Histories::new(self, requests.len(), vocabulary, capacity)?) };
        let all =
            Vec::from_iter(requests.iter().enumerate().map(|(index, &request)| (index, request, History::default())));
        set_many(self, &mut slots, &all).map(|()| slots)
    }

    /// Puts a new request in slot `index`, after the work that is already queued. Its history starts empty.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Sampling};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[1.0f32, 1.1, 1.0])?;
    /// let mut slots = gpu.slots(&[Sampling::new(7)])?;
    /// gpu.set_slot(&mut slots, 0, &Sampling::greedy())?;
    /// assert_eq!(gpu.download(&gpu.sample(&logits, &mut slots)?)?, [1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if there is no such slot, or for a request that these slots could not have been
    ///   made with.
    /// - [Those of any call](crate#errors).
    pub fn set_slot(&self, slots: &mut Slots, index: usize, request: &Sampling) -> Result<()> {
        set_one(self, slots, (index, Some(request), &History::default()))
    }

    /// [`set_slot`](Self::set_slot) and [`set_history`](Self::set_history) for many slots, each given by its index, in one
    /// launch. Slots without histories take `History::default()`. This cannot be captured.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, History, Sampling, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let mut slots = gpu.slots_with_history(&[Sampling::greedy(); 2], 2)?;
    /// let request = Sampling::greedy().repetition_penalty(2.0);
    /// gpu.set_slots(&mut slots, &[(0, request, History::of_prompt(&[0])), (1, request, History::of_prompt(&[1]))])?;
    /// assert_eq!(gpu.download(&gpu.sample(rows(&gpu.upload(&[1f32; 4])?, 2), &mut slots)?)?, [1, 0]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`] if an index repeats, or those of `set_slot` and `set_history`. Then no slot changes.
    pub fn set_slots(&self, slots: &mut Slots, requests: &[(usize, Sampling, History)]) -> Result<()> {
        set_many(self, slots, requests)
    }

    /// Copies slot `parent`, as it is after the work that is already queued, to slot `child`: its options, its position
    /// and its history. The child draws with `seed`, so give it the parent's only if it should draw the same tokens.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, Sampling, rows};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[2.0f32, 1.0, 2.0, 1.0])?;
    /// let mut slots = gpu.slots_with_history(&[Sampling::greedy().presence_penalty(9.0); 2], 2)?;
    /// assert_eq!(gpu.download(&gpu.sample(&logits.slice(..2)?, &mut slots)?)?, [0]);
    /// gpu.fork_slot(&mut slots, 0, 1, 7)?;
    /// assert_eq!(gpu.download(&gpu.sample(rows(&logits, 2), &mut slots)?)?, [1, 1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] unless those are two different slots.
    /// - [Those of any call](crate#errors).
    pub fn fork_slot(&self, slots: &mut Slots, parent: usize, child: usize, seed: u64) -> Result<()> {
        fork(self, slots, parent, child, seed)
    }

    /// Replaces the history of slot `index`, after the work that is already queued. This cannot be captured.
    ///
    /// [`set_slot`](Self::set_slot) empties the history, so call that first.
    ///
    #[doc = gpu_example!()]
    /// use warpkit::{Gpu, History, Sampling};
    ///
    /// let gpu = Gpu::new(0)?;
    /// let logits = gpu.upload(&[3.0f32, 2.0, 1.0])?;
    /// let mut slots = gpu.slots_with_history(&[Sampling::greedy()], 3)?;
    /// gpu.set_history(&mut slots, 0, &History::default().bias(&[(0, f32::NEG_INFINITY)]))?;
    /// assert_eq!(gpu.download(&gpu.sample(&logits, &mut slots)?)?, [1]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if the slots have no histories or there is no such slot, for a token of the output,
    ///   the bias or the stop tokens that is outside the vocabulary, or for a bias of NaN or +∞.
    /// - [`Error::TooLarge`] for more distinct tokens than a [bounded](Self::slots_with_bounded_history) history holds, or
    ///   for too many [`min_tokens`](History#structfield.min_tokens).
    /// - [`Error::Capturing`] in a capture, unless the history is empty.
    /// - [Those of any call](crate#errors).
    pub fn set_history(&self, slots: &mut Slots, index: usize, history: &History) -> Result<()> {
        set_one(self, slots, (index, None, history))
    }
}
