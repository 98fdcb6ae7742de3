use bytemuck::Pod;
use warpkit::{Gpu, Order, bf16, reference};

use crate::support::inputs::{Item, Pattern, assert_same_bits, random_size, rng};
use crate::support::{gpu, on_simulator};

/// Merges the keys alone, and then with values that are made from their places.
fn check_with<T: Item, V: Pod>(gpu: &Gpu, pattern: Pattern, lengths: [usize; 2], order: Order) {
    let sorted = |keys: Vec<T>| Vec::from_iter(reference::argsort(&keys, &order).into_iter().map(|at| keys[at]));
    let keys = [sorted(pattern.items(lengths[0], 1)), sorted(pattern.items(lengths[1], 2))].concat();
    let value = |at: usize| bytemuck::pod_read_unaligned::<V>(&bytemuck::bytes_of(&[at, !at])[..size_of::<V>()]);
    let sources = reference::argsort(&keys, &order);
    let case = (std::any::type_name::<(T, V)>(), pattern, lengths);

    let (all_keys, all_values) =
        (gpu.upload(&keys).unwrap(), gpu.upload(&Vec::from_iter((0..keys.len()).map(value))).unwrap());
    let ((a, b), (a_values, b_values)) =
        (all_keys.as_view().split_at(lengths[0]), all_values.as_view().split_at(lengths[0]));
    let (mut merged, mut values) = (gpu.zeros(keys.len()).unwrap(), gpu.zeros(keys.len()).unwrap());
    gpu.merge_pairs_into((&a, &a_values), (&b, &b_values), order.clone(), (&mut merged, &mut values)).unwrap();
    let expected_keys = Vec::from_iter(sources.iter().map(|&at| keys[at]));
    assert_same_bits(&gpu.download(&merged).unwrap(), &expected_keys, case);
    assert_same_bits(&gpu.download(&gpu.merge(&a, &b, order).unwrap()).unwrap(), &expected_keys, case);
    let (values, expected) = (gpu.download(&values).unwrap(), Vec::from_iter(sources.into_iter().map(value)));
    assert_same_bits::<u8>(bytemuck::cast_slice(&values), bytemuck::cast_slice(&expected), case);
}

fn check<T: Item>(gpu: &Gpu, pattern: Pattern, lengths: [usize; 2], order: Order) {
    check_with::<T, u32>(gpu, pattern, lengths, order);
}

kernel_tests! {
    fn smoke_every_type() {
        fn one<T: Item>(gpu: &Gpu) {
            check::<T>(gpu, Pattern::Extremes, [3500, 700], Order::DESCENDING);
            check::<T>(gpu, Pattern::Bell, [300, 700], Order::ASCENDING);
        }
        for_each_type!(one(&gpu()));
    }

    fn empty_and_uneven_buffers() {
        let gpu = gpu();
        for lengths in [[0, 0], [0, 5], [5, 0], [2048, 2048], [2304, 2304], [3840, 3840], [4864, 4864], [1, 5000], [6000, 3001]] {
            check::<f32>(&gpu, Pattern::Tied, lengths, Order::ASCENDING);
            check::<u64>(&gpu, Pattern::Bits, lengths, Order::DESCENDING.bits(3..9));
        }
    }

    fn random_lengths_and_every_size_of_value() {
        let (gpu, mut rng) = (gpu(), rng(1));
        let checks = [check_with::<f32, u8>, check_with::<bf16, u16>, check_with::<i8, u32>, check_with::<i32, u64>, check_with::<f64, [u64; 2]>];
        for case in 0..if on_simulator() { 20 } else { 200 } {
            let lengths = [(); 2].map(|()| random_size(&mut rng, 0.0..15.0));
            checks[case % 5](&gpu, Pattern::ALL[case % 9], lengths, [Order::ASCENDING, Order::DESCENDING][case % 2].clone());
        }
    }

    fn blocks_merge_several_tiles() {
        let scale = if on_simulator() { 1 } else { 33 };
        check::<i64>(&gpu(), Pattern::Bits, [200_001 * scale, 100_002 * scale], Order::ASCENDING);
    }

    fn unsorted_buffers_give_only_their_own_items() {
        let gpu = gpu();
        let items = Vec::from_iter(Pattern::Bits.items::<u32>(130_000, 1).into_iter().map(|item| item | 1));
        let (unsorted, mut keys, mut values) = (gpu.upload(&items).unwrap(), gpu.zeros(260_000).unwrap(), gpu.zeros(260_000).unwrap());
        gpu.merge_pairs_into((&unsorted, &unsorted), (&unsorted, &unsorted), Order::ASCENDING, (&mut keys, &mut values)).unwrap();
        let keys = gpu.download(&keys).unwrap();
        assert!(keys.iter().all(|key| key % 2 == 1) && keys == gpu.download(&values).unwrap());
    }
}
