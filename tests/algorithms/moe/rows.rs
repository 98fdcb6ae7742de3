use num_traits::AsPrimitive;
use rand::Rng;
use warpkit::{Error, Float, Gpu, bf16, f16, first, ragged_rows, reference, rows, strided_rows};

use crate::support::gpu;
use crate::support::inputs::{Item, Pattern, assert_same_bits, rng};

const ROWS: usize = 7;

/// A row's columns, the padding after it, and the items before the first row.
const SHAPES: [(usize, usize, usize); 9] =
    [(1, 0, 0), (3, 2, 1), (4, 0, 0), (16, 16, 0), (16, 1, 0), (16, 0, 2), (200, 0, 0), (515, 0, 0), (4112, 0, 0)];

/// Some are out of range, at either end.
fn indices(count: usize, reach: usize) -> (Vec<i32>, Vec<usize>) {
    let mut rng = rng(count as u64);
    let indices = Vec::from_iter((0..count).map(|_| rng.random_range(-1..=reach as i32)));
    (indices.clone(), Vec::from_iter(indices.into_iter().map(|index| index as usize)))
}

/// The rows as they lie in their buffer, and packed.
fn matrix<T: Item>(pattern: Pattern, (columns, padding, skipped): (usize, usize, usize)) -> (Vec<T>, Vec<T>) {
    let all = pattern.items::<T>(skipped + ROWS * (columns + padding), 1);
    let packed = Vec::from_iter(all[skipped..].chunks(columns + padding).flat_map(|row| &row[..columns]).copied());
    (all, packed)
}

fn check_gather<T: Item + Default>(gpu: &Gpu) {
    for (shape @ (columns, padding, skipped), repeats) in SHAPES.into_iter().zip([1, 3].into_iter().cycle()) {
        let ((all, packed), (indices, on_host)) = (matrix::<T>(Pattern::Bits, shape), indices(19, ROWS * repeats));
        let (all, indices) = (gpu.upload(&all).unwrap(), gpu.upload(&indices).unwrap());
        let items = all.as_view().slice(skipped..);
        let results = gpu.gather_rows(strided_rows(&items, columns, columns + padding), &indices, repeats).unwrap();
        let due = reference::gather_rows(&packed, columns, &on_host, repeats);
        assert_same_bits(&gpu.download(&results).unwrap(), &due, shape);
    }
}

fn check_combine<T: Item + Float>(gpu: &Gpu)
where
    f32: AsPrimitive<T>,
{
    for (shape @ (columns, padding, skipped), k) in SHAPES.into_iter().zip([1, 8, 19, 2].into_iter().cycle()) {
        // The indices and their weights have padding too.
        let ((all, packed), (indices, on_host)) = (matrix::<T>(Pattern::Bell, shape), indices(5 * (k + 1), ROWS));
        let weights = Pattern::Bell.items::<f32>(indices.len(), 2);
        let (all, indices) = (gpu.upload(&all).unwrap(), gpu.upload(&indices).unwrap());
        let items = all.as_view().slice(skipped..);
        let (items, indices) = (strided_rows(&items, columns, columns + padding), strided_rows(&indices, k, k + 1));
        let results = gpu.combine_rows(items, indices, &gpu.upload(&weights).unwrap()).unwrap();
        let sum = |(indices, weights): (&[usize], _)| reference::combine_rows(&packed, columns, &indices[..k], weights);
        let due = Vec::from_iter(on_host.chunks(k + 1).zip(weights.chunks(k + 1)).flat_map(sum));
        assert_same_bits(&gpu.download(&results).unwrap(), &due, shape);
    }
}

