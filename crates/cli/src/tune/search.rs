//! Looks for a policy that clearly beats the default.

use anyhow::Result;

/// The knobs that differ from the default, with their values.
pub type Policy = Vec<(&'static str, u32)>;

/// The least gain worth keeping, however steady the times.
const LEAST_GAIN: f64 = 0.03;
const PASSES: usize = 2;
const REMATCHES: usize = 5;

#[derive(Debug, PartialEq)]
pub struct Winner {
    pub policy: Policy,
    /// The default's time over this one's.
    pub gain: f64,
}

/// Turns one knob at a time. `time` fails if a policy gives a wrong answer.
pub fn search(
    knobs: &[(&'static str, &[u32])],
    mut time: impl FnMut(&Policy) -> Result<f64>,
) -> Result<Option<Winner>> {
    let mut best = (Policy::new(), time(&Policy::new())?);
    let mut tried = Vec::new();
    for &(knob, values) in knobs.iter().cycle().take(PASSES * knobs.len()) {
        for &value in values {
            let mut policy =
                Vec::from_iter(best.0.iter().copied().filter(|&(other, _)| other != knob).chain([(knob, value)]));
            policy.sort_unstable();
            if !tried.contains(&policy) {
                tried.push(policy.clone());
                let time = time(&policy)?;
                // A knob that makes no difference stays with the default.
                if time < best.1 * (1.0 - LEAST_GAIN / 3.0) {
                    best = (policy, time);
                }
            }
        }
    }

    // The best of many tries is also the luckiest, so it must win again: its slowest time against the default's fastest.
    let (mut default, mut winner) = (Vec::new(), Vec::new());
    for _ in 0..REMATCHES {
        default.push(time(&Policy::new())?);
        winner.push(time(&best.0)?);
    }
    default.sort_by(f64::total_cmp);
    winner.sort_by(f64::total_cmp);
    let gain = default[REMATCHES / 2] / winner[REMATCHES / 2];
    let is_clear = winner[REMATCHES - 1] < default[0] && gain > 1.0 + LEAST_GAIN;
    Ok((is_clear && !best.0.is_empty()).then_some(Winner { policy: best.0, gain }))
}

#[cfg(test)]
mod tests {
    use anyhow::bail;

    use super::*;

    const KNOBS: [(&str, &[u32]); 3] = [("a", &[1, 2, 3]), ("b", &[1, 2]), ("idle", &[0, 1])];

    #[test]
    fn it_finds_the_best_and_leaves_idle_knobs_alone() {
        let time = |policy: &Policy| {
            Ok(10.0 - 2.0 * [("a", 3), ("b", 1)].iter().filter(|good| policy.contains(good)).count() as f64)
        };
        assert_eq!(search(&KNOBS, time).unwrap(), Some(Winner { policy: vec![("a", 3), ("b", 1)], gain: 10.0 / 6.0 }));
    }

    #[test]
    fn a_gain_within_the_noise_is_dropped() {
        let mut calls = 0;
        let noisy = |policy: &Policy| {
            calls += 1;
            Ok(if policy.is_empty() { 10.0 } else { 9.0 } + f64::from(calls % 3))
        };
        assert_eq!(search(&KNOBS, noisy).unwrap(), None);
        assert_eq!(search(&KNOBS, |policy| Ok(if policy.is_empty() { 10.0 } else { 9.8 })).unwrap(), None);
    }

    #[test]
    fn a_wrong_answer_ends_the_search() {
        assert!(search(&KNOBS, |policy| if policy.is_empty() { Ok(1.0) } else { bail!("wrong") }).is_err());
    }
}
