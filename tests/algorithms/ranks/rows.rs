//! Top-k, reductions and scans of split rows.

use warpkit::{Holds, Op, Scan, TopK, bf16, reference, rows};

use super::{SPLITS, Shard, download, on_each_rank};
use crate::support::gpu;
use crate::support::inputs::{Item, Pattern, assert_same_bits};

const ROWS: usize = 3;
const COLUMNS: usize = 300;

fn check_top_k<T: Item>(pattern: Pattern, split: &[usize], options: TopK) {
    let (one, whole) = (gpu(), pattern.items::<T>(ROWS * COLUMNS, 1));
    let expected = one.top_k(rows(&one.upload(&whole).unwrap(), COLUMNS), options).unwrap();
    let expected = (one.download(&expected.values).unwrap(), one.download(&expected.indices).unwrap());
    on_each_rank(split.len(), |group| {
        let (gpu, shard) = (group.gpu(), Shard::new(group, split, &whole, T::max_value()));
        let plan = group.plan_top_k::<T>(ROWS, shard.columns.len(), options).unwrap();
        let (mut values, mut indices) = (gpu.zeros(ROWS * options.k).unwrap(), gpu.zeros(ROWS * options.k).unwrap());
        let before = group.traffic().collectives;
        plan.run(shard.rows(), &mut values, &mut indices).unwrap();
        group.wait().unwrap();
        assert_eq!(group.traffic().collectives, before + 1);
        assert_same_bits(&gpu.download(&values).unwrap(), &expected.0, split);
        assert_eq!(gpu.download(&indices).unwrap(), expected.1, "{split:?}");
    });
}

fn check_arg_reduce<T: Item>(pattern: Pattern, split: &[usize]) {
    let (one, whole) = (gpu(), pattern.items::<T>(ROWS * COLUMNS, 2));
    let on_one = one.upload(&whole).unwrap();
    let expected =
        [one.argmax(rows(&on_one, COLUMNS)), one.argmin(rows(&on_one, COLUMNS))].map(|it| download(&one, it));
    on_each_rank(split.len(), |group| {
        let (shard, mut indices) = (Shard::new(group, split, &whole, T::max_value()), group.gpu().zeros(ROWS).unwrap());
        for (op, expected) in [Op::Max, Op::Min].into_iter().zip(&expected) {
            group.plan_arg_reduce::<T>(ROWS, shard.columns.len(), op).unwrap().run(shard.rows(), &mut indices).unwrap();
            let expected = Vec::from_iter(expected.iter().map(|&at| u64::from(at)));
            assert_eq!(group.gpu().download(&indices).unwrap(), expected, "{op:?} of {pattern:?} on {split:?}");
        }
    });
}

/// The items' totals must be exact in any order.
fn check_reduce_and_scan<T: Item, R: Item + Holds<T>>(pattern: Pattern, split: &[usize], scan: Scan<R>) {
    let whole = pattern.items::<T>(ROWS * COLUMNS, 3);
    let totals = Vec::from_iter(whole.chunks(COLUMNS).map(|row| reference::reduce::<T, R>(row, scan.op)));
    on_each_rank(split.len(), |group| {
        let (gpu, shard) = (group.gpu(), Shard::new(group, split, &whole, T::max_value()));
        let (columns, mut results) = (shard.columns.len(), gpu.zeros(ROWS).unwrap());
        group.plan_reduce::<T, R>(ROWS, columns, scan.op).unwrap().run(shard.rows(), &mut results).unwrap();
        assert_same_bits(&gpu.download(&results).unwrap(), &totals, (scan, split));

        let scanned = Vec::from_iter(whole.chunks(COLUMNS).flat_map(|row| reference::scan::<T, R>(row, scan)));
        let expected = Shard::new(group, split, &scanned, R::zeroed()).buffer;
        let mut results = gpu.zeros(expected.len()).unwrap();
        group.plan_scan::<T, R>(ROWS, columns, scan).unwrap().run(shard.rows(), &mut results).unwrap();
        assert_same_bits(&gpu.download(&results).unwrap(), &gpu.download(&expected).unwrap(), (scan, split));
    });
}

kernel_tests! {
    fn smoke_each_algorithm_on_three_ranks() {
        check_top_k::<f32>(Pattern::Tied, SPLITS[2], TopK::largest(9));
        check_arg_reduce::<f32>(Pattern::Extremes, SPLITS[2]);
        check_reduce_and_scan::<u8, u32>(Pattern::Bits, SPLITS[2], Scan::exclusive(Op::Sum).initial(7));
    }

    fn top_k_is_that_of_one_card() {
        for split in SPLITS {
            check_top_k::<bf16>(Pattern::Extremes, split, TopK::largest(50).first_index(1000));
            check_top_k::<i64>(Pattern::Masked, split, TopK::smallest(COLUMNS));
        }
    }

    fn the_first_of_the_best_wins_on_any_rank() {
        for split in SPLITS {
            check_arg_reduce::<bf16>(Pattern::Bits, split);
            check_arg_reduce::<f64>(Pattern::Masked, split);
            check_arg_reduce::<i8>(Pattern::Constant, split);
        }
    }

    fn reductions_and_scans_follow_the_reference() {
        for split in SPLITS {
            check_reduce_and_scan::<i32, i64>(Pattern::Bits, split, Scan::inclusive(Op::Sum));
            check_reduce_and_scan::<u16, u16>(Pattern::Bits, split, Scan::exclusive(Op::Xor));
            check_reduce_and_scan::<f32, f32>(Pattern::Tied, split, Scan::inclusive(Op::Sum).initial(2.0));
            check_reduce_and_scan::<bf16, bf16>(Pattern::Extremes, split, Scan::inclusive(Op::Min));
            check_reduce_and_scan::<i64, i64>(Pattern::Bell, split, Scan::exclusive(Op::Max).initial(-3));
        }
    }

    fn no_rows_and_no_columns() {
        on_each_rank(2, |group| {
            let (gpu, nothing) = (group.gpu(), group.gpu().zeros::<f32>(0).unwrap());
            let (mut sums, mut indices) = (gpu.upload(&[5.0f32; 2]).unwrap(), gpu.zeros(2).unwrap());
            group.plan_reduce::<f32, f32>(2, 0, Op::Sum).unwrap().run(&nothing, &mut sums).unwrap();
            group.plan_arg_reduce::<f32>(2, 0, Op::Max).unwrap().run(&nothing, &mut indices).unwrap();
            assert_eq!((gpu.download(&sums).unwrap(), gpu.download(&indices).unwrap()), (vec![0.0; 2], vec![u64::MAX; 2]));
            group.plan_scan::<f32, f32>(0, 4, Op::Sum).unwrap().run(&nothing, &mut gpu.zeros(0).unwrap()).unwrap();
            group.plan_top_k::<f32>(0, 4, 2).unwrap().run(&nothing, &mut gpu.zeros(0).unwrap(), &mut gpu.zeros(0).unwrap()).unwrap();
        });
    }
}
