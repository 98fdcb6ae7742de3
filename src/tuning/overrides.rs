//! Rules from the diagnostics that force or exclude policies, and the lookup that obeys and explains them.

use std::time::Instant;

use super::entry::{Entry, Size};
use super::policies::{Family, Policy};
use crate::runtime::{Dump, Topic};

/// Some knobs of one algorithm, as in `top_k:threads=512:parts=4`.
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
        self.family.algorithm == P::ALGORITHM
            && self.knobs.iter().all(|(knob, _)| self.family.is_in_use(knob))
            && policy.with_knobs(&self.knobs) == policy
    }
}

/// What `WARPKIT_FORCE_POLICY` and `WARPKIT_EXCLUDE_POLICY` ask for.
#[derive(Clone, Default)]
pub(crate) struct Overrides {
    pub forced: Vec<Rule>,
    pub excluded: Vec<Rule>,
}

impl Overrides {
    pub(super) fn is_empty(&self) -> bool {
        self.forced.is_empty() && self.excluded.is_empty()
    }

    pub(super) fn forces<P: Policy>(&self) -> bool {
        self.forced.iter().any(|rule| rule.family.algorithm == P::ALGORITHM)
    }

    /// The policy of the first entry that covers `size` and is not excluded, or else `default`, with the forced knobs
    /// set. It tells `dump` why each other candidate lost.
    pub(super) fn choose<P: Policy>(&self, entries: &[Entry], size: Size, default: P, dump: &Dump) -> P {
        let start = Instant::now();
        let is_excluded = |policy: P| self.excluded.iter().any(|rule| rule.matches(policy));
        let entries = || entries.iter().enumerate().filter(|(_, entry)| entry.family.algorithm == P::ALGORITHM);
        let objection = |entry: &Entry| {
            entry.misses(size).or(is_excluded(default.with_knobs(&entry.knobs)).then_some("it is excluded"))
        };
        let best = entries().find(|(_, entry)| objection(entry).is_none());
        let unforced = match best {
            Some((_, entry)) => default.with_knobs(&entry.knobs),
            None => nearest_allowed(default, &self.excluded),
        };
        let forced = self.forced.iter().filter(|rule| rule.family.algorithm == P::ALGORITHM);
        let winner = forced.fold(unforced, |policy, rule| policy.with_knobs(&rule.knobs));
        let time = start.elapsed();

        dump.report(Topic::Policy, || {
            let verdict = |objection: Option<&str>, is_best| match (objection, is_best) {
                (Some(reason), _) => format!("lost: {reason}"),
                (None, false) => "lost: an earlier entry covers this size".into(),
                (None, true) if winner != unforced => "lost: other knobs are forced".into(),
                (None, true) => "won".into(),
            };
            let mut lines = vec![format!("{} at {size:?}", P::ALGORITHM)];
            for (index, entry) in entries() {
                let verdict = verdict(objection(entry), best.is_some_and(|(best, _)| best == index));
                lines.push(format!("entry {}: {:?} {verdict}", index + 1, default.with_knobs(&entry.knobs)));
            }
            let verdict = verdict(is_excluded(default).then_some("it is excluded"), best.is_none());
            lines.push(format!("default: {default:?} {verdict}"));
            lines.push(format!("winner: {winner:?}, found in {time:?}"));
            lines.join("\n  ")
        });
        winner
    }
}

/// `policy`, or else the nearest that is not excluded and differs in one knob. If there is none, `policy` has to do.
fn nearest_allowed<P: Policy>(policy: P, excluded: &[Rule]) -> P {
    let Some(rule) = excluded.iter().find(|rule| rule.matches(policy)) else { return policy };
    let neighbours = rule.knobs.iter().flat_map(|&(knob, current)| {
        let (_, values) = rule.family.knob(knob).expect("a rule holds only its family's knobs");
        values.iter().map(move |&value| (value.abs_diff(current), policy.with_knobs(&[(knob, value)])))
    });
    let allowed = neighbours.filter(|&(_, neighbour)| !excluded.iter().any(|rule| rule.matches(neighbour)));
    allowed.min_by_key(|&(distance, _)| distance).map_or(policy, |(_, neighbour)| neighbour)
}
