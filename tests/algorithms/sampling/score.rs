//! The log-probabilities and ranks of given tokens.

use rand::Rng;
use warpkit::{Float, Gpu, Index, bf16, f16, reference, rows, segments};

use super::processors::assert_close;
use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::{Item, Layout, Pattern, rng};

/// Now and then a token is past the end of its row.
fn check<T: Item + Float>(gpu: &Gpu, pattern: Pattern, layout: &Layout) {
    let (logits, mut rng) = (pattern.items::<T>(layout.len, 1), rng(layout.len as u64));
    let tokens = Vec::from_iter(layout.segments.iter().map(|row| rng.random_range(0..=row.len() as u32)));
    let scores = gpu.score_tokens(layout.cut(&gpu.upload(&logits).unwrap()), &gpu.upload(&tokens).unwrap()).unwrap();
    let (log_probs, ranks) = (gpu.download(&scores.log_probs).unwrap(), gpu.download(&scores.ranks).unwrap());
    for (at, row) in layout.segments.iter().enumerate() {
        let (row, token) = (&logits[row.clone()], tokens[at] as usize);
        let log_prob = reference::log_softmax(row).get(token).copied().unwrap_or(f64::NAN);
        let rank = reference::top_k(row, row.len()).iter().position(|&ranked| ranked == token);
        // One that is too small for an `f32` is −∞.
        assert_close(log_probs[at], f64::from(log_prob as f32));
        assert_eq!(
            ranks[at],
            if log_prob.is_nan() { u32::NONE } else { rank.unwrap() as u32 },
            "{pattern:?}, row {at}"
        );
    }
}

kernel_tests! {
    fn smoke_every_type() {
        let (gpu, layout) = (gpu(), Layout::strided(5, 1001, 1003));
        check::<f32>(&gpu, Pattern::Bell, &layout);
        check::<f16>(&gpu, Pattern::Bell, &layout);
        check::<bf16>(&gpu, Pattern::Bell, &layout);
    }

    fn ties_masks_and_nans_in_rows_of_any_length() {
        let gpu = gpu();
        for pattern in [Pattern::Tied, Pattern::Constant, Pattern::Masked, Pattern::Extremes] {
            for (rows, columns) in [(0, 5), (70, 1), (50, 3), (30, 67), (2, 40_001)] {
                check::<f32>(&gpu, pattern, &Layout::rows(rows, columns));
            }
            check::<bf16>(&gpu, pattern, &Layout::rows(20, 300));
        }
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (logits, tokens) = (gpu.zeros::<f32>(6).unwrap(), gpu.zeros::<u32>(2).unwrap());
        assert_refused(gpu.score_tokens(rows(&logits, 2), &tokens), "tokens");
        assert_refused(gpu.score_tokens(segments(&logits, &tokens), &tokens), "the logits to score by");
    }
}
