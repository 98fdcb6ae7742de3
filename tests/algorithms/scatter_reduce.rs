use rand::Rng;
use warpkit::{AnyIndex, Error, Expr, Gpu, Holds, Op, bf16, f16, first, reference, rows, segments, strided_rows};

use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::{Item, Pattern, assert_same_bits, random_size, rng};
use crate::support::reductions::{exact_items, operators, replay, shifted};

/// More groups than a thread has totals for. Single items then go to blocks' tables, and rows are sorted.
const MANY: usize = 300;
/// More than such a table holds, so that they come in buckets.
const BUCKETED: usize = 9000;
/// So many buckets of 64-bit totals that sorting by them takes two passes.
const MOST: usize = 1_050_000;

#[derive(Clone, Copy, Debug)]
struct Case {
    op: Op,
    rows: usize,
    /// The rows whose indices count.
    live: usize,
    columns: usize,
    padding: usize,
    /// Items before the first, to misalign it.
    shift: usize,
    groups: usize,
}

impl Case {
    fn new(op: Op, rows: usize, columns: usize, groups: usize) -> Self {
        Self { op, rows, live: rows, columns, padding: 0, shift: 0, groups }
    }

    /// Half go to one group, and some are out of range at either end.
    fn indices(self) -> Vec<i64> {
        let (mut rng, groups) = (rng(self.rows as u64), self.groups as i64);
        Vec::from_iter((0..self.rows).map(|_| if rng.random() { groups / 2 } else { rng.random_range(-2..groups + 2) }))
    }

    #[track_caller]
    fn check<T: Item, R: Holds<T>, I: AnyIndex>(self, gpu: &Gpu) {
        let Self { op, live, columns, shift, groups, .. } = self;
        let (stride, indices) = (columns + self.padding, self.indices());
        let items = match op {
            // Which zero or NaN wins is not specified, so there are none.
            Op::Min | Op::Max => {
                Vec::from_iter((0..self.rows * stride).map(|at| T::from_f64((at * 37 % 101) as f64 - 30.5)))
            }
            _ => exact_items::<T>(op, self.rows * stride, 3),
        };
        let cells = |&index: &i64| {
            (0..columns).map(move |at| usize::try_from(index).map_or(usize::MAX, |row| row * columns + at))
        };
        let flat_indices = Vec::from_iter(indices[..live].iter().flat_map(cells));
        let flat_items = Vec::from_iter(items.chunks(stride).flat_map(|row| &row[..columns]).copied());
        let expected = reference::scatter_reduce::<T, R>(&flat_items, &flat_indices, op, groups * columns);

        let narrowed = |index: &i64| bytemuck::pod_read_unaligned::<I>(&index.to_le_bytes()[..size_of::<I>()]);
        let indices = gpu.upload(&Vec::from_iter(indices.iter().map(narrowed))).unwrap();
        let (items, live) = (shifted(gpu, &items, shift), gpu.upload(&[live as u32]).unwrap());
        let mut results =
            gpu.upload::<R>(bytemuck::cast_slice(&vec![0x5555_5555_5555_5555u64; expected.len() + 1])).unwrap();
        let (items, mut results) =
            (items.slice(shift..).unwrap(), results.slice_mut(shift..shift + expected.len()).unwrap());
        gpu.scatter_reduce_into(strided_rows(&items, columns, stride), first(&indices, &live), op, &mut results)
            .unwrap();
        assert_same_bits(&gpu.download(&results).unwrap(), &expected, self);
    }
}

fn check_operators<T: Item>(gpu: &Gpu) {
    for &op in operators::<T>() {
        for groups in [5, MANY] {
            Case::new(op, 150, 1, groups).check::<T, T, u32>(gpu);
        }
    }
}

