use std::ops::Range;

use super::{compare, reduce, scan};
use crate::{Element, Holds, Op, Order, Scan};

/// The items to keep, and the others. A selection is the first of these.
pub fn partition<T: Copy>(items: &[T], keep: impl Fn(usize) -> bool) -> (Vec<T>, Vec<T>) {
    let side = |wanted| (0..items.len()).filter(|&at| keep(at) == wanted).map(|at| items[at]).collect();
    (side(true), side(false))
}

/// The first key and the places of each run of consecutive equal keys.
///
/// ```
/// assert_eq!(warpkit::reference::runs(&[7, 7, 2, 7]), [(7, 0..2), (2, 2..3), (7, 3..4)]);
/// ```
pub fn runs<K: Element>(keys: &[K]) -> Vec<(K, Range<usize>)> {
    let mut end = 0;
    let placed = |run: &[K]| {
        end += run.len();
        (run[0], end - run.len()..end)
    };
    keys.chunk_by(|&a, &b| compare(a, b).is_eq()).map(placed).collect()
}

/// The first key of each run, and the [`reduce`] of its values.
pub fn reduce_by_key<K: Element, T: Element, R: Holds<T>>(keys: &[K], values: &[T], op: Op) -> (Vec<K>, Vec<R>) {
    runs(keys).into_iter().map(|(key, run)| (key, reduce::<T, R>(&values[run], op))).unzip()
}

/// The [`scan`] of each run's values.
pub fn scan_by_key<K: Element, T: Element, R: Holds<T>>(keys: &[K], values: &[T], how: impl Into<Scan<R>>) -> Vec<R> {
    let how = how.into();
    runs(keys).into_iter().flat_map(|(_, run)| scan(&values[run], how)).collect()
}

/// How many items lie between each two edges, which rise. Only the last bin holds its upper edge.
pub fn histogram<T: PartialOrd>(items: &[T], edges: &[T]) -> Vec<u32> {
    let mut counts = vec![0; edges.len().saturating_sub(1)];
    if let [first, inner @ .., last] = edges {
        for item in items.iter().filter(|&item| first <= item && item <= last) {
            counts[inner.partition_point(|edge| edge <= item)] += 1;
        }
    }
    counts
}

/// The item at each index, or `fill` where there is none.
pub fn gather<T: Copy>(items: &[T], indices: &[usize], fill: T) -> Vec<T> {
    indices.iter().map(|&index| items.get(index).copied().unwrap_or(fill)).collect()
}

/// Puts each item at its index, if the target has that place.
pub fn scatter<T: Copy>(items: &[T], indices: &[usize], target: &mut [T]) {
    for (&item, &index) in items.iter().zip(indices) {
        if let Some(place) = target.get_mut(index) {
            *place = item;
        }
    }
}

/// For each group, the [`reduce`] of the items that have its index.
pub fn scatter_reduce<T: Element, R: Holds<T>>(items: &[T], indices: &[usize], op: Op, groups: usize) -> Vec<R> {
    let mut grouped = vec![Vec::new(); groups];
    for (&item, &index) in items.iter().zip(indices).filter(|&(_, &index)| index < groups) {
        grouped[index].push(item);
    }
    grouped.iter().map(|items| reduce::<T, R>(items, op)).collect()
}

/// The owner and the rank of each output, where owner `i` has `counts[i]` of them.
pub fn expand(counts: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    counts.iter().enumerate().flat_map(|(owner, &count)| (0..count).map(move |rank| (owner, rank)))
}

/// The first item, and then `subtract(item, previous)` for each of the others.
pub fn adjacent_difference<T: Copy>(items: &[T], subtract: impl Fn(T, T) -> T) -> Vec<T> {
    items.first().copied().into_iter().chain(items.windows(2).map(|pair| subtract(pair[1], pair[0]))).collect()
}

/// The places of the sorted items that equal `query`: from its lower bound to its upper bound.
pub fn bounds<T: Element>(sorted: &[T], query: T, order: &Order) -> Range<usize> {
    let side = |item| if order.descending { compare(query, item) } else { compare(item, query) };
    sorted.partition_point(|&item| side(item).is_lt())..sorted.partition_point(|&item| side(item).is_le())
}
