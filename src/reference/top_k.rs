use super::compare;
use crate::{Element, Rank, TopK};

/// The indices of the best k items, best first; all of them if there are fewer.
///
/// ```
/// assert_eq!(warpkit::reference::top_k(&[0.5, f32::NAN, 0.5, -1.0], 3), [1, 0, 2]);
/// ```
pub fn top_k<T: Element>(items: &[T], k: impl Into<TopK>) -> Vec<usize> {
    let TopK { k, smallest, first_index, .. } = k.into();
    let mut indices: Vec<usize> = (0..items.len()).collect();
    indices.sort_by(|&a, &b| if smallest { compare(items[a], items[b]) } else { compare(items[b], items[a]) });
    indices.into_iter().take(k).map(|at| first_index as usize + at).collect()
}

/// The index of the item of that rank, or `None` if there is no such place.
///
/// ```
/// use warpkit::{Rank, reference::kth_value};
///
/// assert_eq!(kth_value(&[7, 1, 7, 9], Rank::MEDIAN), Some(0));
/// assert_eq!(kth_value(&[7, 1, 7, 9], Rank::UpperQuantile(0.5)), Some(2));
/// ```
pub fn kth_value<T: Element>(items: &[T], rank: Rank) -> Option<usize> {
    let last = items.len().checked_sub(1)?;
    let place = match rank {
        Rank::FromLeast(places) => places,
        Rank::FromGreatest(places) => last.checked_sub(places)?,
        Rank::LowerQuantile(q) => (q * last as f64).floor() as usize,
        Rank::UpperQuantile(q) => (q * last as f64).ceil() as usize,
    };
    top_k(items, TopK::smallest(items.len())).get(place).copied()
}
