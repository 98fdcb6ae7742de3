use crate::{Error, Float, History, Result, Sampling};

/// One row's logits after the bias, the penalties and the mask: what [`sample`](super::sample) then draws from.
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
    let adjust = |(token, logit): (u32, &T)| {
        if mask.is_some_and(|mask| mask[token as usize / 32] >> (token % 32) & 1 == 0) {
            return f32::NEG_INFINITY;
        }
        let bias: f32 = history.bias.iter().filter(|bias| bias.0 == token).map(|bias| bias.1).sum();
        let mut logit = logit.as_() + bias;
        let count = history.output.iter().filter(|&&drawn| drawn == token).count();
        if count > 0 || history.prompt.contains(&token) {
            logit = if logit < 0.0 { logit * penalties.repetition } else { logit / penalties.repetition };
        }
        if count > 0 { logit - penalties.frequency * count as f32 - penalties.presence } else { logit }
    };
    Ok((0..).zip(logits).map(adjust).collect())
}
