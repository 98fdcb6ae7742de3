use bytemuck::Pod;
use rand::Rng;
use warpkit::cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use warpkit::memory::{Budget, CachingPool, Pool};
use warpkit::{Error, Gpu, Order, bf16, f16, first, reference, rows, segments};

use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, random_size, rng, tuned};
use crate::support::{gpu, on_simulator};

/// More than a block sorts at once, for any key.
const LONG: usize = 7_200;

#[derive(Clone, Copy, Debug)]
enum Form {
    InPlace,
    Into,
    Pairs,
    PairsInto,
    Argsort,
}

const FORMS: [Form; 5] = [Form::InPlace, Form::Into, Form::Pairs, Form::PairsInto, Form::Argsort];

/// For each position of the buffer, where its item comes from and where its segment starts; or nothing, in a gap.
fn sources<T: Item>(keys: &[T], layout: &Layout, order: &Order) -> Vec<Option<(usize, usize)>> {
    let mut sources = vec![None; keys.len()];
    for segment in &layout.segments {
        for (to, from) in segment.clone().zip(reference::argsort(&keys[segment.clone()], order)) {
            sources[to] = Some((segment.start + from, segment.start));
        }
    }
    sources
}

/// Holds one form of the sort to the reference, bit for bit, with `V` as the values. Gaps must keep what they held.
#[track_caller]
fn check_keys<T: Item, V: Pod>(gpu: &Gpu, keys: &[T], layout: &Layout, order: &Order, form: Form) {
    let case = (form, order, size_of::<V>(), layout.len, layout.segments.len());
    let values: Vec<V> = bytemuck::pod_collect_to_vec(&Pattern::Bits.items::<u8>(keys.len() * size_of::<V>(), 0));
    let (keys_in, values_in) = (gpu.upload(keys).unwrap(), gpu.upload(&values).unwrap());
    let (mut keys_out, mut values_out) = (gpu.upload(keys).unwrap(), gpu.upload(&values).unwrap());
    let mut indices = gpu.zeros::<u64>(keys.len()).unwrap();
    if !matches!(form, Form::InPlace | Form::Pairs) {
        (keys_out, values_out) = (gpu.zeros(keys.len()).unwrap(), gpu.zeros(keys.len()).unwrap());
    }
    let gaps = (gpu.download(&keys_out).unwrap(), gpu.download(&values_out).unwrap());
    let order_copy = order.clone();
    match form {
        Form::InPlace => gpu.sort(layout.cut(&mut keys_out), order_copy),
        Form::Into => gpu.sort_into(layout.cut(&keys_in), order_copy, &mut keys_out),
        Form::Pairs => gpu.sort_pairs(layout.cut(&mut keys_out), &mut values_out, order_copy),
        Form::PairsInto => {
            gpu.sort_pairs_into(layout.cut(&keys_in), &values_in, order_copy, &mut keys_out, &mut values_out)
        }
        Form::Argsort => gpu.argsort_into(layout.cut(&keys_in), order_copy, &mut keys_out, &mut indices),
    }
    .unwrap();

    let sources = sources(keys, layout, order);
    let expected_keys =
        Vec::from_iter(sources.iter().zip(&gaps.0).map(|(from, gap)| from.map_or(*gap, |at| keys[at.0])));
    assert_same_bits(&gpu.download(&keys_out).unwrap(), &expected_keys, case);
    assert_same_bits(&gpu.download(&keys_in).unwrap(), keys, case);
    if let Form::Pairs | Form::PairsInto = form {
        let expected =
            Vec::from_iter(sources.iter().zip(&gaps.1).map(|(from, gap)| from.map_or(*gap, |at| values[at.0])));
        assert_same_bits::<u8>(
            bytemuck::cast_slice(&gpu.download(&values_out).unwrap()),
            bytemuck::cast_slice(&expected),
            case,
        );
    } else if let Form::Argsort = form {
        let expected = Vec::from_iter(sources.iter().map(|from| from.map_or(0, |(at, start)| (at - start) as u64)));
        assert_same_bits(&gpu.download(&indices).unwrap(), &expected, case);
    }
}

/// `turn` picks the form, the direction and the values' size, so that callers cover them as they count.
#[track_caller]
fn check<T: Item>(gpu: &Gpu, pattern: Pattern, layout: &Layout, turn: usize) {
    let order = if turn.is_multiple_of(2) { Order::ASCENDING } else { Order::DESCENDING };
    check_in::<T>(gpu, pattern, layout, &order, turn);
}

