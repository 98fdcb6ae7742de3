use std::f32::consts::LN_2;

use super::top_k;
use crate::runtime::abi::{
    ACCEPTANCE_NUMBER, BY_INDEX, CHUNK_TOKENS, DRAW_ATTEMPTS, INDEX_ATTEMPTS, MAX_CHUNKS, OCTAVES, RESIDUAL_NUMBER,
    Slot, WEIGHT_BITS,
};
use crate::{Error, Float, Result, Sampling};

/// The token that a request draws from one row at its position, if the row has a valid one.
///
/// ```
/// use warpkit::{Sampling, reference};
///
/// assert_eq!(reference::sample(&[0.0, 3.0, 1.0f32], &Sampling::new(1).top_p(0.5))?, Some(1));
/// # Ok::<(), warpkit::Error>(())
/// ```
pub fn sample<T: Float>(logits: &[T], request: &Sampling) -> Result<Option<usize>> {
    let slot = request.slot()?;
    let Some(kept) = Kept::of(logits, &slot) else { return Ok(None) };
    let by_index = (slot.top_k == BY_INDEX).then(|| draw_by_index(logits, &slot, &kept));
    Ok(by_index.flatten().or_else(|| draw_by_rank(&slot, &kept)))
}

/// The tokens that a request can draw from one row, best first, each with its probability.
pub fn probabilities<T: Float>(logits: &[T], request: &Sampling) -> Result<Vec<(usize, f64)>> {
    let tokens = Kept::of(logits, &request.slot()?).map_or(Vec::new(), |kept| kept.tokens);
    let total: u64 = tokens.iter().map(|(_, weight)| weight).sum();
    Ok(tokens.into_iter().map(|(token, weight)| (token, weight as f64 / total as f64)).collect())
}

/// One step of rejection sampling, at the request's position: whether the draft is accepted, and the step's token. That is
/// the draft, or else a draw from the residual. The draft comes with the probabilities that it was drawn with. Without
/// one, the token is a draw from the target's logits.
///
/// ```
/// use warpkit::{Sampling, reference};
///
/// let (logits, draft) = ([9.0, 0.0f32], Some((1, &[0.5, 0.5][..])));
/// assert_eq!(reference::accept_or_resample(&logits, &Sampling::greedy(), draft)?, (false, Some(0)));
/// # Ok::<(), warpkit::Error>(())
/// ```
pub fn accept_or_resample<T: Float>(
    logits: &[T],
    request: &Sampling,
    draft: Option<(usize, &[f32])>,
) -> Result<(bool, Option<usize>)> {
    let slot = request.slot()?;
    Error::check_length("the draft's probabilities", draft.map_or(logits.len(), |(_, q)| q.len()), logits.len())?;
    let Some(Kept { tokens, best, .. }) = Kept::of(logits, &slot) else { return Ok((false, None)) };

    // The two differ only by rounding, and the chunks' total takes one read of the row.
    let total: u64 = match slot.top_k == BY_INDEX && request.is_single_pass() {
        true => weigh_chunks(logits, &slot, best).0.iter().sum(),
        false => tokens.iter().map(|(_, weight)| weight).sum(),
    };

    // Probabilities are rounded to whole multiples of 2⁻³¹.
    let fixed_point =
        |probability: f32| (probability.clamp(0.0, 1.0) * (1u32 << WEIGHT_BITS) as f32).round_ties_even() as u64;
    let (mut p, scale) = (vec![0; logits.len()], 1.0 / total as f32);
    tokens.into_iter().for_each(|(token, weight)| p[token] = fixed_point(weight as f32 * scale));
    let q = |token: usize| draft.map_or(0, |(_, q)| fixed_point(q[token]));

    if let Some((token, _)) =
        draft.filter(|&(token, _)| token < p.len() && point(&slot, ACCEPTANCE_NUMBER, q(token)) < p[token])
    {
        return Ok((true, Some(token)));
    }
    let residual = Vec::from_iter((0..p.len()).map(|token| p[token].saturating_sub(q(token))));
    Ok((false, pick(&slot, RESIDUAL_NUMBER, &residual).or_else(|| pick(&slot, RESIDUAL_NUMBER, &p))))
}

/// What top-k, top-p and min-p leave of a row. It is the same in both orders.
struct Kept {
    best: f32,
    /// With their weights, best first.
    tokens: Vec<(usize, u64)>,
    /// In rank order, points are drawn below this.
    range: u64,
}

impl Kept {
    /// A row has no token if it is empty, holds a NaN or is all −∞.
    fn of<T: Float>(logits: &[T], slot: &Slot) -> Option<Self> {
        let ranked = top_k(logits, if slot.top_k == 0 { logits.len() } else { logits.len().min(slot.top_k as usize) });
        let best = ranked.first().map(|&token| logits[token].as_()).filter(|&best: &f32| best > f32::NEG_INFINITY)?;
        let gap = |token: usize| gap(best, logits[token].as_(), slot);
        let total: u64 = ranked.iter().map(|&token| weight(gap(token))).sum();
        let nucleus = ((total as f64 * f64::from(slot.top_p)).ceil() as u64).max(1);

        let (mut tokens, mut likely) = (Vec::new(), 0);
        for token in ranked.into_iter().take_while(|&token| gap(token) <= slot.max_gap) {
            let weight = weight(gap(token));
            if likely < nucleus && weight > 0 {
                tokens.push((token, weight));
            }
            likely += weight;
        }
        Some(Self { best, tokens, range: likely.min(nucleus + (1 << WEIGHT_BITS)) })
    }
}

