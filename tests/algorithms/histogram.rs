use num_traits::AsPrimitive;
use warpkit::{Bins, Gpu, reference, rows};

use crate::support::columns::{assert_refused, full, live};
use crate::support::inputs::{Item, Layout, Pattern, tuned};
use crate::support::reductions::{is_float, shifted};
use crate::support::{gpu, on_simulator};

/// The items start one from aligned, and the counts as garbage.
fn check<T: Item + AsPrimitive<f64>>(gpu: &Gpu, layout: &Layout, items: &[T], bins: Bins<T>, edges: &[f64]) {
    let (held, mut counts) = (shifted(gpu, items, 1), gpu.upload(&vec![77; edges.len() - 1]).unwrap());
    gpu.histogram_into(layout.cut(&held.as_view().slice(1..)), bins, &mut counts).unwrap();
    let numbers = Vec::from_iter(items[..live(layout)].iter().map(|item| item.as_()));
    let item = std::any::type_name::<T>();
    assert!(gpu.download(&counts).unwrap() == reference::histogram(&numbers, edges), "{item} {bins:?} {layout:?}");
}

fn integer_edges(count: usize) -> Vec<f64> {
    Vec::from_iter((0..=count).map(|bin| bin as f64 - 0.5))
}

fn even_edges(count: usize, low: f64, high: f64) -> Vec<f64> {
    Vec::from_iter((0..count).map(|bin| low + bin as f64 * ((high - low) / count as f64)).chain([high]))
}

fn check_type<T: Item + AsPrimitive<f64>>(gpu: &Gpu) {
    let items = [Pattern::Tied, Pattern::Bell, Pattern::Extremes].map(|pattern| pattern.items::<T>(200, 1)).concat();
    let layout = full(gpu, items.len());
    if !is_float::<T>() {
        check(gpu, &layout, &items, Bins::integers(300), &integer_edges(300));
    }
    check(gpu, &layout, &items, Bins::even(6, -3.0..=9.0), &even_edges(6, -3.0, 9.0));
    let edges = [-2.0, 0.0, 1.0, 1.0, 4.0, 11.0].map(T::from_f64);
    check(gpu, &layout, &items, Bins::edges(&gpu.upload(&edges).unwrap()), &edges.map(|edge| edge.as_()));
}

kernel_tests! {
    fn smoke_every_type_and_kind_of_bin() {
        for_each_type!(check_type(&tuned(&gpu(), "histogram", &[("threads", 256)])));
    }

    fn items_on_and_beside_even_edges_follow_the_edges() {
        let gpu = gpu();
        for (count, low, high) in [(10, 0.0, 1.0), (49, 0.0, 2401.0), (333, -0.7, 1e-3), (7, 1e9, 1e9 + 1e-4)] {
            let edges = even_edges(count, low, high);
            let items = Vec::from_iter(edges.iter().flat_map(|edge| [edge.next_down(), *edge, edge.next_up()]));
            check(&gpu, &full(&gpu, items.len()), &items, Bins::even(count, low..=high), &edges);
        }
    }

    fn infinite_edges_hold_infinities_but_not_nan() {
        let (gpu, edges) = (gpu(), [f64::NEG_INFINITY, 0.0, f64::INFINITY]);
        let bins = gpu.upload(&edges).unwrap();
        check(&gpu, &full(&gpu, 99), &Pattern::Extremes.items(99, 1), Bins::edges(&bins), &edges);
    }

    fn smoke_few_bins_and_more_than_shared_memory_holds() {
        let (gpu, len) = (gpu(), if on_simulator() { 20_003 } else { 300_003 });
        for (pattern, count) in [(Pattern::Constant, 2), (Pattern::Constant, 70_000), (Pattern::Ascending, 70_000)] {
            check::<u32>(&gpu, &full(&gpu, len), &pattern.items(len, 1), Bins::integers(count), &integer_edges(count));
        }
    }

    fn short_and_empty_columns() {
        let gpu = gpu();
        for layout in [0, 1, 3, 4, 7, 9].map(|len| full(&gpu, len)).into_iter().chain([0, 50].map(|n| Layout::first(&gpu, n, 99))) {
            check::<i32>(&gpu, &layout, &Pattern::Tied.items(layout.len, 1), Bins::integers(12), &integer_edges(12));
        }
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (items, edge) = (gpu.zeros::<f32>(8).unwrap(), gpu.zeros(1).unwrap());
        assert_refused(gpu.histogram(&items, Bins::integers(4)), "the items");
        assert_refused(gpu.histogram(&items, Bins::edges(&edge)), "the number of bins");
        assert_refused(gpu.histogram(rows(&items, 4), Bins::even(2, 0.0..=1.0)), "a column");
        assert_refused(gpu.histogram_into(&items, Bins::even(2, 0.0..=1.0), &mut gpu.zeros(3).unwrap()), "the counts");
        for (low, high) in [(1.0, 1.0), (2.0, 1.0), (0.0, f64::INFINITY), (f64::NAN, 1.0), (1.0, 1f64.next_up())] {
            assert_refused(gpu.histogram(&items, Bins::even(2, low..=high)), "the bins' range");
        }
    }
}
