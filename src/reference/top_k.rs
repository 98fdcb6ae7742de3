use super::compare;
use crate::{Element, TopK};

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
