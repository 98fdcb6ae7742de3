/// The columns of one matrix, one after another. Its rows have `columns` items each.
///
/// ```
/// assert_eq!(warpkit::reference::transpose(&[1, 2, 3, 4, 5, 6], 3), [1, 4, 2, 5, 3, 6]);
/// ```
pub fn transpose<T: Copy>(items: &[T], columns: usize) -> Vec<T> {
    (0..columns.min(items.len())).flat_map(|column| items[column..].iter().step_by(columns)).copied().collect()
}