/// The kept tokens lie end to end, best first. A point past the last of them is drawn again.
fn draw_by_rank(slot: &Slot, kept: &Kept) -> Option<usize> {
    let weights = || kept.tokens.iter().map(|&(_, weight)| weight);
    let rank = (0..DRAW_ATTEMPTS).find_map(|attempt| locate(weights(), point(slot, attempt, kept.range)))?;
    Some(kept.tokens[rank].0)
}

/// An attempt draws a chunk of the row, and then one of its tokens. The first whose token survives min-p and top-p wins,
/// and if none does, the draw is left to rank order.
///
/// A chunk's tokens are weighed against its own best logit. So a chunk needs nothing from the rest of the row, which can be
/// read once, in any order, or be on another card.
fn draw_by_index<T: Float>(logits: &[T], slot: &Slot, kept: &Kept) -> Option<usize> {
    let (of_chunks, of_tokens) = weigh_chunks(logits, slot, kept.best);
    let (length, is_likely) = (of_tokens[0].len(), |logit: f32| gap(kept.best, logit, slot) <= slot.max_gap);
    let attempt = |attempt: u32| {
        let chunk = pick(slot, DRAW_ATTEMPTS + 2 * attempt, &of_chunks)?;
        Some(chunk * length + pick(slot, DRAW_ATTEMPTS + 2 * attempt + 1, &of_tokens[chunk])?)
    };
    let survives = |&token: &usize| match slot.top_p {
        1.0 => is_likely(logits[token].as_()),
        _ => kept.tokens.iter().any(|&(kept, _)| kept == token),
    };
    (0..INDEX_ATTEMPTS).filter_map(attempt).find(survives)
}

/// The weight of each chunk in its row, and of each token in its chunk.
fn weigh_chunks<T: Float>(logits: &[T], slot: &Slot, row_best: f32) -> (Vec<u64>, Vec<Vec<u64>>) {
    let length =
        CHUNK_TOKENS as usize * logits.len().div_ceil((CHUNK_TOKENS * MAX_CHUNKS) as usize).next_power_of_two();
    let weigh = |chunk: &[T]| {
        let best = chunk.iter().map(|logit| logit.as_()).fold(f32::NEG_INFINITY, f32::max);
        let weights = Vec::from_iter(chunk.iter().map(|logit| weight(gap(best, logit.as_(), slot))));
        let factor = Some(gap(row_best, best, slot)).filter(|&gap| gap <= slot.max_gap).map_or(0, weight);
        (((u128::from(weights.iter().sum::<u64>()) * u128::from(factor)) >> WEIGHT_BITS) as u64, weights)
    };
    logits.chunks(length).map(weigh).unzip()
}

/// Which of the weights the random number `n` picks. There is none if they are all 0.
fn pick(slot: &Slot, n: u32, weights: &[u64]) -> Option<usize> {
    locate(weights.iter().copied(), point(slot, n, weights.iter().sum()))
}

/// Which of the weights, laid end to end, covers a point.
fn locate(mut weights: impl Iterator<Item = u64>, point: u64) -> Option<usize> {
    let mut end = 0;
    weights.position(|weight| {
        end += weight;
        point < end
    })
}

/// The random number `n` of the slot's position, as a point below `range`.
fn point(slot: &Slot, n: u32, range: u64) -> u64 {
    let random = mix(mix(mix(slot.seed).wrapping_add(slot.position)).wrapping_add(n.into()));
    ((u128::from(random) * u128::from(range)) >> 64) as u64
}

/// How far a logit is below the best one, from 0 to 1, scaled as `Sampling::slot` says. Equal infinities give 0.
fn gap(best: f32, logit: f32, slot: &Slot) -> f32 {
    let gap = (best - logit) * slot.scale;
    if gap.is_nan() { 0.0 } else { gap.clamp(0.0, 1.0) }
}

/// 2^(`WEIGHT_BITS` − `gap` × `OCTAVES`), to the bit as `device/sampling/draw.cuh` computes it.
fn weight(gap: f32) -> u64 {
    const TAYLOR: [f32; 7] = [1.540353e-4, 1.3333558e-3, 9.618129e-3, 5.550411e-2, 2.402265e-1, LN_2, 1.0];
    let exponent = -gap * OCTAVES as f32;
    let whole = exponent.round_ties_even();
    let power = TAYLOR.into_iter().fold(0.0f32, |power, term| power.mul_add(exponent - whole, term));
    (power * 2f32.powi(WEIGHT_BITS as i32 + whole as i32)).round_ties_even() as u64
}

/// One step of SplitMix64.
fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn weights_follow_exp2() {
        for gap in (0..=30_000).map(|step| step as f32 / 30_000.0) {
            let exact = (f64::from(WEIGHT_BITS) - f64::from(gap) * f64::from(OCTAVES)).exp2();
            assert_abs_diff_eq!(weight(gap) as f64, exact, epsilon = 0.5 + 3e-7 * exact);
        }
    }

    #[test]
    fn filters_apply_in_order() {
        let logits = [0.1f32, 0.4, 0.05, 0.3, 0.15].map(f32::ln);
        let kept = |request| probabilities(&logits, &request).unwrap().iter().map(|kept| kept.0).collect::<Vec<_>>();
        let plain = Sampling::seeded(0);
        assert_eq!(kept(plain), [1, 3, 4, 0, 2]);
        assert_eq!(kept(plain.top_p(0.0)), [1]);
        assert_eq!(kept(plain.top_p(0.75)), [1, 3, 4], "the token that crosses p stays");
        assert_eq!(kept(plain.top_k(3).top_p(0.75)), [1, 3], "top-p sees what top-k left");
        assert_eq!(kept(plain.top_p(0.5).min_p(0.7)), [1, 3], "min-p comes after top-p");
        assert_eq!(kept(plain.min_p(0.3)), [1, 3, 4]);
        assert_eq!(kept(plain.temperature(0.5).min_p(0.3)), [1, 3], "temperature comes first");
    }
}
