//! Expressions as the input of selections, runs, histograms and searches, against the references on the same values.

use warpkit::{
    Bins, Buffer, Diagnostics, Error, Expr, Gpu, Input, Keep, Op, Order, Readable, Scan, f16, first, reference, rows,
};

use super::assert_instructions_at_most;
use crate::support::columns::{assert_counted, assert_refused, edges, full, live, small_tiles};
use crate::support::gpu;
use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits};
use crate::support::reductions::shifted;
use crate::support::watched::Watched;

/// Runs `check` on columns that end at every edge, with an expression of two buffers and with its values, which are
/// below 5000. The buffers have different widths, and the wider one is not always aligned.
fn for_each_column(gpu: &Gpu, check: impl Fn(&Layout, Expr<u32>, &[u32])) {
    for (case, layout) in edges(gpu).iter().enumerate().filter(|(_, layout)| layout.len <= 5000) {
        let (wide, narrow) = (Pattern::Bits.items::<u32>(layout.len, 1), Pattern::Tied.items::<u8>(layout.len, 2));
        let held = (shifted(gpu, &wide, case % 2), gpu.upload(&narrow).unwrap());
        let view = held.0.as_view().slice(case % 2..);
        let expr = (Expr::of(&view) >> 20) + Expr::of(&held.1).cast() * (Expr::column().cast() & 7);
        let values = (0..layout.len).map(|at| (wide[at] >> 20) + u32::from(narrow[at]) * (at as u32 & 7));
        check(layout, expr, &Vec::from_iter(values));
    }
}

/// Keys of another width, as they are in a buffer but for a cast of their bits there and back.
fn check_key_type<K: Item, Bits: Item>(gpu: &Gpu) {
    let keys = Pattern::Extremes.items::<K>(2200, 1);
    let on_card = gpu.upload(&keys).unwrap();
    let unique = gpu.unique(Expr::of(&on_card).bit_cast::<Bits>().bit_cast::<K>()).unwrap();
    let expected = Vec::from_iter(reference::runs(&keys).into_iter().map(|(key, _)| key));
    assert_counted(gpu, &unique.items, &unique.count, &expected, "unique");
}

