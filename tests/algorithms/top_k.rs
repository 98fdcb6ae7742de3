use rand::Rng;
use warpkit::{Error, Gpu, Index, TopK, bf16, f16, reference, rows, segments};

use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, rng, tuned};
use crate::support::{gpu, on_simulator};

/// Holds the kernel to the reference, on a view that starts `skew` items into its allocation.
#[track_caller]
fn check_items<T: Item>(gpu: &Gpu, items: &[T], layout: &Layout, options: TopK, skew: usize) {
    let buffer = gpu.upload(&[&items[..skew.min(items.len())], items].concat()).unwrap();
    let top = gpu.top_k(layout.cut(&buffer.as_view().slice(skew.min(items.len())..)), options).unwrap();
    let (values, indices) = (gpu.download(&top.values).unwrap(), gpu.download(&top.indices).unwrap());

    let worst = T::from_f64(if options.smallest { f64::NAN } else { f64::NEG_INFINITY });
    let worst = if options.smallest && worst.partial_cmp(&worst).is_some() { T::max_value() } else { worst };
    for (i, segment) in layout.segments.iter().enumerate() {
        let (row, output) = (&items[segment.clone()], i * options.k..(i + 1) * options.k);
        let case = (std::any::type_name::<T>(), options, segment, skew);
        let mut expected: Vec<u32> = reference::top_k(row, options).into_iter().map(|at| at as u32).collect();
        expected.resize(options.k, u32::NONE);
        let mut actual = indices[output.clone()].to_vec();
        for (&at, &value) in actual.iter().zip(&values[output]) {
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
    fn smoke_every_type() {
        fn one<T: Item>(gpu: &Gpu) {
            for (coin, pattern) in [Pattern::Bits, Pattern::Bits, Pattern::Extremes, Pattern::Extremes].into_iter().enumerate() {
                check::<T>(gpu, pattern, &Layout::whole(1500 + coin), either_way(400, coin));
                check::<T>(gpu, pattern, &Layout::rows(2, 40 + coin), either_way(31, coin));
            }
        }
        let gpu = gpu();
        for_each_type!(one(&gpu));
    }

    fn smoke_every_pattern_in_a_cluster() {
        let gpu = tuned(&gpu(), "top_k", &[("threads", 128), ("cluster", 4)]);
        for pattern in Pattern::ALL {
            for (coin, k) in [1, 50, 51, 250].into_iter().enumerate() {
                check::<f32>(&gpu, pattern, &Layout::whole(12_001), either_way(k, coin));
            }
            check::<f32>(&tuned(&gpu, "top_k", &[("threads", 256), ("cluster", 4)]), pattern, &Layout::whole(9_001), TopK::largest(301));
            check::<bf16>(&gpu, pattern, &Layout::whole(12_002), TopK::largest(50));
            check::<i64>(&gpu, pattern, &Layout::whole(6_003), TopK::largest(200));
        }
    }

    fn every_policy_gives_the_same_result() {
        for threads in [128, 256, 512, 1024] {
            for cluster in [1, 2, 4, 8, 16] {
                let gpu = tuned(&gpu(), "top_k", &[("threads", threads), ("cluster", cluster)]);
                check::<f16>(&gpu, Pattern::Bell, &Layout::whole(9_000), TopK::largest((threads / cluster) as usize));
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
            let mut length = || 2f64.powf(rng.random_range(0.0..if on_simulator() { 14.0 } else { 19.0 })) as usize;
            let (columns, k) = (length(), length());
            let (layout, k) = match case % 4 {
                0 => (Layout::whole(columns), k.min(columns)),
                1 => (Layout::strided(3, columns, columns + case % 7), k.min(columns)),
                2 => (Layout::ragged(&gpu, &[columns, 0, length(), length()][..3 + case / 4 % 2], case % 3), k),
                _ => (Layout::first(&gpu, length() as u32, columns), k),
            };
            let options = either_way(k, rng.random_range(0..2));
            let (pattern, options) = (Pattern::ALL[case % 9], if case % 3 == 0 { options.unsorted() } else { options });
            [check::<f32>, check::<bf16>, check::<i8>, check::<f64>, check::<u32>][case % 5](&gpu, pattern, &layout, options);
        }
    }

    fn k_past_what_threshold_select_sorts() {
        let gpu = gpu();
        for (pattern, k) in [(Pattern::Bell, 4096), (Pattern::Bell, 4097), (Pattern::Tied, 5000), (Pattern::Extremes, 9001)] {
            check::<f32>(&gpu, pattern, &Layout::whole(9001), TopK::largest(k).unsorted());
            check::<i16>(&gpu, pattern, &Layout::ragged(&gpu, &[6000, 10], 2), TopK::smallest(k));
        }
    }

    fn long_segments_are_split() {
        let gpu = tuned(&gpu(), "top_k", &[("threads", 128), ("cluster", 1)]);
        for pattern in [Pattern::Bell, Pattern::Tied, Pattern::Ascending] {
            check::<f32>(&gpu, pattern, &Layout::strided(2, 40_001, 40_003), TopK::largest(20));
            check::<f32>(&gpu, pattern, &Layout::ragged(&gpu, &[5, 30_000, 0, 9_000, 17_000, 16_383], 3), TopK::smallest(20));
        }
        for count in [0, 100, 20_000, 50_000, u32::MAX] {
            check::<u16>(&gpu, Pattern::Bits, &Layout::first(&gpu, count, 50_001), TopK::largest(101));
        }
    }

    fn bad_offsets_stay_in_bounds() {
        let gpu = tuned(&gpu(), "top_k", &[("threads", 128)]);
        let items = gpu.upload(&Pattern::Bell.items::<f32>(40_000, 1)).unwrap();
        let offsets = gpu.upload(&[7, u64::MAX, 0, 39_000, 3, 3, 1 << 40, 20]).unwrap();
        let top = gpu.top_k(segments(&items, &offsets), 5).unwrap();
        assert_eq!(gpu.download(&top.indices).unwrap()[5..10], [u32::NONE; 5], "a backward segment is empty");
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
        let gpu = tuned(&gpu(), "top_k", &[("threads", 128), ("cluster", 1)]);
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
