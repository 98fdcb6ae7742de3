//! Rows that are split over several cards, with the shards on one.

use warpkit::{Error, Gpu, Index, TopK, bf16, first, reference, rows, strided_rows};

use crate::support::gpu;
use crate::support::inputs::{Item, Pattern, assert_same_bits};

/// Two rows are cut at `cuts`. A shard that is shorter than k has its length on the device, and so is padded.
fn check_split<T: Item>(gpu: &Gpu, pattern: Pattern, cuts: &[usize], options: TopK) {
    let (columns, k) = (cuts[cuts.len() - 1], options.k);
    let items = gpu.upload(&pattern.items::<T>(2 * columns, 1)).unwrap();
    let (mut values, mut indices) = (Vec::new(), Vec::new());
    for shard in cuts.windows(2) {
        let (options, length) = (options.first_index(shard[0] as u64), shard[1] - shard[0]);
        let view = |row: usize| items.as_view().slice(row * columns + shard[0]..);
        let count = gpu.upload(&[length as u32]).unwrap();
        let tops = match length >= k {
            true => vec![gpu.top_k(strided_rows(&view(0), length, columns), options)],
            false => Vec::from_iter((0..2).map(|row| gpu.top_k(first(&view(row), &count), options))),
        };
        for top in tops.into_iter().map(Result::unwrap) {
            values.extend(gpu.download(&top.values).unwrap());
            indices.extend(gpu.download(&top.indices).unwrap());
        }
    }
    let candidates = (gpu.upload(&values).unwrap(), gpu.upload(&indices).unwrap());
    let (mut values, mut indices) = (gpu.zeros(2 * k).unwrap(), gpu.zeros(2 * k).unwrap());
    gpu.merge_top_k_into(&candidates.0, &candidates.1, options, &mut values, &mut indices).unwrap();
    let unsplit = gpu.top_k(rows(&items, columns), options).unwrap();
    assert_same_bits(&gpu.download(&indices).unwrap(), &gpu.download(&unsplit.indices).unwrap(), (pattern, options));
    assert_same_bits(&gpu.download(&values).unwrap(), &gpu.download(&unsplit.values).unwrap(), (pattern, options));
}

/// Item `at` has index `own(at)`, or else counts from an offset.
fn check_indices<I: Index>(gpu: &Gpu, columns: usize, options: TopK, own: Option<fn(usize) -> I>) {
    let (items, k) = (Pattern::Tied.items::<f32>(2 * columns, 2), options.k);
    let (buffer, mut values) = (gpu.upload(&items).unwrap(), gpu.zeros(2 * k).unwrap());
    let (input, mut indices) = (rows(&buffer, columns), gpu.zeros::<I>(2 * k).unwrap());
    match own.map(|own| gpu.upload(&Vec::from_iter((0..items.len()).map(own))).unwrap()) {
        Some(own) => gpu.top_k_indexed_into(input, &own, options, &mut values, &mut indices).unwrap(),
        None => gpu.top_k_into(input, options, &mut values, &mut indices).unwrap(),
    }
    for (row, actual) in gpu.download(&indices).unwrap().chunks(k).enumerate() {
        let best = reference::top_k(&items[row * columns..][..columns], options).into_iter();
        let expected = best.map(|at| own.map_or(at as u64, |own| own(row * columns + at).into()));
        assert!(actual.iter().map(|&index| index.into()).eq(expected), "row {row} of {columns}");
    }
}

kernel_tests! {
    fn smoke_merged_shards_equal_the_unsplit_row() {
        let (gpu, cuts) = (gpu(), [0, 3, 3, 250, 900]);
        for pattern in [Pattern::Tied, Pattern::Masked, Pattern::Extremes] {
            check_split::<f32>(&gpu, pattern, &cuts, TopK::largest(30));
        }
        check_split::<bf16>(&gpu, Pattern::Bell, &cuts, TopK::largest(50));
        check_split::<u8>(&gpu, Pattern::Constant, &cuts, TopK::smallest(7));
        check_split::<f64>(&gpu, Pattern::Extremes, &cuts, TopK::smallest(400));
    }

    fn many_shards_merge_as_a_tree() {
        for shards in [8, 9, 70] {
            check_split::<f32>(&gpu(), Pattern::Tied, &Vec::from_iter((0..=shards).map(|shard| shard * 11)), TopK::largest(10));
        }
    }

    fn offsets_and_own_indices_reach_every_path() {
        let gpu = gpu();
        // Short rows, threshold select, grid select, a sort after it, and rows in parts.
        for (columns, k) in [(100, 8), (3_000, 50), (3_000, 500), (9_000, 8_500), (40_001, 20)] {
            check_indices::<u32>(&gpu, columns, k.into(), Some(|at| if at % 3 == 0 { u32::NONE } else { !(at as u32) }));
            check_indices::<u64>(&gpu, columns, k.into(), Some(|at| if at % 3 == 0 { u64::NONE } else { (at as u64) << 30 }));
            check_indices::<u64>(&gpu, columns, TopK::largest(k).first_index(1 << 40), None);
        }
    }

    fn bad_arguments_are_refused() {
        let gpu = gpu();
        let (items, own) = (gpu.zeros::<f32>(5).unwrap(), gpu.zeros::<u32>(5).unwrap());
        let (mut values, mut indices) = (gpu.zeros(2).unwrap(), gpu.zeros(2).unwrap());
        let from = |first: u32| TopK::largest(2).first_index(first.into());
        assert!(gpu.top_k(&items, from(u32::NONE - 5)).is_ok());
        assert!(matches!(gpu.top_k(&items, from(u32::NONE - 4)), Err(Error::TooLarge { what: "first_index", .. })));
        let both = gpu.top_k_indexed_into(&items, &own, from(1), &mut values, &mut indices);
        assert!(matches!(both, Err(Error::InvalidArgument { what: "first_index", .. })));
        let short = gpu.top_k_indexed_into(&items, &own.as_view().slice(1..), 2, &mut values, &mut indices);
        assert!(matches!(short, Err(Error::WrongLength { .. })));
        for k in [0, 2, 3] {
            assert!(matches!(gpu.merge_top_k_into(&items, &own, k, &mut values, &mut indices), Err(Error::InvalidArgument { .. })));
        }
    }
}
