//! What a case measured.

use std::fmt;

/// What a row is meant to reach.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// So many times as fast as the fastest peer.
    Peer(f64),
    /// This fraction of the floor's speed.
    Floor(f64),
    /// Either of those two.
    PeerOrFloor(f64, f64),
    /// At most so many times as long as the named row takes us.
    Within(f64, String),
    /// No slower than the other calls of warpkit's that give the answer.
    OtherWay,
    /// It is only shown.
    None,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub name: String,
    pub cold: bool,
    pub target: Target,
    /// Like all times here, in microseconds.
    pub ours: f64,
    pub peer: Option<(String, f64)>,
    /// The fastest other call of warpkit's that gives the answer.
    pub other_way: Option<(&'static str, f64)>,
    pub floor: f64,
    /// Our time under each policy of `--sweep`.
    pub swept: Vec<(String, f64)>,
}

impl Row {
    pub fn new(name: String, cold: bool, target: Target) -> Self {
        Self {
            name,
            cold,
            target,
            ours: f64::NAN,
            peer: None,
            other_way: None,
            floor: f64::INFINITY,
            swept: Vec::new(),
        }
    }

    pub fn add_peer(&mut self, label: &str, time: f64) {
        if self.peer.as_ref().is_none_or(|(_, best)| time < *best) {
            self.peer = Some((label.into(), time));
        }
    }

    /// The longest time that meets the target. `rows` are those that it may name.
    pub fn allowed(&self, rows: &[Row]) -> Option<f64> {
        let beating = |ratio: f64| self.peer.as_ref().map(|(_, time)| time / ratio);
        match &self.target {
            Target::None => None,
            Target::OtherWay => self.other_way.map(|(_, time)| time),
            Target::Peer(ratio) => beating(*ratio),
            Target::Floor(fraction) => Some(self.floor / fraction),
            Target::PeerOrFloor(ratio, fraction) => Some(beating(*ratio).unwrap_or(0.0).max(self.floor / fraction)),
            Target::Within(ratio, name) => {
                rows.iter().find(|row| row.name == *name && row.cold == self.cold).map(|row| row.ours * ratio)
            }
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}  {:.2}  floor {:.1}", self.name, if self.cold { " cold" } else { "" }, self.ours, self.floor)?;
        if let Some((label, time)) = &self.peer {
            write!(f, "  {label} {time:.2}  {:.2}x", time / self.ours)?;
        }
        if let Some((label, time)) = self.other_way {
            write!(f, "  by {label} {time:.1}")?;
        }
        self.swept.iter().try_for_each(|(label, time)| write!(f, " [{label} {time:.1}]"))
    }
}