#[track_caller]
fn check_in<T: Item>(gpu: &Gpu, pattern: Pattern, layout: &Layout, order: &Order, turn: usize) {
    let sizes = [
        check_keys::<T, u32>,
        check_keys::<T, [u64; 2]>,
        check_keys::<T, u8>,
        check_keys::<T, u64>,
        check_keys::<T, u16>,
    ];
    sizes[turn / 5 % 5](gpu, &pattern.items(layout.len, turn as u64), layout, order, FORMS[turn % 5]);
}

fn smallest_tiles(gpu: &Gpu) -> Gpu {
    tuned(gpu, "sort", &[("items", 4), ("tiles_per_move", 1)])
}

/// The items that give each block one of the [`smallest_tiles`].
fn round(gpu: &Gpu) -> usize {
    let multiprocessors = gpu.stream().context().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap();
    // The simulator counts no registers, and so holds more blocks.
    multiprocessors as usize * 2048 * if on_simulator() { 4 } else { 1 }
}

kernel_tests! {
    fn many_short_ragged_rows_get_their_indices_from_no_bits() {
        let (gpu, columns) = (gpu(), 1100);
        let layout = Layout::ragged_rows(&gpu, columns, &[columns as i32; 40]);
        let sorted = gpu.argsort(layout.cut(&gpu.zeros::<u32>(layout.len).unwrap()), Order::ASCENDING.bits(0..0)).unwrap();
        assert!(gpu.download(&sorted.indices).unwrap().into_iter().eq((0..layout.len).map(|at| (at % columns) as u32)));
    }

    fn smoke_every_type() {
        fn one<T: Item>(gpu: &Gpu, turn: &mut usize) {
            for (pattern, len) in [(Pattern::Bits, 9_000), (Pattern::Extremes, 8_000), (Pattern::Bell, 900)] {
                *turn += 1;
                check::<T>(gpu, pattern, &Layout::whole(len), *turn);
            }
        }
        let (gpu, mut turn) = (gpu(), 0);
        for_each_type!(one(&gpu, &mut turn));
    }

    fn smoke_every_shape() {
        let gpu = gpu();
        let layouts = [
            Layout::rows(700, 13),
            Layout::strided(300, 9, 11),
            Layout::strided(2, LONG, LONG + 5),
            Layout::random_ragged_rows(&gpu, 300, 9),
            Layout::random_ragged_rows(&gpu, 3, 2500),
            Layout::ragged_rows(&gpu, LONG, &[0, i32::MAX, 40, -1]),
            Layout::ragged_rows(&gpu, LONG + 9, &[LONG as i32]),
            Layout::ragged_rows_from(&gpu, LONG + 9, &[(5, LONG as i64)]),
            Layout::ragged(&gpu, &[3, 0, 0, 40, 6000, 900, LONG, 1, 31, 32, 33], 7),
            Layout::first(&gpu, LONG as u32, 9_000),
            Layout::first(&gpu, 70, 100),
        ];
        for (i, layout) in layouts.iter().enumerate() {
            check::<f32>(&gpu, Pattern::Bell, layout, 7 + i);
            check::<i64>(&gpu, Pattern::Tied, layout, 4 + 5 * i);
        }
    }

    fn every_pattern_in_every_form() {
        let gpu = gpu();
        for (i, pattern) in Pattern::ALL.into_iter().enumerate() {
            for form in 0..5 {
                let check = [check::<f32>, check::<u32>, check::<f64>, check::<u64>, check::<i16>][(i + form) % 5];
                check(&gpu, pattern, &Layout::whole(if on_simulator() { 20_011 } else { 1_000_003 }), 5 * i + form);
            }
        }
    }

    fn many_chunks_and_levels() {
        let cases = [(0, Pattern::Bell), (4, Pattern::SparseBits), (2, Pattern::Masked)];
        for ((turn, pattern), [chunks, tiles]) in cases.into_iter().zip([[8, 1], [1, 2], [2, 1]]) {
            let gpu = tuned(&gpu(), "sort", &[("chunks_per_block", chunks), ("items", 4), ("tiles_per_move", tiles)]);
            check::<f32>(&gpu, pattern, &Layout::ragged(&gpu, &[70_000, 8_000, 30_000], 1), turn);
        }
        let gpu = gpu();
        // Each level peels a few keys off the rest.
        let mut keys = Pattern::Bits.items::<u64>(12_000, 1);
        keys.iter_mut().enumerate().for_each(|(i, key)| *key >>= if i < 64 { i } else { 63 });
        check_keys::<u64, u8>(&gpu, &keys, &Layout::whole(keys.len()), &Order::ASCENDING, Form::Pairs);
    }

    fn smoke_uneven_keys_get_splitters() {
        let gpu = smallest_tiles(&gpu());
        check::<f64>(&gpu, Pattern::Bell, &Layout::whole(20_000), 0);
        check::<u32>(&gpu, Pattern::Tied, &Layout::whole(2 * round(&gpu) + 1), 3);
    }

    fn many_uneven_floats_get_splitters() {
        let gpu = smallest_tiles(&gpu());
        check::<f32>(&gpu, Pattern::Bell, &Layout::whole(6 * round(&gpu) + 1), 0);
    }

    fn smoke_passes_from_the_lowest_digit() {
        let gpu = smallest_tiles(&gpu());
        check::<bf16>(&gpu, Pattern::Bell, &Layout::whole(LONG), 4);
        check::<f16>(&gpu, Pattern::Bits, &Layout::whole(4 * round(&gpu) + 1), 2);
        check::<u64>(&gpu, Pattern::SparseBits, &Layout::whole(2 * round(&gpu) + 1), 3);
    }

    fn any_number_of_passes_ends_in_the_output() {
        let gpu = smallest_tiles(&gpu());
        for (turn, bits) in [0..0, 3..9, 7..23, 11..32, 0..32].into_iter().flat_map(|bits| [0; 5].map(|_| bits.clone())).enumerate() {
            let len = if turn % 2 == 0 { LONG } else { 2 * round(&gpu) + 77 };
            check_in::<f32>(&gpu, Pattern::Bell, &Layout::whole(len), &Order::DESCENDING.bits(bits), turn);
        }
        for count in [0, 1, 33, 2049] {
            check::<i16>(&gpu, Pattern::Bits, &Layout::first(&gpu, count, LONG), count as usize);
        }
    }

    fn constant_digits_get_no_pass() {
        let gpu = smallest_tiles(&gpu());
        let random = Pattern::Bits.items::<u32>(2 * round(&gpu) + 1, 1);
        for (mask, form) in [0xc000_ffff, 0xc0ff_ff00, 0x00c0_ffff, 0xc0ff_00ff, 0xc000_00ff].into_iter().zip(FORMS) {
            let keys = Vec::from_iter(random.iter().map(|key| key & mask | 0x1234_5678 & !mask));
            check_keys::<u32, u64>(&gpu, &keys, &Layout::whole(keys.len()), &Order::ASCENDING, form);
        }
        (0..5).for_each(|turn| check::<bf16>(&gpu, Pattern::Constant, &Layout::whole(round(&gpu) + 1), turn));
    }

    fn smoke_short_segments_are_ranked_by_comparisons() {
        let gpu = gpu();
        let layout = Layout::ragged(&gpu, &Vec::from_iter((0..1000).map(|i| i * 7 % 17)), 3);
        check::<f32>(&gpu, Pattern::Extremes, &layout, 2);
        check::<i64>(&gpu, Pattern::Tied, &layout, 9);
        check::<u8>(&gpu, Pattern::Bits, &Layout::rows(1024, 7), 4);
    }

    fn sparse_bits_are_sorted_from_the_lowest_digit() {
        let (gpu, layout) = (smallest_tiles(&gpu()), Layout::whole(7 * round(&gpu())));
        let orders = [Order::ASCENDING, Order::DESCENDING.bits(3..32)];
        for (turn, order) in [(1, &orders[0]), (4, &orders[1])] {
            check_in::<u32>(&gpu, Pattern::SparseBits, &layout, order, turn);
        }
    }

    fn frequent_keys_may_be_the_least_or_the_greatest() {
        let gpu = gpu();
        let mut keys = Pattern::Bits.items::<u32>(32_000, 1);
        keys.iter_mut().for_each(|key| *key = [0, u32::MAX, 1 << 31, *key][*key as usize % 4]);
        let orders = [Order::ASCENDING, Order::DESCENDING.bits(5..32), Order::ASCENDING.bits(0..20)];
        for (order, form) in orders.iter().zip([Form::Pairs, Form::Argsort, Form::InPlace]) {
            check_keys::<u32, u16>(&gpu, &keys, &Layout::whole(keys.len()), order, form);
        }
    }

    fn keys_that_the_sample_missed() {
        let gpu = gpu();
        for (span, outlier, form) in [(200, 300, Form::Argsort), (1 << 20, -5_000_000, Form::Pairs), (1, i64::MAX, Form::Into)] {
            let mut keys = Vec::from_iter(Pattern::Bits.items::<i64>(12_000, 1).iter().map(|key| key.rem_euclid(span)));
            keys[11_999] = outlier;
            check_keys::<i64, u32>(&gpu, &keys, &Layout::whole(keys.len()), &Order::ASCENDING, form);
        }
    }

    fn keys_of_a_local_sort_that_differ_only_in_their_lowest_bits() {
        let gpu = gpu();
        let random = Pattern::Bits.items::<u64>(5_000, 1);
        let keys = Vec::from_iter((0..random.len()).map(|i| random[i % 700] ^ (random[i] % 4)));
        for layout in [Layout::whole(5_000), Layout::rows(2, 2_500)] {
            check_keys::<u64, u32>(&gpu, &keys, &layout, &Order::DESCENDING, Form::Argsort);
        }
    }

    fn tied_keys_of_a_local_sort_that_share_their_low_bytes() {
        let (gpu, layout) = (gpu(), Layout::rows(3, 700));
        for (shift, form) in (0..64).step_by(7).zip(FORMS.into_iter().cycle()) {
            let mut keys = Vec::from_iter((0..layout.len as u64).map(|at| ((at % 5) << 60) ^ ((at % 3) << shift) ^ 9));
            check_keys::<u64, u32>(&gpu, &keys, &layout, &Order::ASCENDING, form);
            keys[1] += 1;
            check_keys::<u64, u32>(&gpu, &keys, &Layout::whole(layout.len), &Order::DESCENDING, form);
        }
    }

    fn lengths_around_a_tile() {
        let gpu = gpu();
        for (turn, len) in [0, 1, 2, 31, 32, 33, 511, 512, 513, 5119, 5120, 5121, 7167, 7168, 7169].into_iter().enumerate() {
            check::<u32>(&gpu, Pattern::Bits, &Layout::whole(len), turn);
            check::<f64>(&gpu, Pattern::Bell, &Layout::whole(len), turn + 2);
        }
    }

    fn random_segments() {
        let (gpu, mut rng) = (gpu(), rng(1));
        for turn in 0..if on_simulator() { 25 } else { 200 } {
            let (most_bits, items) = if on_simulator() { (14.0, 15_000) } else { (17.0, 100_000) };
            let (bits, mut lengths, mut total) = (rng.random_range(1.5..most_bits), Vec::new(), 0);
            while total < items {
                total += *lengths.push_mut(random_size(&mut rng, 0.0..bits) - turn % 2);
            }
            let check = [check::<f32>, check::<u64>, check::<u8>, check::<bf16>][turn % 4];
            check(&gpu, Pattern::ALL[turn % 9], &Layout::ragged(&gpu, &lengths, turn % 3 * 4000), turn);
        }
    }

    fn the_last_of_a_round_number_of_segments_ends_the_buffer() {
        let gpu = gpu();
        check::<u32>(&gpu, Pattern::Bits, &Layout::ragged(&gpu, &[7; 2048], 0), 2);
    }

    fn bit_ranges() {
        let gpu = gpu();
        for (turn, bits) in [0..0, 32..32, 0..1, 31..32, 4..13, 8..32, 0..32].into_iter().enumerate() {
            for layout in [Layout::whole(9_000), Layout::rows(9, 100)] {
                check_in::<f32>(&gpu, Pattern::Bits, &layout, &Order::ASCENDING.bits(bits.clone()), turn);
                check_in::<i64>(&gpu, Pattern::Bits, &layout, &Order::DESCENDING.bits(2 * bits.start..2 * bits.end), turn + 4);
            }
        }
    }

    fn nans_of_either_sign_come_last_and_zeros_keep_their_order() {
        let gpu = gpu();
        let mut keys = gpu.upload(&[-f32::NAN, 0.0, f32::NAN, -0.0, f32::INFINITY, 0.0]).unwrap();
        gpu.sort(&mut keys, Order::ASCENDING).unwrap();
        assert_same_bits(&gpu.download(&keys).unwrap(), &[0.0, -0.0, 0.0, f32::INFINITY, -f32::NAN, f32::NAN], "");
    }

    fn argsort_of_wide_rows() {
        let (gpu, keys) = (gpu(), Pattern::Tied.items::<f32>(2 * 10_000, 1));
        let sorted = gpu.argsort(rows(&gpu.upload(&keys).unwrap(), 10_000), Order::DESCENDING).unwrap();
        let expected = keys.chunks(10_000).flat_map(|row| reference::argsort(row, &Order::DESCENDING));
        assert!(gpu.download(&sorted.indices).unwrap().into_iter().map(|at| at as usize).eq(expected));
    }

    fn bad_offsets_stay_in_bounds_and_spoil_no_later_sort() {
        let gpu = gpu();
        let mut keys = gpu.upload(&Pattern::Bits.items::<u32>(30_000, 1)).unwrap();
        for offsets in [&[0, u32::MAX, 0, 29_000, 3, 30_000, 1, 20_000][..], &[0, 30_000].repeat(300), &[9, 8, 7]] {
            gpu.sort(segments(&mut keys, &gpu.upload(offsets).unwrap()), Order::ASCENDING).unwrap();
        }
        check::<u32>(&gpu, Pattern::Bits, &Layout::whole(LONG), 0);
    }

    fn scratch_is_one_copy_and_a_twentieth() {
        fn one<T: Item>(len: usize) {
            let gpu = gpu();
            let gpu = gpu.with_pool(&Pool::new(CachingPool::new(gpu.stream().context(), Budget::Bytes(1 << 30)).unwrap()).unwrap()).unwrap();
            let (mut keys, count) = (gpu.uninit::<T>(len).unwrap(), gpu.upload(&[0u32]).unwrap());
            let before = gpu.pool().stats().peak;
            gpu.sort(first(&mut keys, &count), Order::ASCENDING).unwrap();
            let (scratch, copy) = (gpu.pool().stats().peak - before, len * size_of::<T>());
            assert!((copy..=copy + copy / 20 + (1 << 20)).contains(&scratch), "{scratch} bytes for {copy}");
        }
        for bytes in [1 << 20, 1 << 27] {
            [one::<u8>, one::<u16>, one::<u32>, one::<u64>].iter().enumerate().for_each(|(i, one)| one(bytes >> i));
        }
    }

    fn bad_arguments_are_refused() {
        let gpu = gpu();
        let mut keys = gpu.upload(&[2u16, 1]).unwrap();
        assert!(matches!(gpu.sort(&mut keys, Order::ASCENDING.bits(0..17)), Err(Error::TooLarge { limit: 16, .. })));
        let backward = std::ops::Range { start: 5, end: 4 };
        assert!(matches!(gpu.sort(&mut keys, Order::ASCENDING.bits(backward)), Err(Error::InvalidArgument { .. })));
        let refused = gpu.sort_pairs(&mut keys, &mut gpu.zeros::<u8>(3).unwrap(), Order::ASCENDING);
        assert!(matches!(refused, Err(Error::WrongLength { what: "values", .. })));
        let refused = gpu.sort_pairs(&mut keys, &mut gpu.zeros::<[u8; 512]>(2).unwrap(), Order::ASCENDING);
        assert!(matches!(refused, Err(Error::TooLarge { what: "an item's size", .. })));
        assert_eq!(gpu.download(&keys).unwrap(), [2, 1]);
    }

    fn smoke_a_graph_sees_new_keys_and_a_new_count() {
        let gpu = gpu();
        let (mut keys, mut count) = (gpu.zeros::<u32>(9_000).unwrap(), gpu.zeros::<u64>(1).unwrap());
        // SAFETY: the buffers outlive the graph.
        let graph = unsafe { gpu.capture(|gpu| gpu.sort(first(&mut keys, &count), Order::ASCENDING)) }.unwrap();
        for n in [8_000, 0, 50, usize::MAX] {
            let mut host = Pattern::Bits.items(keys.len(), n as u64);
            gpu.stream().memcpy_htod(&host, &mut keys).unwrap();
            gpu.stream().memcpy_htod(&[n as u64], &mut count).unwrap();
            graph.launch().unwrap();
            host[..n.min(9_000)].sort_unstable();
            assert_same_bits(&gpu.download(&keys).unwrap(), &host, n);
        }
    }
}

#[test]
#[ignore = "needs a GPU with 40 GB"]
fn huge_sort_of_more_than_2_to_the_32_keys() {
    // Copies of one block of distinct keys, so that every place of the result is known.
    const BLOCK: usize = 1 << 24;
    const COPIES: usize = 257;
    let gpu = gpu();
    let mut block = Vec::from_iter((0..BLOCK as u32).map(|i| i.wrapping_mul(0x9e37_79b9)));
    let (source, mut keys) = (gpu.upload(&block).unwrap(), gpu.uninit::<u32>(COPIES * BLOCK).unwrap());
    for mut copy in keys.as_view_mut().chunks_exact_mut(BLOCK) {
        gpu.stream().memcpy_dtod(&source, &mut copy).unwrap();
    }
    gpu.sort(&mut keys, Order::ASCENDING).unwrap();
    block.sort_unstable();
    for start in (0..keys.len() - (1 << 20)).step_by(100_000_007).chain([(1 << 32) - 1000, keys.len() - (1 << 20)]) {
        let expected = Vec::from_iter((start..start + (1 << 20)).map(|at| block[at / COPIES]));
        assert_same_bits(&gpu.download(&keys.as_view().slice(start..start + (1 << 20))).unwrap(), &expected, start);
    }
}
