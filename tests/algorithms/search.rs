use warpkit::{Gpu, Order, bf16, first, reference};

use crate::support::columns::assert_refused;
use crate::support::inputs::{Item, Pattern, assert_same_bits, random_size, rng};
use crate::support::{gpu, on_simulator};

/// Searches the first `count` of the items, once they are sorted.
fn check<T: Item>(gpu: &Gpu, items: &[T], count: usize, queries: &[T], order: Order) {
    let sorted = reference::gather(items, &reference::argsort(items, &order), queries[0]);
    let expected = Vec::from_iter(queries.iter().map(|&query| reference::bounds(&sorted[..count], query, &order)));
    let case = (std::any::type_name::<T>(), count, queries.len());
    let (sorted, queries) = (gpu.upload(&sorted).unwrap(), gpu.upload(queries).unwrap());
    let (count, mut upper) = (gpu.upload(&[count as u32]).unwrap(), gpu.zeros::<u64>(queries.len()).unwrap());
    let lower = gpu.lower_bound(first(&sorted, &count), &queries, order.clone()).unwrap();
    gpu.upper_bound_into(first(&sorted, &count), &queries, order, &mut upper).unwrap();
    assert_same_bits(
        &gpu.download(&lower).unwrap(),
        &Vec::from_iter(expected.iter().map(|run| run.start as u32)),
        case,
    );
    assert_same_bits(&gpu.download(&upper).unwrap(), &Vec::from_iter(expected.iter().map(|run| run.end as u64)), case);
}

kernel_tests! {
    fn smoke_bounds_follow_the_sorts_order() {
        fn one<T: Item>(gpu: &Gpu) {
            let mixed = |len, seed| [Pattern::Extremes, Pattern::Bell].map(|pattern| pattern.items::<T>(len, seed)).concat();
            for (order, count) in [(Order::ASCENDING, 1200), (Order::DESCENDING, 77), (Order::ASCENDING, 0)] {
                check(gpu, &mixed(600, 1), count, &mixed(20, 2), order);
            }
        }
        for_each_type!(one(&gpu()));
    }

    fn every_bound_of_lengths_around_the_trees() {
        let gpu = gpu();
        for len in (0..9).chain([255, 256, 257, 511, 512, 513, 1025]) {
            check(&gpu, &Vec::from_iter((0..len).map(|at| 2 * at)), len as usize, &Vec::from_iter(-1..=2 * len), Order::ASCENDING);
        }
    }

    fn random_lengths() {
        let (gpu, mut rng) = (gpu(), rng(1));
        for pattern in Pattern::ALL {
            let [items, queries] = [(); 2].map(|()| random_size(&mut rng, 10.0..if on_simulator() { 16.0 } else { 21.0 }));
            check::<f32>(&gpu, &pattern.items(items, 1), items, &pattern.items(queries, 2), Order::DESCENDING);
            check::<u64>(&gpu, &pattern.items(items, 1), items / 3, &pattern.items(queries, 1), Order::ASCENDING);
        }
    }

    /// A warp's queries lie together, but for one at some steps.
    fn queries_in_order() {
        let (gpu, items) = (gpu(), Vec::from_iter((0..300_001u32).map(|at| at / 3)));
        for spacing in [0.01, 1.0, 5.0, 40.0] {
            let query = |at: u32| if at == 700 { u32::MAX } else { 100_003u32.saturating_sub((f64::from(at) * spacing) as u32) };
            let many = if on_simulator() { 2100 } else { 70_000 };
            check(&gpu, &items, items.len(), &Vec::from_iter((0..many).map(query)), Order::ASCENDING);
            check(&gpu, &items, 70_000, &Vec::from_iter((0..2001).map(query)), Order::DESCENDING);
        }
    }

    /// So many that the kernel builds an index.
    fn smoke_scattered_queries() {
        let (gpu, count) = (gpu(), if on_simulator() { 1 << 13 } else { 1 << 19 });
        let items = Pattern::Bits.items::<u32>(8 * count + 1, 1);
        let mut queries = Pattern::Bits.items::<u32>(count + 5, 2);
        queries[..100].copy_from_slice(&items[..100]);
        queries[100..102].copy_from_slice(&[0, u32::MAX]);
        check(&gpu, &items, 8 * count + 1, &queries, Order::ASCENDING);
    }

    fn scattered_queries_of_every_width_and_any_count_of_items() {
        fn one<T: Item>(gpu: &Gpu, pattern: Pattern, eighths: usize, more: usize) {
            let count = if on_simulator() { 1 << 13 } else { 1 << 19 };
            let queries = [pattern.items::<T>(count, 2), Pattern::Extremes.items(50, 3)].concat();
            check(gpu, &pattern.items(16 * count, 1), eighths * 2 * count + more, &queries, Order::DESCENDING);
        }
        let gpu = gpu();
        one::<u8>(&gpu, Pattern::Bits, 8, 0);
        one::<bf16>(&gpu, Pattern::Bell, 3, 7);
        one::<f32>(&gpu, Pattern::Extremes, 7, 63);
        one::<i64>(&gpu, Pattern::Bits, 5, 64);
        one::<u32>(&gpu, Pattern::Bits, 0, 5);
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (items, mut short) = (gpu.zeros::<u32>(8).unwrap(), gpu.zeros::<u32>(6).unwrap());
        assert_refused(gpu.lower_bound_into(&items, &items, Order::ASCENDING, &mut short), "results");
        assert_refused(gpu.upper_bound(&items, &items, Order::ASCENDING.bits(0..4)), "a search's order");
    }
}
