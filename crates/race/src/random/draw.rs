//! Draws the input of a random case: its values, its shape and its alignment.

use std::fmt;
use std::ops::Range;

use anyhow::Result;
use rand::prelude::*;
use warpkit::cudarc::driver::CudaView;
use warpkit::{Buffer, Element, Shaped, rows, segments};

use crate::case::{Case, Input, Values, name_of};

pub fn log_uniform(rng: &mut StdRng, range: Range<usize>) -> usize {
    (rng.random_range((range.start as f64).ln()..(range.end as f64).ln()).exp() as usize)
        .clamp(range.start, range.end - 1)
}

pub struct Draw {
    item: &'static str,
    values: Values,
    /// The items by which the input is off its allocation's alignment.
    skew: usize,
    /// How the segments' lengths vary, or `None` for rows.
    unevenness: Option<&'static str>,
    offsets: Vec<u32>,
}

impl Draw {
    pub fn new<T>(rng: &mut StdRng) -> Self {
        let items = Self::items(rng);
        let length = if rng.random_ratio(1, 4) { items } else { log_uniform(rng, 2..items) };
        // Half of the lengths are round, as models' sizes are.
        let length =
            if rng.random() { length >> (length.ilog2().max(2) - 2) << (length.ilog2().max(2) - 2) } else { length };
        let count = items / length;
        let (unevenness, lengths): (_, Vec<_>) = match rng.random_range(0..6) {
            0 => (Some("uneven"), (0..count).map(|_| rng.random_range(0..2 * length)).chain([length]).collect()),
            1 => (
                Some("giant-among-tiny"),
                (0..=items / 16).map(|at| if at == items / 32 { items / 2 } else { 8 }).collect(),
            ),
            _ => (None, vec![length; count]),
        };
        let ends = lengths.into_iter().scan(0, |end, length| {
            *end += length as u32;
            Some(*end)
        });
        let skew = if rng.random_ratio(1, 4) { rng.random_range(1..4) } else { 0 };
        Self {
            item: name_of::<T>(),
            values: Self::values::<T>(rng),
            skew,
            unevenness,
            offsets: [0].into_iter().chain(ends).collect(),
        }
    }

    pub fn items(rng: &mut StdRng) -> usize {
        log_uniform(rng, 1 << 10..1 << 25)
    }

    /// Half are the type's usual ones.
    pub fn values<T>(rng: &mut StdRng) -> Values {
        let (usual, own) = match name_of::<T>().contains('f') {
            true => (Values::Normal, [Values::Below(16), Values::Masked]),
            false => (Values::Uniform, [Values::Zipf, Values::LowEntropy]),
        };
        let unusual = [own[0], own[1], Values::Equal, Values::Ascending, Values::Descending];
        unusual.get(rng.random_range(0..2 * unusual.len())).copied().unwrap_or(usual)
    }

    pub fn len(&self) -> usize {
        self.offsets[self.count()] as usize
    }

    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// On average.
    pub fn length(&self) -> usize {
        (self.len() / self.count()).max(1)
    }

    pub fn is_rows(&self) -> bool {
        self.unevenness.is_none()
    }

    pub fn upload<T: Element>(&self, case: &Case) -> Result<Drawn<'_, T>> {
        let items = case.input(self.values, (self.len() + self.skew).div_ceil(self.length()), self.length())?;
        Ok(Drawn { draw: self, items, offsets: case.gpu.upload(&self.offsets)? })
    }
}

impl fmt::Display for Draw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { item, values, skew, unevenness, .. } = self;
        write!(f, "{values:?}/{item}/{}/{}x{}+{skew}", unevenness.unwrap_or("rows"), self.count(), self.length())
    }
}

/// A [`Draw`] on the device.
pub struct Drawn<'a, T> {
    draw: &'a Draw,
    items: Input<T>,
    pub offsets: Buffer<u32>,
}

impl<T: Element> Drawn<'_, T> {
    pub fn view(&self) -> CudaView<'_, T> {
        self.items.view(0).slice(self.draw.skew..self.draw.skew + self.draw.len())
    }

    /// Rows, unless they are wanted `by_offsets` or the draw has none.
    pub fn cut<'a, B>(&'a self, view: B, by_offsets: bool) -> Shaped<'a, B> {
        if self.draw.is_rows() && !by_offsets { rows(view, self.draw.length()) } else { segments(view, &self.offsets) }
    }
}
