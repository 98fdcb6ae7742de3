//! The rows of logits that top-k and the sampler are timed on.

use anyhow::Result;
use warpkit::{Float, bf16, f16};

use crate::case::{Case, Input, Values, name_of};

pub const VOCABULARY: usize = 151_936;
pub const BATCHES: [usize; 4] = [1, 8, 64, 256];
pub const HARD: [(Values, &str); 4] = [
    (Values::Ascending, "ascending"),
    (Values::Equal, "constant"),
    (Values::Masked, "masked"),
    (Values::Below(16), "tied"),
];

/// The demo's file, which ends with distilgpt2's logits for four prompts, as `f16`.
const REAL_LOGITS: &[u8] = include_bytes!("../../../cli/data/logits.npy");
const REAL_VOCABULARY: usize = 50_257;
/// Its rows are padded with −∞, as engines pad theirs, so that each is aligned for the peers' vector loads.
const REAL_LENGTH: usize = REAL_VOCABULARY.next_multiple_of(64);

pub trait Logit: Float {
    const FROM_F32: fn(f32) -> Self;
}

impl Logit for f32 {
    const FROM_F32: fn(f32) -> Self = |logit| logit;
}

impl Logit for bf16 {
    const FROM_F32: fn(f32) -> Self = Self::from_f32;
}

#[derive(Clone, Copy)]
pub struct Work {
    pub count: usize,
    pub length: usize,
    pub k: usize,
    /// None for real logits.
    pub values: Option<Values>,
    pub label: &'static str,
}

impl Work {
    pub fn normal(count: usize, length: usize, k: usize) -> Self {
        Self { count, length, k, values: Some(Values::Normal), label: "normal" }
    }

    pub fn real(count: usize, k: usize) -> Self {
        Self { count, length: REAL_LENGTH, k, values: None, label: "real" }
    }

    pub fn input<T: Logit>(self, case: &Case) -> Result<Input<T>> {
        if let Some(values) = self.values {
            return case.input(values, self.count, self.length);
        }
        let (items, _) = REAL_LOGITS[REAL_LOGITS.len() - 4 * REAL_VOCABULARY * size_of::<f16>()..].as_chunks();
        let logit = |bytes: Option<&_>| bytes.map_or(f32::NEG_INFINITY, |&bytes| f16::from_le_bytes(bytes).into());
        let logits = items
            .chunks(REAL_VOCABULARY)
            .flat_map(|row| (0..REAL_LENGTH).map(move |at| T::FROM_F32(logit(row.get(at)))));
        case.upload(&Vec::from_iter(logits.cycle().take(self.count * self.length)))
    }

    pub fn name<T>(self, algorithm: &str) -> String {
        format!("{algorithm}/{}/{}/{}x{}/k{}", self.label, name_of::<T>(), self.count, self.length, self.k)
    }
}