kernel_tests! {
    fn smoke_a_partition_of_an_expression_by_an_expression() {
        let gpu = small_tiles(&gpu());
        for_each_column(&gpu, |layout, x, values| {
            let (kept, rejected) = gpu.partition(layout.cut(x), (x & 3).ne(0)).unwrap();
            let expected = reference::partition(&values[..live(layout)], |at| values[at] & 3 != 0);
            assert_counted(&gpu, &kept.items, &kept.count, &expected.0, layout);
            assert_counted(&gpu, &rejected.items, &rejected.count, &expected.1, layout);
        });
    }

    fn zipped_items_fill_a_short_output_and_no_more() {
        let (gpu, len) = (small_tiles(&gpu()), 5000);
        let (bits, x) = (gpu.upload(&vec![0b1010_1010u8; len / 8]).unwrap(), Expr::index().cast::<u16>().with_len(len));
        let expected = Vec::from_iter((1..len as u16).step_by(2).map(|x| [x, x * 3, 7]));
        for room in [0, 33, 1500, 2500] {
            let (mut kept, mut count) = (gpu.zeros::<[u16; 3]>(2600).unwrap(), gpu.zeros(1).unwrap());
            let items = Expr::zip([x, x * 3, 7.into()]);
            gpu.select_into(items, Keep::bitmap(&bits), &mut kept.as_view_mut().slice_mut(..room), &mut count).unwrap();
            assert_eq!(gpu.download(&count).unwrap(), [2500]);
            assert_eq!(gpu.download(&kept).unwrap(), [&expected[..room], &vec![[0; 3]; 2600 - room]].concat());
        }
        let indices = gpu.select_indices(x, Keep::bitmap(&bits)).unwrap();
        assert_counted(&gpu, &indices.items, &indices.count, &Vec::from_iter((1..len as u32).step_by(2)), "indices");
    }

    fn smoke_reductions_by_computed_keys() {
        let gpu = small_tiles(&gpu());
        for_each_column(&gpu, |layout, x, values| {
            // Most items start a run, or few do.
            for shift in [8, 12] {
                let groups = gpu.reduce_by_key(layout.cut(x >> shift), &x.cast::<f32>(), Op::Sum).unwrap();
                let (keys, values): (Vec<_>, Vec<_>) = values[..live(layout)].iter().map(|&x| (x >> shift, x as f32)).unzip();
                let expected = reference::reduce_by_key(&keys, &values, Op::Sum);
                assert_counted(&gpu, &groups.keys, &groups.count, &expected.0, layout);
                assert_counted(&gpu, &groups.totals, &groups.count, &expected.1, layout);
            }
        });
    }

    fn the_lengths_of_computed_runs() {
        let gpu = small_tiles(&gpu());
        for_each_column(&gpu, |layout, x, values| {
            let runs = gpu.run_lengths(layout.cut((x >> 11).cast::<u8>())).unwrap();
            let keys = Vec::from_iter(values[..live(layout)].iter().map(|&x| (x >> 11) as u8));
            let (keys, lengths): (Vec<_>, Vec<_>) = reference::runs(&keys).into_iter().map(|(key, run)| (key, run.len() as u32)).unzip();
            assert_counted(&gpu, &runs.keys, &runs.count, &keys, layout);
            assert_counted(&gpu, &runs.totals, &runs.count, &lengths, layout);
        });
    }

    fn computed_floats_are_equal_keys_as_stored_ones_are() {
        let gpu = small_tiles(&gpu());
        check_key_type::<f16, u16>(&gpu);
        check_key_type::<f64, i64>(&gpu);
    }

    fn keys_or_values_may_be_a_buffer_beside_an_expression() {
        let (gpu, len) = (small_tiles(&gpu()), 4321);
        let (keys, values) = (Vec::from_iter((0..len as i64).map(|at| -at / 70)), Pattern::Bits.items::<i16>(len, 1));
        let on_card = (gpu.upload(&keys).unwrap(), gpu.upload(&values).unwrap());

        let scan = Scan::exclusive(Op::Min).initial(9);
        let least = gpu.scan_by_key((Expr::index() / 70).with_len(len), &on_card.1, scan).unwrap();
        assert_same_bits(&gpu.download(&least).unwrap(), &reference::scan_by_key(&keys, &values, scan), "scan");

        // These values have no length of their own, and their totals are wider.
        let (mut first_keys, mut totals, mut count) = (gpu.zeros(99).unwrap(), gpu.zeros::<u64>(99).unwrap(), gpu.zeros(1).unwrap());
        gpu.reduce_by_key_into(&on_card.0, &Expr::scalar(200u8), Op::Sum, &mut first_keys, &mut totals, &mut count).unwrap();
        let expected = reference::reduce_by_key(&keys, &vec![200u8; len], Op::Sum);
        assert_counted(&gpu, &first_keys, &count, &expected.0, "keys");
        assert_counted(&gpu, &totals, &count, &expected.1, "totals");
    }

    fn smoke_a_histogram_in_shared_memory_and_beyond() {
        let gpu = gpu();
        for_each_column(&gpu, |layout, x, values| {
            for bins in [3000, 70_000].into_iter().take(if layout.len == 5000 { 2 } else { 1 }) {
                let counts = gpu.histogram(layout.cut(x), Bins::integers(bins)).unwrap();
                let mut expected = vec![0; bins];
                values[..live(layout)].iter().filter(|&&x| (x as usize) < bins).for_each(|&x| expected[x as usize] += 1);
                assert_same_bits(&gpu.download(&counts).unwrap(), &expected, layout);
            }
        });
    }

    fn every_kind_of_bins_takes_an_expression() {
        let (gpu, items) = (gpu(), Pattern::Bell.items::<f32>(3003, 1));
        let (on_card, edges) = (gpu.upload(&items).unwrap(), [-8i8, -4, 0, 4, 8]);
        let (x, edges_on_card) = (Expr::of(&on_card) * 2.0, gpu.upload(&edges).unwrap());
        let counts = |counts: warpkit::Result<Buffer<u32>>| gpu.download(&counts.unwrap()).unwrap();
        let floats = reference::histogram(&Vec::from_iter(items.iter().map(|x| x * 2.0)), &edges.map(f32::from));
        assert_eq!(counts(gpu.histogram(x, Bins::even(4, -8.0..=8.0))), floats);
        assert_eq!(counts(gpu.histogram(x.cast::<f64>(), Bins::even(4, -8.0..=8.0))), floats);
        let integers = reference::histogram(&Vec::from_iter(items.iter().map(|x| (x * 2.0) as i8)), &edges);
        assert_eq!(counts(gpu.histogram(x.cast::<i8>(), Bins::even_integers(4, -8..=8))), integers);
        assert_eq!(counts(gpu.histogram(x.cast::<i8>(), Bins::edges(&edges_on_card))), integers);
    }

    fn smoke_the_bounds_of_computed_queries() {
        let (gpu, sorted) = (gpu(), Vec::from_iter((0..900u32).map(|at| at / 2 * 9)));
        let on_card = gpu.upload(&sorted).unwrap();
        for_each_column(&gpu, |layout, x, values| {
            let lower = gpu.lower_bound(&on_card, layout.cut(x), Order::ASCENDING).unwrap();
            let upper = gpu.upper_bound(&on_card, layout.cut(x), Order::ASCENDING).unwrap();
            let mut runs = Vec::from_iter(values[..live(layout)].iter().map(|&x| reference::bounds(&sorted, x, &Order::ASCENDING)));
            runs.resize(layout.len, 0..0);
            assert_same_bits(&gpu.download(&lower).unwrap(), &Vec::from_iter(runs.iter().map(|run| run.start as u32)), layout);
            assert_same_bits(&gpu.download(&upper).unwrap(), &Vec::from_iter(runs.iter().map(|run| run.end as u32)), layout);
        });
    }

    /// Each has the most buffers, scalars and operations.
    fn two_of_the_largest_expressions_keep_a_kernel_small() {
        let (watched, len) = (Watched::new("ptx", Diagnostics::default()), 1100);
        let (gpu, layout) = (&watched.gpu, full(&watched.gpu, len));
        let items = Vec::from_iter((0..16).map(|seed| Pattern::Bell.items::<f32>(len, seed)));
        let buffers = Vec::from_iter(items.iter().map(|items| gpu.upload(items).unwrap()));
        let [x, y] = [0, 8].map(|from| {
            let sum = buffers[from..from + 8].iter().map(Expr::of).reduce(|a, b| a + b).unwrap();
            (0..32).fold((0..24).fold(sum, |x, _| x.sin()).floor(), |x, _| x.mul_add(1.0, 1.0))
        });
        let [xs, ys] = [0, 8].map(|from| {
            let sums = (0..len).map(|at| items[from..from + 8].iter().map(|items| items[at]).sum());
            Vec::from_iter(sums.map(|sum: f32| sum.sin().floor() + 32.0))
        });
        let groups = gpu.reduce_by_key(layout.cut(x), &y, Op::Sum).unwrap();
        assert_instructions_at_most(&watched, 9000);
        assert_counted(gpu, &groups.totals, &groups.count, &reference::reduce_by_key(&xs, &ys, Op::Sum).1, "totals");

        let condition = buffers[8..].iter().map(|buffer| Expr::of(buffer).lt(5.0)).reduce(|a, b| a & b).unwrap();
        let (_, rejected) = gpu.partition(layout.cut(x), condition).unwrap();
        assert_instructions_at_most(&watched, 9000);
        let expected = reference::partition(&xs, |at| items[8..].iter().all(|items| items[at] < 5.0));
        assert_counted(gpu, &rejected.items, &rejected.count, &expected.1, "rejected");
    }

    fn code_that_is_generic_over_buffers_can_pass_them_on() {
        fn sums(gpu: &Gpu, keys: impl Input<u32>, values: &mut impl Readable<u32>) -> Vec<u32> {
            gpu.download(&gpu.reduce_by_key(keys, values, Op::Sum).unwrap().totals).unwrap()
        }
        let gpu = gpu();
        assert_eq!(sums(&gpu, &gpu.upload(&[1, 1]).unwrap(), &mut gpu.upload(&[3, 4]).unwrap())[0], 7);
    }
}

#[test]
fn an_expression_that_is_no_column_is_refused() {
    let gpu = gpu();
    let (six, one) = (gpu.zeros::<u32>(6).unwrap(), gpu.zeros::<u32>(1).unwrap());
    let (x, endless) = (Expr::of(&six), Expr::index().with_len(1 << 40));
    assert_refused(gpu.select(rows(x, 3), x.gt(0)), "a column");
    assert_refused(gpu.select(first(Expr::of(&one), &one), x.gt(0)), "the condition");
    assert_refused(gpu.reduce_by_key(x, &Expr::of(&one), Op::Sum), "the values");
    assert_refused(gpu.histogram(Expr::index(), Bins::integers(1)), "an expression without buffers");
    assert_refused(gpu.lower_bound(&six, x + Expr::per_row(&six), Order::ASCENDING), "a buffer of values per row");
    assert!(matches!(gpu.unique(endless), Err(Error::TooLarge { .. })));
    assert!(matches!(gpu.histogram(endless, Bins::integers(1)), Err(Error::TooLarge { .. })));
}
