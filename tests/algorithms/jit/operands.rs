//! Operands that are read at computed indices, bit casts, and the limits of an expression.

use warpkit::{AnyIndex, Error, Expr, Gpu, Op, f16, rows, segments};

use super::{laid_out, layouts};
use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::{Layout, Pattern, assert_same_bits};

/// Gathers an item and a bit at each index, from buffers of several lengths.
fn check_indices<I: AnyIndex + TryInto<usize>>(gpu: &Gpu, indices: &[I]) {
    let on_card = gpu.upload(indices).unwrap();
    for len in [0, 1, 5] {
        let (items, bits) = (&[10, 20, 30, 40, 50u32][..len], &[0b1001_0011, 0xfe, 0xff, 0, 0x80u8][..len]);
        let (table, bitmap, index) = (gpu.upload(items).unwrap(), gpu.upload(bits).unwrap(), Expr::of(&on_card));
        let both = Expr::gather(&table, index, Expr::index().cast() + 1000) * 2 + Expr::bit(&bitmap, index).cast();
        let expected = Vec::from_iter(indices.iter().zip(1000..).map(|(&index, fill)| {
            let at = index.try_into().unwrap_or(usize::MAX);
            items.get(at).unwrap_or(&fill) * 2 + bits.get(at / 8).map_or(0, |byte| u32::from(byte >> (at % 8) & 1))
        }));
        assert_same_bits(&gpu.download(&gpu.transform(both).unwrap()).unwrap(), &expected, (indices, len));
    }
}

kernel_tests! {
    fn an_index_out_of_range_gives_the_fill_and_no_bit() {
        let gpu = gpu();
        check_indices(&gpu, &[0, 4, 5, 2, 7, 8, 9, 39, 40, 1 << 31, u32::MAX]);
        check_indices(&gpu, &[0, 4, 5, -1, -7, -8, 39, 40, i32::MIN, i32::MAX]);
        check_indices(&gpu, &[1, 4, 5, 39, 40, 1 << 32, 1 << 62, u64::MAX]);
        check_indices(&gpu, &[1, 4, 5, 39, 40, -1, -(1 << 32), i64::MIN, i64::MAX]);
    }

    fn gathers_and_bit_casts_keep_every_bit() {
        let (gpu, items) = (gpu(), Vec::from_iter((0..=u16::MAX).step_by(61)));
        let halves = gpu.upload(&Vec::from_iter(items.iter().map(|&bits| f16::from_bits(bits)))).unwrap();
        let fill = (!Expr::of(&halves).bit_cast::<u16>()).bit_cast::<f16>();
        let results = gpu.transform(Expr::gather(&halves, Expr::index() * 2, fill)).unwrap();
        let expected = (0..items.len()).map(|at| f16::from_bits(items.get(2 * at).copied().unwrap_or(!items[at])));
        assert_same_bits(&gpu.download(&results).unwrap(), &Vec::from_iter(expected), "halves");
    }

    fn a_value_for_each_column_of_every_kind_of_rows() {
        let gpu = gpu();
        let of_rows = [(Layout::whole(515), 515), (Layout::rows(70, 1), 1), (Layout::rows(41, 7), 7), (Layout::strided(33, 5, 11), 5)];
        let counted = [(Layout::random_ragged_rows(&gpu, 33, 11), 11), (Layout::first(&gpu, 50, 99), 99)];
        for (layout, columns) in of_rows.iter().chain(&counted) {
            let (items, weights) = (Pattern::Bits.items::<u32>(layout.len, 1), Pattern::Bits.items::<u32>(*columns, 2));
            let on_card = (gpu.upload(&items).unwrap(), gpu.upload(&weights).unwrap());
            let results = gpu.transform(layout.cut(Expr::of(&on_card.0) ^ Expr::per_column(&on_card.1))).unwrap();
            let expected = layout.segments.iter().map(|row| items[row.clone()].iter().zip(&weights).map(|(x, y)| x ^ y).collect());
            assert_same_bits(&gpu.download(&results).unwrap(), &laid_out(layout, vec![0; layout.len], expected), layout);
        }
    }

    fn a_sparse_product_on_every_shape() {
        let (gpu, vector) = (gpu(), Pattern::Tied.items::<u32>(12, 1));
        let dense = gpu.upload(&vector).unwrap();
        for layout in layouts(&gpu, 3001) {
            let indices = Pattern::Tied.items::<i32>(layout.len, 2);
            let on_card = gpu.upload(&indices).unwrap();
            let sums = gpu.transform_reduce(layout.cut(Expr::gather(&dense, Expr::of(&on_card) - 2, 0)), Op::Sum).unwrap();
            let value = |&index: &i32| vector.get((index - 2) as usize).unwrap_or(&0);
            let expected = layout.segments.iter().map(|row| indices[row.clone()].iter().map(value).sum());
            assert_same_bits(&gpu.download(&sums).unwrap(), &Vec::from_iter(expected), &layout);
        }
    }
}

#[test]
fn values_that_do_not_fit_the_columns_are_refused() {
    let gpu = gpu();
    let (six, three) = (gpu.zeros::<u32>(6).unwrap(), gpu.zeros::<u32>(3).unwrap());
    let sum = Expr::of(&six) + Expr::per_column(&three);
    assert_refused(gpu.transform(rows(sum, 2)), "a buffer of values per column");
    assert_refused(gpu.transform(segments(sum, &three)), "the shape of an expression with `per_column`");
}

#[test]
fn an_error_names_only_the_limit_that_was_passed() {
    let gpu = gpu();
    let buffers = Vec::from_iter((0..9).map(|_| gpu.zeros::<u32>(1).unwrap()));
    let x = Expr::of(&buffers[0]);
    let cases = [
        ((0..65).fold(x, |x, _| x * x), "within 64 operations"),
        (buffers.iter().fold(x, |x, buffer| Expr::gather(buffer, x, x)), "within 8 buffers"),
        ((0..33).fold(x.cast::<f32>(), |x, _| x.mul_add(1.0, 2.0)).cast(), "within 64 scalars"),
    ];
    for (expr, limit) in cases {
        // The limit is still known after the expression has become part of a larger one.
        let refusal = gpu.transform(x + expr + 1).unwrap_err();
        assert!(matches!(refusal, Error::InvalidArgument { expected, .. } if expected.starts_with(limit)), "{refusal}");
    }
}
