use super::{softmax, top_k};
use crate::{Error, Float, Result, Routing};

/// One token's experts, best first, each with its weight.
///
/// With a bias, or groups ranked by their best two, scores decide. The kernel's are `f32`, so it may choose otherwise
/// between two that differ only by rounding.
///
/// ```
/// use warpkit::{Routing, reference};
///
/// assert_eq!(reference::route(&[-1.0f32, 0.0], None, Routing::sigmoid(1))?, [(1, 0.5)]);
/// # Ok::<(), warpkit::Error>(())
/// ```
pub fn route<T: Float>(logits: &[T], bias: Option<&[f32]>, routing: Routing) -> Result<Vec<(usize, f64)>> {
    routing.check(logits.len())?;
    Error::check_length("the bias", bias.map_or(logits.len(), <[f32]>::len), logits.len())?;
    let wide = Vec::from_iter(logits.iter().map(|logit| f64::from(logit.as_())));
    let sigmoid = |logit: &f64| 1.0 / (1.0 + (-logit).exp());
    let scores = if routing.sigmoid { wide.iter().map(sigmoid).collect() } else { softmax(logits) };
    let merits = match bias {
        Some(bias) => scores.iter().zip(bias).map(|(score, &bias)| score + f64::from(bias)).collect(),
        None if routing.group_by_best_two => scores.clone(),
        None => wide,
    };

    let (size, counted) = (logits.len() / routing.groups, 1 + usize::from(routing.group_by_best_two));
    let group_merit = |group: &[f64]| top_k(group, counted).into_iter().map(|at| group[at]).sum::<f64>();
    let kept = top_k(&Vec::from_iter(merits.chunks(size).map(group_merit)), routing.kept_groups);
    let mut chosen = top_k(&merits, merits.len());
    chosen.retain(|expert| kept.contains(&(expert / size)));
    chosen.truncate(routing.k);

    let mut weights = Vec::from_iter(chosen.iter().map(|&expert| scores[expert]));
    if routing.renormalized {
        let logits = Vec::from_iter(chosen.iter().map(|&expert| f64::from(logits[expert].as_())));
        weights = renormalize(weights, &logits, routing.sigmoid);
    }
    Ok(chosen.into_iter().zip(weights).map(|(expert, weight)| (expert, weight * f64::from(routing.scale))).collect())
}

/// Divides the chosen scores by their sum. It works on their logarithms, which never underflow.
fn renormalize(scores: Vec<f64>, logits: &[f64], sigmoid: bool) -> Vec<f64> {
    if scores.iter().any(|score| score.is_nan()) {
        return vec![f64::NAN; scores.len()];
    }
    let log_score = |&logit: &f64| if sigmoid { logit.min(0.0) - (-logit.abs()).exp().ln_1p() } else { logit };
    let best = logits.iter().map(log_score).fold(f64::MIN, f64::max);
    let ratios = Vec::from_iter(logits.iter().map(|logit| (log_score(logit) - best).exp()));
    let total: f64 = ratios.iter().sum();
    if total == 0.0 { scores } else { ratios.into_iter().map(|ratio| ratio / total).collect() }
}