kernel_tests! {
    fn smoke_few_groups_and_many() {
        let gpu = gpu();
        Case::new(Op::Sum, 5000, 1, 8).check::<f32, f32, i32>(&gpu);
        Case::new(Op::Sum, 300, 64, MANY).check::<f32, f32, i64>(&gpu);
        Case::new(Op::Sum, 3000, 1, BUCKETED).check::<f32, f32, i32>(&gpu);
        Case { padding: 1, ..Case::new(Op::Sum, 3000, 1, MANY) }.check::<f32, f32, i32>(&gpu);
    }

    fn every_operator() {
        let gpu = gpu();
        check_operators::<i8>(&gpu);
        check_operators::<f16>(&gpu);
        check_operators::<bf16>(&gpu);
        check_operators::<u32>(&gpu);
        check_operators::<f32>(&gpu);
        check_operators::<i64>(&gpu);
        check_operators::<f64>(&gpu);
    }

    fn wider_results() {
        let gpu = gpu();
        for groups in [3, MANY] {
            Case::new(Op::Sum, 300, 16, groups).check::<u8, u64, u64>(&gpu);
            Case::new(Op::Sum, 300, 1, groups).check::<i32, i64, i32>(&gpu);
            Case::new(Op::Sum, 300, 4, groups).check::<f32, f64, u32>(&gpu);
            Case::new(Op::Sum, 300, 8, groups).check::<bf16, f32, i32>(&gpu);
        }
    }

    fn items_that_end_around_a_batch() {
        let gpu = gpu();
        for rows in [0, 1, 31, 32, 33, 1023, 1024, 1025, 4097, 8193] {
            for groups in [0, 1, MANY] {
                Case::new(Op::Sum, rows, 1, groups).check::<u32, u32, i32>(&gpu);
            }
        }
    }

    fn rows_that_end_around_a_chunk_or_a_tile() {
        let gpu = gpu();
        for (rows, live) in [(1, 1), (15, 15), (16, 16), (17, 17), (256, 256), (257, 257), (700, 0), (700, 256), (2100, 2100)] {
            for groups in [256, MANY] {
                Case { live, ..Case::new(Op::Sum, rows, 64, groups) }.check::<u32, u32, i32>(&gpu);
            }
        }
        Case::new(Op::Max, 3000, 3, 5000).check::<f16, f16, i64>(&gpu);
        // The partials are too many for tiles as wide as the first.
        Case::new(Op::Sum, 33_000, 15, MANY).check::<u32, u32, i32>(&gpu);
    }

    fn sums_of_rows_round_alike_wherever_they_lie() {
        let (gpu, case) = (gpu(), Case::new(Op::Sum, 1500, 32, MANY));
        let (host, indices) = (Pattern::Bell.items::<f32>(case.rows * case.columns, 1), gpu.upload(&case.indices()).unwrap());
        let [aligned, unaligned] = [4, 1].map(|shift| {
            let buffer = shifted(&gpu, &host, shift);
            let items = buffer.slice(shift..).unwrap();
            gpu.download(&gpu.scatter_reduce(rows(&items, case.columns), &indices, Op::Sum, MANY).unwrap()).unwrap()
        });
        assert_same_bits(&aligned, &unaligned, case);
    }

    fn single_items_in_buckets() {
        let gpu = gpu();
        for (rows, live, groups) in [(1, 1, BUCKETED), (700, 0, BUCKETED), (20_000, 15_001, 70_000), (40, 40, 1 << 14), (9000, 9000, 1 << 13)] {
            Case { live, ..Case::new(Op::Sum, rows, 1, groups) }.check::<u32, u32, i64>(&gpu);
        }
        Case::new(Op::Max, 9000, 1, BUCKETED).check::<f16, f16, u32>(&gpu);
        for (rows, live) in [(1024, 1024), (1025, 1025), (9000, 6001)] {
            Case { live, ..Case::new(Op::Sum, rows, 1, MOST) }.check::<i32, i64, i32>(&gpu);
        }
    }

    fn random_shapes() {
        let (gpu, mut rng) = (gpu(), rng(21));
        for _ in 0..40 {
            let columns = random_size(&mut rng, 0.0..9.5);
            let (rows, groups) = (random_size(&mut rng, 0.0..15.5) / columns + 1, random_size(&mut rng, 0.0..10.0));
            let (live, padding, shift) = (rng.random_range(0..=2 * rows).min(rows), rng.random_range(0..3) * 2, rng.random_range(0..2));
            Case { live, padding, shift, ..Case::new(Op::Sum, rows, columns, groups) }.check::<u32, u32, i64>(&gpu);
        }
    }

    fn expressions_as_items_and_as_indices() {
        let (gpu, items) = (gpu(), exact_items::<i32>(Op::Sum, 6000, 1));
        let (on_card, count) = (gpu.upload(&items).unwrap(), gpu.upload(&[1900u32]).unwrap());
        for groups in [7, MANY] {
            // Half of the indices are negative.
            let indices = Vec::from_iter(items.iter().map(|item| (item % 9) as usize));
            let sums = gpu.scatter_reduce(&on_card, Expr::of(&on_card) % 9, Op::Sum, groups).unwrap();
            assert_same_bits(&gpu.download(&sums).unwrap(), &reference::scatter_reduce(&items, &indices, Op::Sum, groups), groups);

            let cells = Vec::from_iter((0..1900 * 3).map(|at| at / 3 % 5 * 3 + at % 3));
            let marked = Vec::from_iter(items.iter().zip(0..).map(|(item, at)| item ^ (at / 3)));
            let (by_row, indices) = (rows(Expr::of(&on_card) ^ Expr::row().cast::<i32>(), 3), (Expr::index() % 5).with_len(2000));
            let best = gpu.scatter_reduce(by_row, first(indices, &count), Op::Max, groups).unwrap();
            assert_same_bits(&gpu.download(&best).unwrap(), &reference::scatter_reduce(&marked, &cells, Op::Max, 3 * groups), groups);
        }
    }

    fn each_field_of_a_zipped_expression() {
        let gpu = gpu();
        for (rows, groups) in [(0, 3), (100, 3), (5000, 7), (500, MANY)] {
            let (items, indices) = (exact_items::<f32>(Op::Sum, rows, 1), Case::new(Op::Sum, rows, 1, groups).indices());
            let mut expected = vec![[0.0; 3]; groups];
            for (item, &index) in items.iter().zip(&indices) {
                if let Some([sum, squares, count]) = expected.get_mut(index as usize) {
                    (*sum, *squares, *count) = (*sum + item, *squares + item * item, *count + 1.0);
                }
            }
            let (items, indices) = (gpu.upload(&items).unwrap(), gpu.upload(&indices).unwrap());
            let fields = Expr::zip([Expr::of(&items), Expr::of(&items) * Expr::of(&items), Expr::scalar(1.0)]);
            assert_eq!(gpu.download(&gpu.scatter_reduce_each(fields, &indices, Op::Sum, groups).unwrap()).unwrap(), expected);
        }
        let one = gpu.zeros::<u32>(1).unwrap();
        let too_many = gpu.scatter_reduce_each(Expr::zip([Expr::of(&one); 13]), &one, Op::Sum, 1);
        assert!(matches!(too_many, Err(Error::TooLarge { .. })));
    }

    fn a_nan_wins_a_minimum_and_a_maximum() {
        let gpu = gpu();
        let (items, indices) = (gpu.upload(&[1.0, f32::NAN, 2.0, 3.0]).unwrap(), gpu.upload(&[0, 0, 0, 1]).unwrap());
        for (op, groups) in [(Op::Min, 2), (Op::Max, 2), (Op::Min, MANY), (Op::Max, MANY)] {
            let results = gpu.download(&gpu.scatter_reduce(&items, &indices, op, groups).unwrap()).unwrap();
            assert!(results[0].is_nan() && results[1] == 3.0, "{op:?} gives {:?}", &results[..2]);
        }
    }

    fn float_sums_are_close_and_repeatable() {
        let gpu = gpu();
        for groups in [8, MANY, BUCKETED] {
            let (items, indices) = (Pattern::Bell.items::<f32>(20_000, 1), Case::new(Op::Sum, 20_000, 1, groups).indices());
            let on_card = (gpu.upload(&items).unwrap(), gpu.upload(&indices).unwrap());
            let sum = || gpu.download(&gpu.scatter_reduce(&on_card.0, &on_card.1, Op::Sum, groups).unwrap()).unwrap();
            let (sums, indices) = (sum(), Vec::from_iter(indices.iter().map(|&index| index as usize)));
            assert_same_bits(&sum(), &sums, groups);
            let expected = reference::scatter_reduce::<f32, f32>(&items, &indices, Op::Sum, groups);
            assert!(sums.iter().zip(expected).all(|(sum, expected)| (sum - expected).abs() < 1e-3));
        }
    }

    fn a_graph_reads_new_items() {
        let gpu = gpu();
        for groups in [8, MANY, BUCKETED] {
            let indices = Case::new(Op::Sum, 3000, 1, groups).indices();
            let (on_card, indices) = (gpu.upload(&indices).unwrap(), Vec::from_iter(indices.iter().map(|&at| at as usize)));
            replay::<f32, f32>(
                &gpu,
                (indices.len(), groups),
                |gpu, items, sums| gpu.scatter_reduce_into(items, &on_card, Op::Sum, sums),
                |items, sums| assert_same_bits(sums, &reference::scatter_reduce(items, &indices, Op::Sum, groups), groups),
            );
        }
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (items, indices) = (gpu.zeros::<f32>(6).unwrap(), gpu.zeros::<u32>(3).unwrap());
        assert_refused(gpu.scatter_reduce(&items, &indices, Op::Sum, 4), "the indices");
        assert_refused(gpu.scatter_reduce(segments(&items, &indices), &indices, Op::Sum, 4), "the items to reduce");
        assert_refused(gpu.scatter_reduce(rows(&items, 2), rows(&indices, 1), Op::Sum, 4), "a column");
        assert_refused(gpu.scatter_reduce(rows(&items, 2), &indices, Op::Xor, 4), "the items");
        let uneven = gpu.scatter_reduce_into(rows(&items, 2), &indices, Op::Sum, &mut gpu.zeros::<f32>(5).unwrap());
        assert!(matches!(uneven, Err(Error::BadRows { .. })));
        assert!(matches!(gpu.scatter_reduce(rows(&items, 2), &indices, Op::Sum, usize::MAX), Err(Error::TooLarge { .. })));
    }
}
