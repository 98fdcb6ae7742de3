use std::collections::HashMap;

use crate::{Error, Float, History, Result, Sampling};

/// One row's logits after the logits processors: the bias, the penalties, the ban on an early stop and the mask.
/// [`sample`](super::sample) then draws from these.
///
/// ```
/// use warpkit::{History, Sampling, reference};
///
/// let request = Sampling::greedy().repetition_penalty(2.0).frequency_penalty(0.25).presence_penalty(1.0);
/// let history = History::of_prompt(&[0]).output(&[1, 1]).bias(&[(0, 2.0)]);
/// let adjusted = reference::adjust_logits(&[4.0f32, -1.0, 5.0, 6.0], &request, &history, Some(&[0b0111]))?;
/// assert_eq!(adjusted, [3.0, -3.5, 5.0, f32::NEG_INFINITY]);
/// # Ok::<(), warpkit::Error>(())
/// ```
pub fn adjust_logits<T: Float>(
    logits: &[T],
    request: &Sampling,
    history: &History,
    mask: Option<&[i32]>,
) -> Result<Vec<f32>> {
    let (penalties, words) = (request.penalties()?, logits.len().div_ceil(32));
    history.check(logits.len())?;
    Error::check_length("the mask", mask.map_or(words, <[i32]>::len), words)?;
    let (mut biases, mut counts) = (HashMap::<u32, f32>::new(), HashMap::<u32, usize>::new());
    for &(token, bias) in history.bias {
        let sum = biases.entry(token).or_default();
        *sum = if bias == f32::NEG_INFINITY { bias } else { *sum + bias };
    }
    if history.owed() > 0 {
        biases.extend(history.stop.iter().map(|&token| (token, f32::NEG_INFINITY)));
    }
    counts.extend(history.prompt.iter().map(|&token| (token, 0)));
    history.output.iter().for_each(|&token| *counts.entry(token).or_default() += 1);

    let process = |(token, logit): (u32, &T)| {
        let (logit, bias): (f32, f32) = (logit.as_(), biases.get(&token).copied().unwrap_or(0.0));
        if bias == f32::NEG_INFINITY || mask.is_some_and(|mask| mask[token as usize / 32] >> (token % 32) & 1 == 0) {
            return f32::NEG_INFINITY;
        }
        if logit.is_infinite() {
            return logit;
        }
        let logit = logit + bias;
        let Some(&count) = counts.get(&token) else { return logit };
        let logit = if logit < 0.0 { logit * penalties.repetition } else { logit / penalties.repetition };
        if count > 0 { logit - penalties.frequency * count as f32 - penalties.presence } else { logit }
    };
    Ok((0..).zip(logits).map(process).collect())
}
