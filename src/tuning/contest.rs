//! The lookup of a policy when diagnostics force, exclude or explain.

use std::time::Instant;

use super::{Entry, FAMILIES, Family, Policy, Size, Tuning};
use crate::Diagnostics;
use crate::runtime::Topic;

/// Some knobs of one algorithm, as in `top_k:threads=512:cluster=4`.
#[derive(Clone, Debug)]
pub(crate) struct Rule {
    family: &'static Family,
    /// Never empty.
    knobs: Vec<(&'static str, u32)>,
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (algorithm, knobs) = text.split_once(':').ok_or(format!("`{text}` is not ALGORITHM:KNOB=VALUE"))?;
        let family = Family::named(algorithm)?;
        let knob = |text: &str| {
            let (name, value) = text.split_once('=').unwrap_or((text, ""));
            let (knob, allowed) = family.knob(name)?;
            let value = value.parse().ok().filter(|value| allowed.contains(value));
            Ok((knob, value.ok_or(format!("`{knob}` must be one of {allowed:?}"))?))
        };
        Ok(Self { family, knobs: knobs.split(':').map(knob).collect::<Result<_, String>>()? })
    }

    fn matches<P: Policy>(&self, policy: P) -> bool {
        self.family.algorithm == P::ALGORITHM && with_knobs(policy, &self.knobs) == policy
    }
}

impl Family {
    pub(super) fn named(algorithm: &str) -> Result<&'static Self, String> {
        FAMILIES
            .iter()
            .find(|family| family.algorithm == algorithm)
            .ok_or_else(|| format!("`algorithm` must be one of {:?}", Vec::from_iter(Tuning::algorithms())))
    }

    /// The knob's name, and the values that it may take.
    pub(super) fn knob(&self, name: &str) -> Result<(&'static str, &'static [u32]), String> {
        self.knobs.iter().copied().find(|(knob, _)| *knob == name).ok_or_else(|| {
            let known: Vec<_> = self.knobs.iter().map(|(knob, _)| knob).collect();
            format!("{} has no `{name}`, only {known:?}", self.algorithm)
        })
    }
}

pub(super) fn with_knobs<P: Policy>(mut policy: P, knobs: &[(&str, u32)]) -> P {
    knobs.iter().for_each(|&(knob, value)| policy.set(knob, value));
    policy
}

impl Tuning {
    /// [`apply`](Self::apply), under the rules of `diagnostics`.
    pub(crate) fn choose<P: Policy>(&self, size: Size, default: P, diagnostics: &Diagnostics) -> P {
        if diagnostics.forced.is_empty() && diagnostics.excluded.is_empty() && !diagnostics.dumps(Topic::Policy) {
            return self.apply(size, default);
        }
        let start = Instant::now();
        let is_excluded = |policy: P| diagnostics.excluded.iter().any(|rule| rule.matches(policy));
        let entries = || self.entries.iter().enumerate().filter(|(_, entry)| entry.family.algorithm == P::ALGORITHM);
        let objection = |entry: &Entry| {
            entry.misses(size).or(is_excluded(with_knobs(default, &entry.knobs)).then_some("it is excluded"))
        };
        let best = entries().find(|(_, entry)| objection(entry).is_none());
        let unforced = match best {
            Some((_, entry)) => with_knobs(default, &entry.knobs),
            None => nearest_allowed(default, &diagnostics.excluded),
        };
        let forced = diagnostics.forced.iter().filter(|rule| rule.family.algorithm == P::ALGORITHM);
        let winner = forced.fold(unforced, |policy, rule| with_knobs(policy, &rule.knobs));
        let time = start.elapsed();

        if diagnostics.dumps(Topic::Policy) {
            let verdict = |objection: Option<&str>, is_best| match (objection, is_best) {
                (Some(reason), _) => format!("lost: {reason}"),
                (None, false) => "lost: an earlier entry covers this size".into(),
                (None, true) if winner != unforced => "lost: other knobs are forced".into(),
                (None, true) => "won".into(),
            };
            let mut lines = vec![format!("{} at {size:?}", P::ALGORITHM)];
            for (index, entry) in entries() {
                let verdict = verdict(objection(entry), best.is_some_and(|(best, _)| best == index));
                lines.push(format!("entry {}: {:?} {verdict}", index + 1, with_knobs(default, &entry.knobs)));
            }
            let verdict = verdict(is_excluded(default).then_some("it is excluded"), best.is_none());
            lines.push(format!("default: {default:?} {verdict}"));
            lines.push(format!("winner: {winner:?}, found in {time:?}"));
            diagnostics.report(Topic::Policy, &lines.join("\n  "));
        }
        winner
    }
}

/// `policy`, or else the nearest that is not excluded and differs in one knob. If there is none, `policy` has to do.
fn nearest_allowed<P: Policy>(policy: P, excluded: &[Rule]) -> P {
    let Some(rule) = excluded.iter().find(|rule| rule.matches(policy)) else { return policy };
    let neighbours = rule.knobs.iter().flat_map(|&(knob, current)| {
        let (_, values) = rule.family.knob(knob).expect("a rule holds only its family's knobs");
        values.iter().map(move |&value| (value.abs_diff(current), with_knobs(policy, &[(knob, value)])))
    });
    let allowed = neighbours.filter(|&(_, neighbour)| !excluded.iter().any(|rule| rule.matches(neighbour)));
    allowed.min_by_key(|&(distance, _)| distance).map_or(policy, |(_, neighbour)| neighbour)
}
