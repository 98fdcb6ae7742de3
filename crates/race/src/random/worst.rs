//! Prints each algorithm's worst random cases.

use std::collections::BTreeMap;

use crate::results::Row;

const SHOWN: usize = 3;

/// What our time is held against, and the time of that.
type Yardstick = (&'static str, fn(&Row) -> Option<f64>);

const YARDSTICKS: [Yardstick; 3] = [
    ("the floor", |row| Some(row.floor)),
    ("CUB", |row| row.peer.as_ref().map(|peer| peer.1)),
    ("another way", |row| row.other_way.map(|other| other.1)),
];

pub fn print(rows: &[Row]) {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    rows.iter().for_each(|row| families.entry(row.name.split('/').next().unwrap_or_default()).or_default().push(row));
    for (family, rows) in families {
        for (label, time_of) in YARDSTICKS {
            let mut ratios = Vec::from_iter(rows.iter().filter_map(|row| Some((row.ours / time_of(row)?, row))));
            ratios.sort_by(|a, b| b.0.total_cmp(&a.0));
            if let Some((median, _)) = ratios.get(ratios.len() / 2) {
                println!("\n{family}, our time over {label}: {median:.2} is the median of {}", ratios.len());
                ratios.iter().take(SHOWN).for_each(|(ratio, row)| println!("{ratio:7.2}  {row}"));
            }
        }
    }
}
