use rand::Rng;
use warpkit::{Error, Gpu, Index, Rank, bf16, reference, rows};

use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, random_size, rng};
use crate::support::{gpu, on_simulator};

#[track_caller]
fn check<T: Item>(gpu: &Gpu, pattern: Pattern, layout: &Layout, ranks: &[Rank]) {
    let items = pattern.items::<T>(layout.len, layout.len as u64);
    let found = gpu.kth_value(layout.cut(&gpu.upload(&items).unwrap()), ranks).unwrap();
    let (values, indices) = (gpu.download(&found.values).unwrap(), gpu.download(&found.indices).unwrap());
    let cases = layout.segments.iter().flat_map(|segment| ranks.iter().map(move |&rank| (segment, rank)));
    assert_eq!(indices.len(), cases.clone().count());
    for (result, (segment, rank)) in cases.enumerate() {
        let (row, case) = (&items[segment.clone()], (pattern, segment, rank));
        let expected = reference::kth_value(row, rank);
        assert_eq!(indices[result], expected.map_or(u32::NONE, |at| at as u32), "{case:?}");
        match expected {
            Some(at) => assert_same_bits(&[values[result]], &[row[at]], case),
            None => assert!(reference::compare(values[result], T::max_value()).is_ge(), "{case:?}"),
        }
    }
}

kernel_tests! {
    fn smoke_every_type() {
        fn one<T: Item>(gpu: &Gpu) {
            check::<T>(gpu, Pattern::Bits, &Layout::whole(3001), &[Rank::MEDIAN, Rank::FromGreatest(0)]);
            check::<T>(gpu, Pattern::Extremes, &Layout::rows(40, 9), &[Rank::FromLeast(0), Rank::UpperQuantile(0.3)]);
        }
        let gpu = gpu();
        for_each_type!(one(&gpu));
    }

    fn tiny_rows_of_every_length() {
        let gpu = gpu();
        for columns in 1..=33 {
            let (pattern, ranks) = (Pattern::ALL[columns % 9], [Rank::MEDIAN, Rank::FromGreatest(columns / 3)]);
            check::<f32>(&gpu, pattern, &Layout::strided(70, columns, columns + columns % 3), &ranks);
            check::<i64>(&gpu, pattern, &Layout::random_ragged_rows(&gpu, 70, columns), &ranks);
        }
    }

    fn quantiles_are_numpys() {
        let gpu = gpu();
        let items = gpu.upload(&[40u8, 10, 30, 20]).unwrap();
        let ranks = [0.0, 0.5, 0.9, 1.0].map(|q| [Rank::LowerQuantile(q), Rank::UpperQuantile(q)]).concat();
        let found = gpu.kth_value(&items, &ranks).unwrap();
        assert_eq!(gpu.download(&found.values).unwrap(), [10, 10, 20, 30, 30, 40, 40, 40]);
    }

    fn every_pattern_in_blocks_that_share_a_row() {
        let gpu = gpu();
        for pattern in Pattern::ALL {
            for layout in Layout::with_and_without_offsets(&gpu, 16_381) {
                check::<f32>(&gpu, pattern, &layout, &[Rank::MEDIAN, Rank::FromGreatest(3)]);
            }
            for layout in Layout::with_and_without_offsets(&gpu, 17_002) {
                check::<i64>(&gpu, pattern, &layout, &[Rank::LowerQuantile(0.99)]);
            }
        }
    }

    fn random_shapes_and_ranks() {
        let (gpu, mut rng) = (gpu(), rng(2));
        for case in 0..if on_simulator() { 30 } else { 400 } {
            let mut length = || random_size(&mut rng, 0.0..if on_simulator() { 15.0 } else { 18.0 });
            let (columns, other) = (length(), length());
            let layout = match case % 5 {
                0 => Layout::strided(3, columns, columns + case % 7),
                1 => Layout::ragged(&gpu, &[columns, 0, other], case % 3),
                2 => Layout::random_ragged_rows(&gpu, 3, columns),
                3 => Layout::first(&gpu, other as u32, columns),
                _ => Layout::ragged(&gpu, &Vec::from_iter((0..50).map(|row| row * columns % 40)), 0),
            };
            let ranks = Vec::from_iter((0..[1, 2, 3, 11][case % 4]).map(|_| match rng.random_range(0..4) {
                0 => Rank::FromLeast(rng.random_range(0..columns)),
                1 => Rank::FromGreatest(rng.random_range(0..columns)),
                2 => Rank::LowerQuantile(rng.random()),
                _ => Rank::UpperQuantile(rng.random()),
            }));
            [check::<f32>, check::<bf16>, check::<u8>, check::<f64>, check::<i32>, check::<i16>, check::<u64>][case % 7](&gpu, Pattern::ALL[case % 9], &layout, &ranks);
        }
    }

    fn one_long_segment_among_others_is_split() {
        let gpu = gpu();
        let ranks = [Rank::MEDIAN, Rank::FromLeast(usize::MAX), Rank::FromGreatest(usize::MAX)];
        check::<f32>(&gpu, Pattern::Bell, &Layout::ragged(&gpu, &[9, 60_000, 0, 3_000], 1), &ranks);
    }

    fn bad_ranks_are_refused() {
        let gpu = gpu();
        let items = gpu.upload(&[1.0f32; 6]).unwrap();
        for q in [-0.1, 1.1, f64::NAN] {
            let refused = gpu.kth_value(&items, &[Rank::LowerQuantile(q)]);
            assert!(matches!(refused, Err(Error::InvalidArgument { what: "a quantile", .. })));
        }
        for rank in [Rank::FromLeast(3), Rank::FromGreatest(3)] {
            assert!(matches!(gpu.kth_value(rows(&items, 3), &[rank]), Err(Error::TooLarge { size: 4, limit: 3, .. })));
        }
        assert!(matches!(gpu.kth_value(&gpu.zeros::<f32>(0).unwrap(), &[Rank::MEDIAN]), Err(Error::TooLarge { .. })));
        assert!(matches!(gpu.kth_value(&items, &vec![Rank::MEDIAN; 70_000]), Err(Error::TooLarge { .. })));
        assert!(gpu.kth_value(&items, &[]).unwrap().values.is_empty());
    }
}
