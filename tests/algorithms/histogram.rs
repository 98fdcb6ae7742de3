use num_traits::AsPrimitive;
use rand::Rng;
use warpkit::{Bins, Gpu, bf16, f16, reference, rows};

use crate::support::columns::{assert_refused, full, live};
use crate::support::inputs::{Item, Layout, Pattern, rng, tuned};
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

fn counts<T: Item>(gpu: &Gpu, items: &[T], bins: Bins<T>) -> Vec<u32> {
    gpu.download(&gpu.histogram(&gpu.upload(items).unwrap(), bins).unwrap()).unwrap()
}

/// Bins every value of a 16-bit float. Edges are rounded by a search of those, as `from_f64` may round twice.
fn check_every_value<T: Item + AsPrimitive<f64>>(gpu: &Gpu) {
    let items: Vec<T> = bytemuck::cast_vec(Vec::from_iter(0..=u16::MAX));
    let mut finite = Vec::from_iter(items.iter().map(|item| item.as_()).zip(0..).filter(|(x, _)| x.is_finite()));
    finite.sort_by(|a, b| a.0.total_cmp(&b.0));
    let round = |edge: f64| {
        let above = finite.partition_point(|&(x, _)| x < edge);
        if above == 0 || above == finite.len() {
            return edge;
        }
        let miss = |at: usize| ((finite[at].0 - edge).abs(), finite[at].1 % 2);
        finite[if miss(above) < miss(above - 1) { above } else { above - 1 }].0
    };
    // Edges that are ties, that round to the same number, that are subnormal, and that overflow.
    for (count, low, high) in [
        (3, 0.7, 1.0),
        (4096, 1.0, 2.0),
        (4096, -2.0, -1.0),
        (999, -0.3, 0.0),
        (64, -(2f64.powi(-20)), 2f64.powi(-20)),
        (7, 1.0, 1.0 + 1e-12),
        (5, -1e39, 1e39),
    ] {
        let edges = Vec::from_iter(even_edges(count, low, high).into_iter().map(round));
        check(gpu, &full(gpu, items.len()), &items, Bins::even(count, low..=high), &edges);
    }
}

/// Random bounds, with the items on and beside each edge and at the type's ends.
fn check_integer_bounds<T: Item + Into<i128> + TryFrom<i128>>(gpu: &Gpu, least: T, greatest: T) {
    let (least, greatest, mut rng) = (least.into(), greatest.into(), rng(size_of::<T>() as u64));
    for case in 0..24 {
        let span = if case == 0 {
            greatest - least
        } else {
            (rng.random_range(1..=greatest - least) >> rng.random_range(0..8 * size_of::<T>())).max(1)
        };
        let (low, count) = (rng.random_range(least..=greatest - span), rng.random_range(1..400));
        let near_edges = (0..=count).flat_map(|bin| [-1, 0, 1].map(|step| low + bin * span / count + step));
        let items = Vec::from_iter(near_edges.chain([least, greatest]).filter_map(|item| T::try_from(item).ok()));
        let mut due = vec![0; count as usize];
        for offset in items.iter().map(|&item| item.into() - low).filter(|offset| (0..=span).contains(offset)) {
            due[(offset * count / span).min(count - 1) as usize] += 1;
        }
        let [first, last] = [low, low + span].map(|bound| T::try_from(bound).ok().unwrap());
        assert_eq!(
            counts(gpu, &items, Bins::even_integers(count as usize, first..=last)),
            due,
            "{first:?} to {last:?}"
        );
    }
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

    fn smoke_even_edges_are_rounded_to_the_items_type() {
        let gpu = gpu();
        assert_eq!(counts(&gpu, &[0.7f32, 0.8, 0.9, 1.0], Bins::even(3, 0.7..=1.0)), [1, 1, 2]);
        let tenths = Vec::from_iter((0..=10).map(|tenth| tenth as f32 / 10.0));
        assert_eq!(counts(&gpu, &tenths, Bins::even(10, 0.0..=1.0)), [1, 1, 1, 1, 1, 1, 1, 1, 1, 2]);
        let extremes = [f32::NEG_INFINITY, f32::MIN, f32::MAX, f32::INFINITY, f32::NAN, -f32::NAN];
        assert_eq!(counts(&gpu, &extremes, Bins::even(2, -1e300..=1e300)), [1, 1]);
        assert_eq!([(-2e300, -1e300), (1e300, 2e300)].map(|(low, high)| counts(&gpu, &extremes, Bins::even(1, low..=high))), [[0], [0]]);

        let tiny = 2f64.powi(-149);
        for (count, low, high) in [(49, 0.1, 0.3), (333, -0.7, -1e-3), (50, 1e9, 1e9 + 800.0), (40, -10.0 * tiny, 10.0 * tiny)] {
            let edges = Vec::from_iter(even_edges(count, low, high).into_iter().map(|edge| edge as f32));
            let items = Vec::from_iter(edges.iter().flat_map(|edge| [edge.next_down(), *edge, edge.next_up()]));
            assert_eq!(counts(&gpu, &items, Bins::even(count, low..=high)), reference::histogram(&items, &edges));
        }
    }

    fn every_16_bit_float_follows_the_rounded_edges() {
        check_every_value::<f16>(&gpu());
        check_every_value::<bf16>(&gpu());
    }

    fn smoke_integer_bounds_are_exact() {
        let (gpu, start) = (gpu(), 1_700_000_000_000_000_123i64);
        for step in [1, 10] {
            let items = Vec::from_iter((0..10_000).map(|at| start + step * at));
            assert_eq!(counts(&gpu, &items, Bins::even_integers(10, start..=items[9_999])), [1000; 10]);
        }
        check_integer_bounds(&gpu, i8::MIN, i8::MAX);
        check_integer_bounds(&gpu, u16::MIN, u16::MAX);
        check_integer_bounds(&gpu, i32::MIN, i32::MAX);
        check_integer_bounds(&gpu, i64::MIN, i64::MAX);
        check_integer_bounds(&gpu, u64::MIN, u64::MAX);
        assert_refused(gpu.histogram(&gpu.zeros::<u8>(1).unwrap(), Bins::even_integers(2, 7..=7)), "the bins' range");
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

    /// Half the items crowd into a few bins, which change as they go. The others fill the blocks' caches, or lie outside.
    fn crowded_bins_among_many() {
        let (gpu, mut rng, count) = (gpu(), rng(5), 70_000);
        let len = if on_simulator() { 150_003 } else { 9_000_003 };
        let item = |at: usize| if at.is_multiple_of(2) { rng.random_range(0..count + 999) } else { at % 6 * 4096 + at / 50_000 } as u32;
        check(&gpu, &full(&gpu, len), &Vec::from_iter((0..len).map(item)), Bins::integers(count), &integer_edges(count));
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
