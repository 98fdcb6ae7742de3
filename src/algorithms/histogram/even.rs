//! What the kernels need to know of even bins. `device/histogram/histogram.cuh` says how they use it.

use crate::runtime::abi::{EdgeRounding, EvenEdges, IntegerRange};
use crate::types::element::{Kind, Type};
use crate::{Error, Result};

const F64_FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
const F64_EXPONENT_BIAS: i32 = f64::MAX_EXP - 1;

pub(super) fn even_edges(low: f64, high: f64, bins: usize) -> Result<EvenEdges> {
    let width = (high - low) / bins as f64;
    // Narrower bins would have edges that round to the same f64.
    let is_valid = width.is_normal() && width > 4.0 * f64::EPSILON * low.abs().max(high.abs());
    let expected = "finite, rising, and wide enough for f64 to tell the edges apart; see also `Bins::even_integers`";
    Error::check(is_valid, "the bins' range", expected)?;
    Ok(EvenEdges { low, high, width, bins_per_unit: width.recip() })
}

/// `None` unless the items are floats narrower than `f64`.
pub(super) fn edge_rounding(item: Type, edges: EvenEdges) -> Option<EdgeRounding> {
    let (Kind::Float { infinity }, ..8) = (item.kind, item.bytes) else { return None };
    let fraction_bits = infinity.trailing_zeros();
    let bias = (infinity >> fraction_bits >> 1) as i32;
    // The gap between the items that are as large as x.
    let gap = |x: f64| {
        let exponent = (x.abs().to_bits() >> F64_FRACTION_BITS) as i32 - F64_EXPONENT_BIAS;
        power_of_two(exponent.max(1 - bias) - fraction_bits as i32)
    };
    let overflow = power_of_two(bias + 1);
    let largest = overflow - gap(overflow / 2.0);
    let high = edges.high.clamp(-2.0 * overflow, largest);
    let last_item = (high / gap(high)).round_ties_even() * gap(high);
    Some(EdgeRounding {
        least: edges.low.max(-largest),
        greatest: last_item + gap(last_item) / 2.0,
        scale: power_of_two(F64_EXPONENT_BIAS - bias),
        shift: F64_FRACTION_BITS - fraction_bits - 1,
    })
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + F64_EXPONENT_BIAS) as u64) << F64_FRACTION_BITS)
}

/// The bounds are values of `item`.
pub(super) fn integer_range(item: Type, low: i128, high: i128, bins: usize) -> Result<IntegerRange> {
    Error::check(low < high, "the bins' range", "rising")?;
    // Long division, 64 bits at a time. The last digit is rounded up, and never to 2⁶⁴.
    let (span, bins) = ((high - low) as u128, bins as u128);
    let rest = (bins % span) << 64;
    let (fraction, finer_fraction) = match item.bytes {
        8 => (rest / span, ((rest % span) << 64).div_ceil(span)),
        _ => (rest.div_ceil(span), 0),
    };
    Ok(IntegerRange {
        low: low as u64,
        span: span as u64,
        fraction: fraction as u64,
        finer_fraction: finer_fraction as u64,
        whole: (bins / span) as u32,
    })
}
