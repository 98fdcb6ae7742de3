use rand::Rng;
use warpkit::{Error, Expr, Gpu, Index, Rank, TopK, bf16, f16, reference, rows, segments};

use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, random_size, rng, tuned};
use crate::support::{gpu, on_simulator};

/// Holds `top_k` and `top_k_indices` to the reference, on a view that starts `skew` items into its allocation.
#[track_caller]
fn check_items<T: Item>(gpu: &Gpu, items: &[T], layout: &Layout, options: TopK, skew: usize) {
    let buffer = gpu.upload(&[&items[..skew.min(items.len())], items].concat()).unwrap();
    let view = buffer.as_view().slice(skew.min(items.len())..);
    let top = gpu.top_k(layout.cut(&view), options).unwrap();
    let indices_alone = gpu.download(&gpu.top_k_indices(layout.cut(&view), options).unwrap()).unwrap();
    let (values, indices) = (gpu.download(&top.values).unwrap(), gpu.download(&top.indices).unwrap());

    let worst = T::from_f64(if options.smallest { f64::NAN } else { f64::NEG_INFINITY });
    let worst = if options.smallest && worst.partial_cmp(&worst).is_some() { T::max_value() } else { worst };
    for (i, segment) in layout.segments.iter().enumerate() {
        let (row, output) = (&items[segment.clone()], i * options.k..(i + 1) * options.k);
        let case = (std::any::type_name::<T>(), options, segment, skew);
        let mut expected: Vec<u32> = reference::top_k(row, options).into_iter().map(|at| at as u32).collect();
        expected.resize(options.k, u32::NONE);
        let mut actual = indices[output.clone()].to_vec();
        for (&at, &value) in actual.iter().zip(&values[output.clone()]) {
            match row.get(at as usize) {
                Some(&item) => assert_same_bits(&[value], &[item], case),
                None => assert!(reference::compare(value, worst).is_eq(), "{case:?} is padded with {value:?}"),
            }
        }
        if !options.sorted {
            actual.sort_unstable();
            expected.sort_unstable();
        }
        assert_same_bits(&actual, &expected, case);
        expected.sort_unstable();
        assert_same_bits(bytemuck::cast_slice(&indices_alone[output]), &expected, ("indices alone", case));
    }
}

#[track_caller]
fn check<T: Item>(gpu: &Gpu, pattern: Pattern, layout: &Layout, options: TopK) {
    let seed = layout.len + options.k;
    check_items::<T>(gpu, &pattern.items(layout.len, seed as u64), layout, options, seed % 5);
}

fn either_way(k: usize, coin: usize) -> TopK {
    if coin.is_multiple_of(2) { TopK::largest(k) } else { TopK::smallest(k) }
}

fn indices(gpu: &Gpu, items: &[f32], k: usize) -> Vec<u32> {
    gpu.download(&gpu.top_k(&gpu.upload(items).unwrap(), k).unwrap().indices).unwrap()
}