kernel_tests! {
    fn smoke_rows_of_bf16() {
        check_gather::<bf16>(&gpu());
        check_combine::<bf16>(&gpu());
    }

    fn rows_of_the_other_types() {
        let gpu = gpu();
        check_gather::<u8>(&gpu);
        check_gather::<f32>(&gpu);
        check_gather::<i64>(&gpu);
        check_combine::<f16>(&gpu);
        check_combine::<f32>(&gpu);
    }

    fn rows_past_the_count_are_not_written() {
        let gpu = gpu();
        let (items, indices) = (gpu.upload(&[1, 2, 3, 4]).unwrap(), gpu.upload(&[1u32, 0, 1]).unwrap());
        for (count, due) in [(0u32, [9; 6]), (2, [3, 4, 1, 2, 9, 9]), (7, [3, 4, 1, 2, 3, 4])] {
            let (mut results, count) = (gpu.upload(&[9; 6]).unwrap(), gpu.upload(&[count]).unwrap());
            gpu.gather_rows_into(rows(&items, 2), first(&indices, &count), 1, &mut results).unwrap();
            assert_eq!(gpu.download(&results).unwrap(), due);
        }
    }

    fn an_index_out_of_range_reads_nothing() {
        let gpu = gpu();
        let (items, wide) = (gpu.upload(&[1f32, 2.0]).unwrap(), gpu.upload(&[1i64 << 32, -1, i64::MIN, 0]).unwrap());
        assert_eq!(gpu.download(&gpu.gather_rows(&items, &wide, 1).unwrap()).unwrap(), [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 2.0]);
        let weights = gpu.upload(&[f32::NAN, f32::INFINITY, 1.0, 3.0]).unwrap();
        assert_eq!(gpu.download(&gpu.combine_rows(&items, &wide, &weights).unwrap()).unwrap(), [3.0, 6.0]);

        // However often the rows repeat, "none" is none of them.
        let none = gpu.upload(&[-1, i32::MAX]).unwrap();
        assert_eq!(gpu.download(&gpu.gather_rows(&items, &none, usize::MAX).unwrap()).unwrap(), [0.0, 0.0, 1.0, 2.0]);
    }

    fn empty_inputs() {
        let gpu = gpu();
        let (nothing, no_indices, index) = (gpu.zeros::<f32>(0).unwrap(), gpu.zeros::<u32>(0).unwrap(), gpu.zeros::<u32>(1).unwrap());
        let one = gpu.upload(&[1f32]).unwrap();
        assert_eq!(gpu.download(&gpu.gather_rows(rows(&nothing, 2), &index, 1).unwrap()).unwrap(), [0.0; 2]);
        assert!(gpu.gather_rows(&nothing, &index, 1).unwrap().is_empty() && gpu.gather_rows(&one, &no_indices, 1).unwrap().is_empty());
        assert_eq!(gpu.download(&gpu.combine_rows(rows(&nothing, 2), &index, &one).unwrap()).unwrap(), [0.0; 2]);
        assert_eq!(gpu.download(&gpu.combine_rows(&one, &no_indices, &nothing).unwrap()).unwrap(), [0.0]);
    }

    fn bad_arguments_are_refused() {
        let gpu = gpu();
        let (items, indices) = (gpu.zeros::<f32>(4).unwrap(), gpu.zeros::<u32>(2).unwrap());
        let (weights, ragged) = (gpu.zeros::<f32>(2).unwrap(), ragged_rows(&items, 2, &indices));
        for refused in [
            gpu.gather_rows(&items, &indices, 0),
            gpu.gather_rows(ragged, &indices, 1),
            gpu.gather_rows(&items, rows(&indices, 1), 1),
            gpu.combine_rows(ragged, &indices, &weights),
            gpu.combine_rows(&items, ragged_rows(&indices, 1, &indices), &weights),
        ] {
            assert!(matches!(refused, Err(Error::InvalidArgument { .. })), "{refused:?}");
        }
        let mut short = gpu.zeros(3).unwrap();
        assert!(matches!(gpu.combine_rows(&items, &indices, &items), Err(Error::WrongLength { .. })));
        assert!(matches!(gpu.combine_rows_into(&items, &indices, &weights, &mut short), Err(Error::WrongLength { .. })));
        assert!(matches!(gpu.gather_rows_into(&items, &indices, 1, &mut short), Err(Error::WrongLength { .. })));
        let no_rows = gpu.zeros::<f32>(0).unwrap();
        assert!(matches!(gpu.gather_rows(rows(&no_rows, usize::MAX), &indices, 1), Err(Error::TooLarge { .. })));
    }
}
