//! Requests' sampling options, and the slots on the device that hold them.

use crate::data::Read;
use crate::runtime::Launch;
use crate::runtime::abi::{Address, OCTAVES, SetSlotArguments, Slot};
use crate::runtime::modules::SAMPLE;
use crate::{Buffer, Error, Gpu, Readable, Result};

/// How one request picks its tokens: temperature, then top-k, then top-p, then min-p.
///
/// ```
/// let options = warpkit::Sampling::seeded(7).temperature(0.8).top_k(50).top_p(0.95);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// Divides the logits. 0 always picks the best token.
    pub temperature: f32,
    /// Keeps this many of the best tokens; the smaller index wins a tie. 0 keeps all.
    pub top_k: usize,
    /// Keeps the best tokens up to and including the one whose probability takes the sum to this. 1 keeps all.
    pub top_p: f32,
    /// Drops tokens whose probability is below this fraction of the best one's. 0 keeps all.
    pub min_p: f32,
    /// With the position, decides the random draw.
    pub seed: u64,
    /// How many tokens the request has drawn.
    pub position: u64,
}

impl Sampling {
    /// Draws from the whole distribution, at temperature 1.
    pub fn seeded(seed: u64) -> Self {
        Self { temperature: 1.0, top_k: 0, top_p: 1.0, min_p: 0.0, seed, position: 0 }
    }

    /// Always picks the best token.
    pub fn greedy() -> Self {
        Self::seeded(0).temperature(0.0)
    }

    /// Sets [`temperature`](#structfield.temperature).
    #[must_use]
    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature, ..self }
    }

    /// Sets [`top_k`](#structfield.top_k).
    #[must_use]
    pub fn top_k(self, top_k: usize) -> Self {
        Self { top_k, ..self }
    }

    /// Sets [`top_p`](#structfield.top_p).
    #[must_use]
    pub fn top_p(self, top_p: f32) -> Self {
        Self { top_p, ..self }
    }

    /// Sets [`min_p`](#structfield.min_p).
    #[must_use]
    pub fn min_p(self, min_p: f32) -> Self {
        Self { min_p, ..self }
    }

    /// Sets [`position`](#structfield.position), to resume a request.
    #[must_use]
    pub fn position(self, position: u64) -> Self {
        Self { position, ..self }
    }

    pub(crate) fn slot(&self) -> Result<Slot> {
        Error::check((0.0..=f32::MAX).contains(&self.temperature), "temperature", "a finite number, 0 or more")?;
        Error::check((0.0..=1.0).contains(&self.top_p), "top_p", "from 0 to 1")?;
        Error::check((0.0..=1.0).contains(&self.min_p), "min_p", "from 0 to 1")?;
        Ok(Slot {
            seed: self.seed,
            position: self.position,
            scale: (std::f32::consts::LOG2_E / OCTAVES as f32 / self.temperature.abs()).max(f32::MIN_POSITIVE),
            top_p: self.top_p,
            max_depth: (-f64::from(self.min_p).log2() / f64::from(OCTAVES)) as f32,
            top_k: if self.temperature == 0.0 { 1 } else { self.top_k.try_into().unwrap_or(0) },
        })
    }
}

/// Each request's [`Sampling`], kept on the device so that requests can come and go under one captured graph.
#[derive(Debug)]
pub struct Slots(Buffer<Slot>);

// SAFETY: a slot is two `u64` and then four 32-bit numbers, so it has no padding and any bits are valid.
unsafe impl bytemuck::Pod for Slot {}
// SAFETY: as above.
unsafe impl bytemuck::Zeroable for Slot {}

impl Slots {
    /// The number of slots.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no slots.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Gives row `i` the slot `slot_of_row[i]`. A row is idle if that is [`Index::NONE`](crate::Index::NONE), or
    /// otherwise no slot.
    ///
    /// Rows that share a slot take successive positions, in no fixed order.
    pub fn mapped<'a>(&'a mut self, slot_of_row: &'a impl Readable<u32>) -> Batch<'a> {
        Batch { slot_of_row: Some(slot_of_row), ..self.into() }
    }
}

/// The slots that one sampling step uses: `&mut slots` if row `i` has slot `i`, or else [`Slots::mapped`].
pub struct Batch<'a> {
    pub(super) slots: &'a mut Buffer<Slot>,
    pub(super) slot_of_row: Option<&'a dyn Read>,
}

impl<'a> From<&'a mut Slots> for Batch<'a> {
    fn from(slots: &'a mut Slots) -> Self {
        Self { slots: &mut slots.0, slot_of_row: None }
    }
}

impl Gpu {
    /// Makes a slot for each of `requests`.
    pub fn slots(&self, requests: &[Sampling]) -> Result<Slots> {
        let slots: Vec<_> = requests.iter().map(Sampling::slot).collect::<Result<_>>()?;
        Ok(Slots(self.upload(&slots)?))
    }

    /// Puts a new request in slot `index`, after the work that is already queued.
    pub fn set_slot(&self, slots: &mut Slots, index: usize, request: &Sampling) -> Result<()> {
        Error::check(index < slots.len(), "a slot's index", "less than the number of slots")?;
        let slot = request.slot()?;
        let mut call = self.call()?;
        let destination = call.write(&mut slots.0)? + (index * size_of::<Slot>()) as Address;
        let kernel = call.kernel(&SAMPLE, format_args!("sample_set_slot"))?;
        // SAFETY: the destination is one of the slots.
        unsafe { call.launch(&kernel, Launch::new(1, 1), &SetSlotArguments { destination, slot }) }
    }
}