kernel_tests! {
    fn an_expression_gives_what_its_stored_values_give() {
        let gpu = gpu();
        for layout in [Layout::whole(9001), Layout::strided(5, 70, 73), Layout::ragged(&gpu, &[0, 3, 700, 40], 5), Layout::first(&gpu, 0, 0)] {
            let items = Pattern::Bell.items::<f32>(layout.len, 1);
            let (on_card, values) = (gpu.upload(&items).unwrap(), Vec::from_iter(items.iter().map(|x| x.abs())));
            let (computed, stored) = (layout.cut(Expr::of(&on_card).abs()), gpu.upload(&values).unwrap());
            let median = [Rank::MEDIAN];
            let tops = [gpu.top_k(computed, 7), gpu.top_k(layout.cut(&stored), 7)];
            for found in [tops, [gpu.kth_value(computed, &median), gpu.kth_value(layout.cut(&stored), &median)]] {
                let [actual, expected] = found.map(Result::unwrap);
                assert_same_bits(&gpu.download(&actual.values).unwrap(), &gpu.download(&expected.values).unwrap(), &layout);
                assert_same_bits(&gpu.download(&actual.indices).unwrap(), &gpu.download(&expected.indices).unwrap(), &layout);
            }
        }
    }

    fn smoke_every_type() {
        fn one<T: Item>(gpu: &Gpu) {
            for (coin, pattern) in [Pattern::Bits, Pattern::Bits, Pattern::Extremes, Pattern::Extremes].into_iter().enumerate() {
                check::<T>(gpu, pattern, &Layout::whole(1500 + coin), either_way(400, coin));
                check::<T>(gpu, pattern, &Layout::whole(1500 + coin), either_way(20, coin));
                check::<T>(gpu, pattern, &Layout::rows(2, 40 + coin), either_way(31, coin));
                check::<T>(gpu, pattern, &Layout::ragged(gpu, &[1500, 9], 1), either_way([20, 600][coin / 2], coin));
            }
        }
        let gpu = gpu();
        for_each_type!(one(&gpu));
    }

    fn smoke_blocks_share_a_row() {
        let gpu = gpu();
        for (pattern, layout) in [Pattern::Bell, Pattern::Tied].into_iter().flat_map(|it| [it; 2].into_iter().zip(Layout::with_and_without_offsets(&gpu, 20_001))) {
            check::<f32>(&gpu, pattern, &layout, TopK::largest(50));
            check::<bf16>(&gpu, pattern, &layout, TopK::smallest(700));
            check::<i64>(&gpu, pattern, &layout, TopK::largest(1500));
        }
    }

    fn every_pattern_in_blocks_that_share_a_row() {
        let (plain, tuned) = (gpu(), tuned(&gpu(), "top_k", &[("threads", 128), ("parts", 4)]));
        let with_offsets = Layout::ragged(&plain, &[17_001, 0], 1);
        for (gpu, layout) in [(tuned, Layout::whole(17_001)), (plain.clone(), Layout::whole(17_001)), (plain, with_offsets)] {
            for pattern in Pattern::ALL {
                for (coin, k) in [1, 50, 97, 256, 301, 2048].into_iter().enumerate() {
                    check::<f32>(&gpu, pattern, &layout, either_way(k, coin));
                }
                for k in [50, 1000] {
                    check::<bf16>(&gpu, pattern, &layout, TopK::largest(k));
                    check::<f64>(&gpu, pattern, &layout, TopK::smallest(k));
                }
            }
        }
    }

    fn rows_that_just_fill_their_blocks_or_overflow_them() {
        let gpu = gpu();
        for (case, columns) in [256, 257, 4096, 4097, 8192, 8193, 16_384, 16_385].into_iter().enumerate() {
            for (coin, k) in [17, columns / 4, columns - 1].into_iter().enumerate() {
                check::<f32>(&gpu, Pattern::ALL[(3 * case + coin) % 9], &Layout::whole(columns), either_way(k, coin));
            }
        }
    }

    /// One key stands out at each scale, so every pass leaves nearly all in question. The rest tie.
    fn keys_that_need_every_pass() {
        let layout = Layout::whole(if on_simulator() { 9000 } else { 1_000_000 });
        let items = Vec::from_iter((0..layout.len).map(|at| if at % 100 == 0 && at < 6400 { 1u64 << (at / 100) } else { 0 }));
        [60, 70, 1000].into_iter().for_each(|k| check_items(&gpu(), &items, &layout, k.into(), 0));
    }

    fn every_policy_gives_the_same_result() {
        for threads in [128, 256, 512, 1024] {
            for parts in [1, 2, 3, 256] {
                let gpu = tuned(&gpu(), "top_k", &[("threads", threads), ("parts", parts)]);
                check::<f16>(&gpu, Pattern::Bell, &Layout::whole(30_000), TopK::largest((threads / parts.min(8) / 4) as usize));
            }
        }
    }

    /// An indexer's best scores are often its latest, and a vocabulary's best tokens are neighbours.
    fn the_best_items_are_clustered() {
        let (gpu, layout) = (gpu(), Layout::whole(40_000));
        for cluster in [37_000..40_000, 0..100, 20_000..20_700] {
            let mut items = Pattern::Bell.items::<f32>(layout.len, 4);
            items[cluster].iter_mut().for_each(|score| *score += 100.0);
            [50, 256, 2048].into_iter().for_each(|k| check_items(&gpu, &items, &layout, k.into(), 0));
        }
    }

    /// The ties start anywhere, so the row's first items may or may not settle them.
    fn a_few_better_items_among_many_ties() {
        let (gpu, layout) = (gpu(), Layout::whole(40_000));
        for (first_tie, step) in [(0, 1), (3, 7), (2040, 1), (5000, 2)] {
            let mut items = vec![0.0f32; layout.len];
            items[first_tie..].iter_mut().step_by(step).for_each(|item| *item = 1.0);
            items.iter_mut().rev().step_by(4001).for_each(|item| *item = 2.0);
            [5, 50, 128, 12_000].into_iter().for_each(|k| check_items(&gpu, &items, &layout, TopK::largest(k).unsorted(), step));
        }
    }

    /// Half of the groups have the greatest byte, and the others all tie far below it.
    fn a_sawtooth() {
        let items = Vec::from_iter((0..300_000).map(|at| at as u8));
        [50, 78].into_iter().for_each(|k| check_items(&gpu(), &items, &Layout::whole(items.len()), TopK::largest(k), 0));
    }

    fn smoke_a_constant_row_leaves_nothing_behind_for_the_next() {
        let (gpu, layout) = (gpu(), Layout::whole(8300));
        for pattern in [Pattern::Constant, Pattern::Tied] {
            check::<f32>(&gpu, pattern, &layout, TopK::largest(300));
        }
    }

    /// Short rows first sort by the top bits of their keys, which an outlier leaves equal.
    fn close_keys_beside_an_outlier() {
        let (mut rng, layout) = (rng(3), Layout::rows(9, 200));
        let items = Vec::from_iter((0..layout.len).map(|at| if at % 400 == 7 { u32::MAX } else { rng.random_range(0..300) }));
        [20, 64].into_iter().for_each(|k| check_items(&gpu(), &items, &layout, k.into(), 0));
    }

    fn many_rows_of_every_kind() {
        let gpu = gpu();
        let rows = if on_simulator() { 37 } else { 3001 };
        for (case, (columns, k)) in [(3, 2), (33, 4), (100, 90), (300, 64), (300, 200), (1100, 8), (1100, 70), (2500, 300)].into_iter().enumerate() {
            let lengths = Vec::from_iter((0..rows).map(|row| row * row * 7 % (2 * columns)));
            let layouts = [Layout::rows(rows, columns), Layout::random_ragged_rows(&gpu, rows, columns), Layout::ragged(&gpu, &lengths, 1)];
            for (coin, layout) in layouts.iter().enumerate() {
                check::<f32>(&gpu, Pattern::ALL[(case + coin) % 9], layout, either_way(k, coin));
            }
        }
    }

    fn short_rows_of_every_length() {
        let gpu = gpu();
        for columns in (1..=66).chain([255, 256, 257, 511, 512, 513]) {
            let layout = Layout::strided(5, columns, columns + columns % 3);
            for k in [1, columns.min(8), columns.min(32), columns.min(33)] {
                check::<f32>(&gpu, Pattern::ALL[(columns + k) % 9], &layout, either_way(k, columns));
            }
        }
    }

    fn k_is_far_more_than_most_segments_have() {
        let gpu = gpu();
        let layout = Layout::ragged(&gpu, &Vec::from_iter((0..150).map(|at| at * at % 35)), 1);
        for (coin, k) in [12, 25, 60].into_iter().enumerate() {
            check::<f32>(&gpu, Pattern::Extremes, &layout, either_way(k, coin));
            check::<i64>(&gpu, Pattern::Tied, &layout, either_way(k, coin + 1));
        }
    }

    fn every_alignment_of_a_few_vectors() {
        let gpu = gpu();
        let layout = Layout::ragged(&gpu, &Vec::from_iter(0..50), 1);
        for k in [1, 7, 49] {
            check::<u8>(&gpu, Pattern::Bits, &layout, TopK::largest(k));
            check::<f32>(&gpu, Pattern::Tied, &layout, TopK::smallest(k));
        }
    }

    fn random_shapes() {
        let (gpu, mut rng) = (gpu(), rng(1));
        for case in 0..if on_simulator() { 40 } else { 2000 } {
            let mut length = || random_size(&mut rng, 0.0..if on_simulator() { 14.0 } else { 19.0 });
            let (columns, k) = (length(), length());
            let (layout, k) = match case % 5 {
                0 => (Layout::whole(columns), k.min(columns)),
                1 => (Layout::strided(3, columns, columns + case % 7), k.min(columns)),
                2 => (Layout::ragged(&gpu, &[columns, 0, length(), length()][..3 + case / 4 % 2], case % 3), k),
                3 => (Layout::random_ragged_rows(&gpu, 3, columns), k),
                _ => (Layout::first(&gpu, length() as u32, columns), k),
            };
            let options = either_way(k, rng.random_range(0..2));
            let (pattern, options) = (Pattern::ALL[case % 9], if case % 3 == 0 { options.unsorted() } else { options });
            [check::<f32>, check::<bf16>, check::<i8>, check::<f64>, check::<u32>, check::<f16>, check::<i64>][case % 7](&gpu, pattern, &layout, options);
        }
    }

    fn k_past_what_a_block_sorts() {
        let gpu = gpu();
        for (pattern, k) in [(Pattern::Bell, 2048), (Pattern::Bell, 2049), (Pattern::Tied, 5000), (Pattern::Extremes, 9001)] {
            check::<f32>(&gpu, pattern, &Layout::whole(9001), TopK::largest(k).unsorted());
            check::<i16>(&gpu, pattern, &Layout::ragged(&gpu, &[6000, 10], 2), TopK::smallest(k));
        }
    }

    fn long_segments_are_split() {
        let gpu = gpu();
        let among_tiny = [&[3; 200][..], &[70_000, 1024, 1025], &[5; 100]].concat();
        for (pattern, k) in [(Pattern::Bell, 20), (Pattern::Tied, 20), (Pattern::Ascending, 20), (Pattern::Bell, 400), (Pattern::Tied, 400)] {
            check::<f32>(&gpu, pattern, &Layout::strided(2, 40_001, 40_003), TopK::largest(k));
            check::<f32>(&gpu, pattern, &Layout::ragged(&gpu, &[5, 50_000, 0, 9_000, 17_000], 3), TopK::smallest(k));
            check::<f32>(&gpu, pattern, &Layout::ragged(&gpu, &among_tiny, 0), TopK::largest(k));
        }
        for (count, k) in [(0, 101), (100, 101), (20_000, 101), (20_000, 600), (50_000, 600), (u32::MAX, 101)] {
            check::<u16>(&gpu, Pattern::Bits, &Layout::first(&gpu, count, 50_001), TopK::largest(k));
        }
    }

    /// Only so large an input takes threshold select for such a k.
    fn hundreds_from_millions() {
        for (pattern, k) in [(Pattern::Bell, 512), (Pattern::Ascending, 300), (Pattern::Tied, 129)] {
            check::<bf16>(&gpu(), pattern, &Layout::rows(2, (1 << 20) + 5), TopK::largest(k));
        }
    }

    /// Each window's best are found first. With a count on the device, the later windows are short or empty.
    fn a_giant_row_is_cut_into_windows() {
        let (gpu, len) = (gpu(), (1 << 20) + 3);
        check::<i64>(&gpu, Pattern::Tied, &Layout::whole(len), TopK::largest(128));
        for count in [100, 300_001] {
            check::<f64>(&gpu, Pattern::Extremes, &Layout::first(&gpu, count, len), TopK::smallest(128));
        }
    }

    /// Their positions take two passes to narrow down, and the results lie side by side.
    fn a_million_ties() {
        check::<u8>(&gpu(), Pattern::Constant, &Layout::whole(if on_simulator() { 1_100_003 } else { 30_000_003 }), TopK::largest(70_001).unsorted());
    }

    fn parts_are_longer_than_shared_memory_covers() {
        let layout = Layout::rows(if on_simulator() { 5 } else { 300 }, 240_001);
        check::<f32>(&gpu(), Pattern::Tied, &layout, TopK::largest(20_000).unsorted());
    }

    fn bad_offsets_stay_in_bounds() {
        let gpu = gpu();
        let items = gpu.upload(&Pattern::Bell.items::<f32>(40_000, 1)).unwrap();
        // The segments overlap, and so are longer together than the lists of parts have room for.
        let offsets = gpu.upload(&[7, u64::MAX, 0, 39_000, 3, 3, 1 << 40, 20, 40_000, 0, 40_000]).unwrap();
        for k in [5, 300, 5] {
            let top = gpu.top_k(segments(&items, &offsets), k).unwrap();
            assert_eq!(gpu.download(&top.indices).unwrap()[k..2 * k], vec![u32::NONE; k], "a backward segment is empty");
        }
        let medians = gpu.kth_value(segments(&items, &offsets), &[Rank::MEDIAN]).unwrap();
        assert_eq!(gpu.download(&medians.indices).unwrap()[1], u32::NONE);
    }

    fn bad_arguments_are_refused() {
        let gpu = gpu();
        let items = gpu.upload(&[1.0f32; 6]).unwrap();
        assert!(matches!(gpu.top_k(rows(&items, 3), 4), Err(Error::TooLarge { what: "k", size: 4, limit: 3, .. })));
        assert!(matches!(gpu.top_k(&items, usize::MAX), Err(Error::TooLarge { what: "k", .. })));
        assert!(matches!(gpu.top_k(rows(&items, 4), 1), Err(Error::BadRows { len: 6, columns: 4, .. })));
        let (mut values, mut indices) = (gpu.zeros(2).unwrap(), gpu.zeros::<u64>(3).unwrap());
        let refused = gpu.top_k_into(&items, 2, &mut values, &mut indices);
        assert!(matches!(refused, Err(Error::WrongLength { what: "indices", expected: 2, actual: 3, .. })));
        assert_eq!(gpu.download(&values).unwrap(), [0.0; 2]);
    }

    fn nothing_gives_nothing() {
        let gpu = gpu();
        assert!(gpu.top_k(&gpu.upload(&[1u8, 2]).unwrap(), 0).unwrap().values.is_empty());
        assert!(gpu.top_k(rows(&gpu.zeros::<u8>(0).unwrap(), 9), 3).unwrap().values.is_empty());
        check::<f32>(&gpu, Pattern::Bell, &Layout::ragged(&gpu, &[0, 0], 0), TopK::largest(3));
    }

    fn masked_items_are_still_items() {
        let (gpu, low) = (gpu(), f32::NEG_INFINITY);
        assert_eq!(indices(&gpu, &[0.5, low, low, low, low], 3), [0, 1, 2]);
        assert_eq!(indices(&gpu, &[low; 5], 1), [0]);
        assert_eq!(indices(&gpu, &[low; 5000], 1), [0]);
        assert_eq!(indices(&gpu, &[f32::NAN; 5000], 3), [0, 1, 2]);
    }

    fn ties_come_in_index_order() {
        let gpu = gpu();
        let items: Vec<_> = (0..4 * 65_536).map(|i| bf16::from_f32((i % 64) as f32 / 64.0)).collect();
        let top = gpu.top_k(rows(&gpu.upload(&items).unwrap(), 65_536), 1024).unwrap();
        assert_eq!(gpu.download(&top.indices).unwrap(), Vec::from_iter((0..4096).map(|i| i % 1024 * 64 + 63)));
    }

    fn one_radix_bucket_holds_the_whole_row() {
        let (mut rng, layout) = (rng(2), Layout::rows(if on_simulator() { 5 } else { 33 }, 16_385));
        let items: Vec<f32> = (0..layout.len).map(|_| rng.random_range(1.0..1.245)).collect();
        check_items(&gpu(), &items, &layout, TopK::largest(2048), 0);
    }

    fn two_streams_repeat_the_same_bits() {
        let items = Pattern::Tied.items::<f32>(3 * 5_000, 3);
        let repeat = || {
            let gpu = gpu();
            let buffer = gpu.upload(&items).unwrap();
            let run = || gpu.download(&gpu.top_k(rows(&buffer, 5_000), TopK::largest(300).unsorted()).unwrap().indices);
            let first = run().unwrap();
            (0..if on_simulator() { 3 } else { 10_000 }).for_each(|_| assert_eq!(run().unwrap(), first));
            first
        };
        std::thread::scope(|scope| {
            let other = scope.spawn(repeat);
            assert_eq!(repeat(), other.join().unwrap());
        });
    }

    fn smoke_a_graph_sees_new_input() {
        let gpu = gpu();
        let mut items = gpu.zeros::<f32>(30_000).unwrap();
        let (mut values, mut indices) = (gpu.zeros(4).unwrap(), gpu.zeros::<u64>(4).unwrap());
        // SAFETY: the buffers outlive the graph.
        let graph = unsafe { gpu.capture(|gpu| gpu.top_k_into(&items, 4, &mut values, &mut indices)) }.unwrap();
        for seed in 0..2 {
            let host = Pattern::Bell.items(items.len(), seed);
            gpu.stream().memcpy_htod(&host, &mut items).unwrap();
            graph.launch().unwrap();
            let expected: Vec<_> = reference::top_k(&host, 4).into_iter().map(|at| at as u64).collect();
            assert_eq!(gpu.download(&indices).unwrap(), expected);
        }
    }
}

#[test]
#[ignore = "needs a GPU with 5 GB"]
fn huge_batches_and_rows() {
    let (gpu, columns) = (gpu(), (1 << 20) + 1);
    let len = 4097 * columns;
    let mut items = gpu.zeros::<u8>(len).unwrap();
    for (at, value) in [(len - 1, 9), (1 << 32, 8), (5, 8)] {
        gpu.stream().memcpy_htod(&[value], &mut items.as_view_mut().slice_mut(at..)).unwrap();
    }
    let by_row = gpu.download(&gpu.top_k(rows(&items, columns), 2).unwrap().indices).unwrap();
    assert_eq!((&by_row[..4], &by_row[2 * 4096..]), (&[5, 0, 0, 1][..], &[1 << 20, 0][..]));

    assert!(matches!(gpu.top_k(&items, 4), Err(Error::TooLarge { .. })), "u32 indices cannot reach the end");
    let (mut values, mut indices) = (gpu.zeros(4).unwrap(), gpu.zeros::<u64>(4).unwrap());
    gpu.top_k_into(&items, 4, &mut values, &mut indices).unwrap();
    assert_eq!(gpu.download(&indices).unwrap(), [len as u64 - 1, 5, 1 << 32, 0]);
}
