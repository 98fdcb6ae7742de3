//! Several reductions in one pass, against the reference on each field.

use warpkit::{Diagnostics, Error, Expr, Gpu, Op, axis, bf16, reference, segments};

use super::{assert_instructions_at_most, layouts};
use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits};
use crate::support::reductions::{BAD_OFFSETS, exact_items};
use crate::support::watched::Watched;

/// Each field is a buffer of its own, whose result does not depend on the order.
fn check<T: Item, const N: usize>(gpu: &Gpu, layout: &Layout, ops: [Op; N]) {
    let items = ops.map(|op| match op {
        Op::Min | Op::Max => Pattern::Bell.items::<T>(layout.len, op as u64),
        _ => exact_items(op, layout.len, 1),
    });
    let buffers = items.each_ref().map(|items| gpu.upload(items).unwrap());
    let results = gpu.transform_reduce_each(layout.cut(Expr::zip(buffers.each_ref().map(Expr::of))), ops).unwrap();
    for ((results, items), op) in results.iter().zip(&items).zip(ops) {
        let expected = layout.segments.iter().map(|row| reference::reduce::<T, T>(&items[row.clone()], op));
        assert_same_bits(&gpu.download(results).unwrap(), &Vec::from_iter(expected), (layout, op));
    }
}

kernel_tests! {
    fn every_shape() {
        let gpu = gpu();
        layouts(&gpu, 9001).iter().for_each(|layout| check::<f32, 3>(&gpu, layout, [Op::Min, Op::Max, Op::Sum]));
    }

    fn smoke_every_operator_on_narrow_and_wide_types() {
        let gpu = gpu();
        let layout = Layout::ragged_rows(&gpu, 700, &[700, 0, 1, 333]);
        check::<i8, 7>(&gpu, &layout, [Op::Sum, Op::Product, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor]);
        check::<u64, 3>(&gpu, &layout, [Op::Max, Op::Product, Op::Min]);
        check::<bf16, 4>(&gpu, &layout, [Op::Sum, Op::Product, Op::Min, Op::Max]);
    }

    fn a_nan_is_the_least_and_the_greatest_of_its_own_field() {
        let (gpu, mut items) = (gpu(), Pattern::Bell.items::<f32>(3000, 1));
        let clean = gpu.upload(&items).unwrap();
        let sum = reference::reduce::<f32, f64>(&items, Op::Sum);
        items[1234] = f32::NAN;
        let spoiled = gpu.upload(&items).unwrap();
        let fields = Expr::zip([&spoiled, &spoiled, &clean].map(Expr::of));
        let results = gpu.transform_reduce_each(fields, [Op::Min, Op::Max, Op::Sum]).unwrap();
        let [least, greatest, total] = results.map(|result| gpu.download_one(&result).unwrap());
        assert!(least.is_nan() && greatest.is_nan() && (f64::from(total) - sum).abs() < 1e-3, "{least} {greatest} {total}");
    }

    /// The most buffers that any call holds, and the largest totals.
    fn twelve_fields_of_eight_buffers() {
        let watched = Watched::new("ptx", Diagnostics::default());
        let (gpu, layout) = (&watched.gpu, Layout::random_ragged_rows(&watched.gpu, 6, 300));
        let items = Vec::from_iter((0..8).map(|seed| Pattern::Tied.items::<f64>(layout.len, seed)));
        let buffers = Vec::from_iter(items.iter().map(|items| gpu.upload(items).unwrap()));
        let fields = Expr::zip(std::array::from_fn(|field| Expr::of(&buffers[field % 8]) * Expr::of(&buffers[field / 2])));
        let value = |field: usize, at: usize| items[field % 8][at] * items[field / 2][at];

        let of_rows = gpu.transform_reduce_each(layout.cut(fields), [Op::Sum; 12]).unwrap();
        assert_instructions_at_most(&watched, 7000);
        let of_lines = gpu.transform_reduce_each(axis(fields, 1, 600, 3), [Op::Sum; 12]).unwrap();
        assert_instructions_at_most(&watched, 7000);
        for field in 0..12 {
            let rows = layout.segments.iter().map(|row| row.clone().fold(0.0, |sum, at| sum + value(field, at)));
            assert_same_bits(&gpu.download(&of_rows[field]).unwrap(), &Vec::from_iter(rows), field);
            let lines = (0..3).map(|line| (line..layout.len).step_by(3).map(|at| value(field, at)).sum());
            assert_same_bits(&gpu.download(&of_lines[field]).unwrap(), &Vec::from_iter(lines), field);
        }
    }

    fn bad_offsets_count_no_item_outside_the_buffers() {
        let gpu = gpu();
        let ones = [(); 3].map(|()| gpu.upload(&[1f32; 3000]).unwrap());
        for offsets in BAD_OFFSETS {
            let offsets = gpu.upload(offsets).unwrap();
            let input = segments(Expr::zip(ones.each_ref().map(Expr::of)), &offsets);
            let [mut least, mut greatest, mut sums] = [(); 3].map(|()| gpu.zeros::<f32>(offsets.len() - 1).unwrap());
            gpu.transform_reduce_each_into(input, [Op::Min, Op::Max, Op::Sum], [&mut least, &mut greatest, &mut sums]).unwrap();
            assert!(gpu.download(&greatest).unwrap().iter().all(|&most| most <= 1.0));
        }
    }
}

#[test]
fn bad_arguments_are_named() {
    let gpu = gpu();
    let [six, mut one, mut two] = [6, 1, 2].map(|len| gpu.zeros::<f32>(len).unwrap());
    let x = Expr::of(&six);
    assert_refused(gpu.transform_reduce_each(Expr::zip([x, x]), [Op::Sum, Op::Xor]), "the items");
    assert_refused(
        gpu.transform_reduce_each(Expr::zip([x, Expr::of(&one)]), [Op::Sum; 2]),
        "a buffer of the expression",
    );
    assert_refused(gpu.transform_reduce_each_into(Expr::zip([x, x]), [Op::Sum; 2], [&mut one, &mut two]), "results");
    assert!(matches!(gpu.transform_reduce_each(Expr::zip([x; 13]), [Op::Sum; 13]), Err(Error::TooLarge { .. })));
}
