use std::f32::consts::LN_2;

use super::top_k;
use crate::runtime::abi::{DRAW_ATTEMPTS, OCTAVES, WEIGHT_BITS};
use crate::{Float, Result, Sampling};

/// The token that a request draws from one row at its position, if the row has a valid one.
///
/// ```
/// use warpkit::{Sampling, reference};
///
/// assert_eq!(reference::sample(&[0.0, 3.0, 1.0f32], &Sampling::seeded(1).top_p(0.5))?, Some(1));
/// # Ok::<(), warpkit::Error>(())
/// ```
pub fn sample<T: Float>(logits: &[T], request: &Sampling) -> Result<Option<usize>> {
    let Kept { tokens, range } = filter(logits, request)?;
    let stream = mix(mix(request.seed).wrapping_add(request.position));
    Ok((0..DRAW_ATTEMPTS).find_map(|attempt| {
        let point = ((u128::from(mix(stream.wrapping_add(attempt.into()))) * u128::from(range)) >> 64) as u64;
        let mut end = 0;
        tokens.iter().find_map(|&(token, weight)| {
            end += weight;
            (point < end).then_some(token)
        })
    }))
}

/// The tokens that a request can draw from one row, best first, each with its probability.
pub fn probabilities<T: Float>(logits: &[T], request: &Sampling) -> Result<Vec<(usize, f64)>> {
    let tokens = filter(logits, request)?.tokens;
    let total: u64 = tokens.iter().map(|(_, weight)| weight).sum();
    Ok(tokens.into_iter().map(|(token, weight)| (token, weight as f64 / total as f64)).collect())
}

#[derive(Default)]
struct Kept {
    /// With their weights, best first.
    tokens: Vec<(usize, u64)>,
    /// Points are drawn below this, and drawn again if they lie past the last token.
    range: u64,
}

fn filter<T: Float>(logits: &[T], request: &Sampling) -> Result<Kept> {
    let slot = request.slot()?;
    let ranked = top_k(logits, if slot.top_k == 0 { logits.len() } else { slot.top_k as usize });
    let Some(best) = ranked.first().map(|&token| logits[token].as_()).filter(|&best: &f32| best > f32::NEG_INFINITY)
    else {
        return Ok(Kept::default());
    };
    // How far a logit is below the best one, scaled as `Sampling::slot` says.
    let gap = |token: usize| ((best - logits[token].as_()) * slot.scale).max(0.0);
    let total: u64 = ranked.iter().map(|&token| weight(gap(token))).sum();
    let nucleus = ((total as f64 * f64::from(slot.top_p)).ceil() as u64).max(1);

    let (mut tokens, mut likely) = (Vec::new(), 0);
    for token in ranked.into_iter().take_while(|&token| gap(token).min(1.0) <= slot.max_gap) {
        let weight = weight(gap(token));
        if likely < nucleus && weight > 0 {
            tokens.push((token, weight));
        }
        likely += weight;
    }
    Ok(Kept { tokens, range: likely.min(nucleus + (1 << WEIGHT_BITS)) })
}

/// 2^(`WEIGHT_BITS` − `gap` × `OCTAVES`), to the bit as `device/sampling/draw.cuh` computes it.
fn weight(gap: f32) -> u64 {
    const TAYLOR: [f32; 7] = [1.540353e-4, 1.3333558e-3, 9.618129e-3, 5.550411e-2, 2.402265e-1, LN_2, 1.0];
    let exponent = -gap.min(1.0) * OCTAVES as f32;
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
