use num_traits::AsPrimitive;

use crate::Float;

/// Row `index / repeats` for each index, or zeros where there is none. The rows have `columns` items each.
pub fn gather_rows<T: Copy + Default>(items: &[T], columns: usize, indices: &[usize], repeats: usize) -> Vec<T> {
    let zeros = vec![T::default(); columns];
    let rows = indices.iter().map(|index| index.checked_div(repeats).and_then(|index| row(items, columns, index)));
    rows.flat_map(|row| row.unwrap_or(&zeros)).copied().collect()
}

/// One row of results: the sum of the rows at `indices` that exist, each times its weight. It has the kernel's bits.
pub fn combine_rows<T: Float>(items: &[T], columns: usize, indices: &[usize], weights: &[f32]) -> Vec<T>
where
    f32: AsPrimitive<T>,
{
    let mut sums = vec![0f32; columns];
    for (&index, weight) in indices.iter().zip(weights) {
        for (sum, item) in sums.iter_mut().zip(row(items, columns, index).unwrap_or_default()) {
            *sum = weight.mul_add(item.as_(), *sum);
        }
    }
    sums.into_iter().map(AsPrimitive::as_).collect()
}

fn row<T>(items: &[T], columns: usize, index: usize) -> Option<&[T]> {
    items.get(index.checked_mul(columns)?..)?.get(..columns)
}
