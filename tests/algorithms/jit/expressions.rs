//! Expressions against the same arithmetic in Rust. Each form costs a compile, so each test uses few.

use approx::assert_relative_eq;
use warpkit::{Diagnostics, Error, Expr, Gpu, Op, Scan, bf16, f16, reference, rows, segments};

use super::{assert_instructions_at_most, laid_out, layouts};
use crate::support::gpu;
use crate::support::inputs::{Layout, assert_same_bits, tuned};
use crate::support::watched::{Watched, assert_has};

/// Runs `check` on each layout with an expression that has every kind of operand, and with each segment's values.
fn for_each_case(gpu: &Gpu, long: usize, check: impl Fn(&Layout, Expr<i32>, Vec<Vec<i32>>)) {
    for (case, layout) in layouts(gpu, long).iter().enumerate() {
        // Each buffer has an alignment of its own.
        let (skip, factor) = (case % 3, case as i32 - 5);
        let wide = Vec::from_iter((0..layout.len + skip).map(|at| (at * 7919 % 1009) as i32 - 500));
        let narrow = Vec::from_iter((0..layout.len).map(|at| at as u8));
        let biases = Vec::from_iter((0..layout.segments.len() as i32).map(|row| 1000 * row));
        let buffers = (gpu.upload(&wide).unwrap(), gpu.upload(&narrow).unwrap(), gpu.upload(&biases).unwrap());
        let view = buffers.0.as_view();
        let view = view.slice(skip..);

        let place = (Expr::index() ^ (Expr::row() + Expr::column())).cast();
        let expr = factor * Expr::of(&view) + Expr::of(&buffers.1).cast() - Expr::per_row(&buffers.2) + place;
        let values = layout.segments.iter().enumerate().map(|(row, segment)| {
            let place = |at: usize| (at ^ (row + at - segment.start)) as i32;
            segment
                .clone()
                .map(|at| factor * wide[skip + at] + i32::from(narrow[at]) - biases[row] + place(at))
                .collect()
        });
        check(layout, expr, values.collect());
    }
}

/// Checks many operations with one compile: `cases[k]` is computed in row `k`, for each pair of `values`.
macro_rules! check_operations {
    ($values:expr, $assert:expr, |$x:ident, $y:ident| [$($expr:expr => $expected:expr,)*]) => {{
        let (gpu, values) = (gpu(), $values);
        let (xs, ys): (Vec<_>, Vec<_>) = values.iter().flat_map(|&x| values.map(|y| (x, y))).unzip();
        let count = [$(stringify!($expr)),*].len();
        let buffers = [&xs, &ys].map(|items| gpu.upload(&items.repeat(count)).unwrap());
        let [$x, $y] = [Expr::of(&buffers[0]), Expr::of(&buffers[1])];
        let cases = [$($expr),*].into_iter().zip(0..);
        let all = cases.fold($x, |earlier, (case, row)| Expr::row().eq(row).select(case, earlier));
        let results = gpu.download(&gpu.transform(rows(all, xs.len())).unwrap()).unwrap();
        let mut results = results.into_iter();
        $(for ((&$x, &$y), result) in xs.iter().zip(&ys).zip(results.by_ref()) {
            $assert(result, $expected, format!("{} of {:?}", stringify!($expr), ($x, $y)));
        })*
    }};
}

fn assert_equal<T: PartialEq + std::fmt::Debug>(actual: T, expected: T, case: String) {
    assert_eq!(actual, expected, "{case}");
}

fn assert_close(actual: f32, expected: f32, case: String) {
    assert!(
        approx::relative_eq!(actual, expected, max_relative = 1e-6) || actual.is_nan() && expected.is_nan(),
        "{case}: {actual}"
    );
}

const FLOATS: [f32; 9] = [0.0, 0.3, -1.5, 2.0, 77.7, -300.0, 3e9, f32::INFINITY, f32::NAN];

kernel_tests! {
    fn transform_covers_every_shape() {
        let gpu = tuned(&gpu(), "transform", &[("threads", 128), ("waves", 1)]);
        for_each_case(&gpu, 70_001, |layout, expr, values| {
            let mut results = gpu.upload(&vec![-7; layout.len]).unwrap();
            gpu.transform_into(layout.cut(expr), &mut results).unwrap();
            assert_same_bits(&gpu.download(&results).unwrap(), &laid_out(layout, vec![-7; layout.len], values), layout);
        });
    }

    fn transform_reduce_covers_every_shape() {
        let gpu = gpu();
        for_each_case(&gpu, 9001, |layout, expr, values| {
            let reduce = |op| gpu.download(&gpu.transform_reduce(layout.cut(expr), op).unwrap()).unwrap();
            let fold = |start, op: fn(i32, i32) -> i32| Vec::from_iter(values.iter().map(|row| row.iter().copied().fold(start, op)));
            assert_same_bits(&reduce(Op::Sum), &fold(0, i32::wrapping_add), layout);
            assert_same_bits(&reduce(Op::Min), &fold(i32::MAX, i32::min), layout);
        });
    }

    fn transform_scan_covers_every_shape() {
        let gpu = gpu();
        for_each_case(&gpu, 9001, |layout, expr, values| {
            let sums = gpu.transform_scan(layout.cut(expr), Scan::exclusive(Op::Sum).initial(5)).unwrap();
            let expected = values.iter().map(|row| row.iter().scan(5, |sum, item| Some(std::mem::replace(sum, *sum + item))).collect());
            assert_same_bits(&gpu.download(&sums).unwrap(), &laid_out(layout, vec![0; layout.len], expected), layout);
        });
    }

    fn integer_operations_wrap_and_never_trap() {
        check_operations!([0, 1, -1, 7, -40, i32::MIN, i32::MAX], assert_equal, |x, y| [
            x * y - -x => x.wrapping_mul(y).wrapping_add(x),
            x / y => if y == 0 { 0 } else { x.wrapping_div(y) },
            x % y => if y == 0 { x } else { x.wrapping_rem(y) },
            (x << y) ^ (x >> y) => x.wrapping_shl(y as u32) ^ x.wrapping_shr(y as u32),
            (x & y) | !x => (x & y) | !x,
            x.abs().max(y) => x.wrapping_abs().max(y),
            x.cast::<i8>().min(y.cast::<i8>()).cast() => (x as i8).min(y as i8).into(),
            (x.ge(y) & x.ne(y)).cast() => (x > y).into(),
        ]);
    }

    fn float_operations_match_rusts() {
        check_operations!(FLOATS, assert_close, |x, y| [
            x.exp() => x.exp(),
            x.ln() => x.ln(),
            x.abs().sqrt() / y => x.abs().sqrt() / y,
            x.sin() => x.sin(),
            x.cos() => x.cos(),
            x.tanh() => x.tanh(),
            x.powf(y) => x.powf(y),
            x.floor() % y => x.floor() % y,
            x.mul_add(y, x) => x.mul_add(y, x),
            x.min(y) => if y.is_nan() || y < x { y } else { x },
        ]);
    }

    fn casts_saturate_and_halves_round_at_each_step() {
        check_operations!(FLOATS, assert_close, |x, y| [
            x.cast::<u8>().cast() => (x as u8).into(),
            x.cast::<i32>().cast() => x as i32 as f32,
            x.cast::<u64>().cast::<f64>().cast() => x as u64 as f32,
            (x.cast::<f16>() * y.cast::<f16>()).cast() => (f16::from_f32(x) * f16::from_f32(y)).into(),
            (x.cast::<bf16>() + y.cast::<bf16>()).cast() => (bf16::from_f32(x) + bf16::from_f32(y)).into(),
        ]);
    }

    fn smoke_a_new_scalar_or_buffer_is_no_new_compile() {
        let watched = Watched::new("source", Diagnostics::default());
        let gpu = &watched.gpu;
        let mut y = gpu.upload(&[1f32; 99]).unwrap();
        for (a, b) in [(2.0, 3.0), (1.0, 1.0), (0.5, 0.0)] {
            let x = gpu.upload(&[1f32; 99]).unwrap();
            gpu.transform_in_place(&mut y, |y| y * a + Expr::of(&x) * b).unwrap();
        }
        assert_eq!(gpu.download(&y).unwrap(), [3.0; 99]);
        assert_eq!(watched.take().matches("warpkit source:").count(), 1);
    }

    fn sixty_four_scalars_are_one_kernel_whatever_their_values() {
        let watched = Watched::new("source", Diagnostics::default());
        let (gpu, items) = (&watched.gpu, watched.gpu.upload(&[0u32, 1000]).unwrap());
        let plus = |count, step: u32| (0..count).fold(Expr::of(&items), |sum, at| sum + (1 + step * at));
        assert_eq!(gpu.download(&gpu.transform(plus(64, 0)).unwrap()).unwrap(), [64, 1064]);
        assert_eq!(gpu.download(&gpu.transform(plus(64, 1)).unwrap()).unwrap(), [2080, 3080]);
        assert_eq!(watched.take().matches("warpkit source:").count(), 1);
        assert_has(&gpu.transform(plus(65, 0)).unwrap_err().to_string(), &["64 scalars"]);
    }

    fn the_kernels_of_long_functions_stay_small() {
        let watched = Watched::new("ptx", Diagnostics::default());
        let (gpu, values) = (&watched.gpu, Vec::from_iter((0..301).map(|at| at as f32 / 100.0)));
        let sum = gpu.transform_reduce((0..8).fold(Expr::of(&gpu.upload(&values).unwrap()), |x, _| x.sin()), Op::Sum).unwrap();
        assert_instructions_at_most(&watched, 4000);
        let due = values.iter().map(|&x| (0..8).fold(x, |x, _| x.sin())).sum::<f32>();
        assert_relative_eq!(gpu.download(&sum).unwrap()[0], due, max_relative = 1e-5);

        let values = Vec::from_iter(values.into_iter().map(bf16::from_f32));
        let most = gpu.transform_reduce((0..8).fold(Expr::of(&gpu.upload(&values).unwrap()), |x, _| x.sin()), Op::Max).unwrap();
        assert_instructions_at_most(&watched, 4000);
        let due = values.iter().map(|&x| (0..8).fold(x, |x, _| bf16::from_f32(x.to_f32().sin()))).reduce(bf16::max);
        assert_eq!(Some(gpu.download(&most).unwrap()[0]), due);
    }

    fn a_large_expression_keeps_every_kernel_small() {
        let watched = Watched::new("ptx", Diagnostics::default());
        let (gpu, columns) = (&watched.gpu, 75);
        let values = Vec::from_iter((1..8).map(|step| Vec::from_iter((0..2 * columns).map(|at| (at * step) as u8))));
        let (buffers, biases) = (Vec::from_iter(values.iter().map(|items| gpu.upload(items).unwrap())), gpu.upload(&[5u8, 9]).unwrap());
        let sum = buffers.iter().fold(Expr::per_row(&biases), |sum, buffer| sum + Expr::of(buffer));
        let expr = (2..20).fold(sum ^ Expr::column().cast(), |x, divisor| x + x / divisor + 1);
        let due = Vec::from_iter((0..2 * columns).map(|at| {
            let sum = values.iter().fold([5u8, 9][at / columns], |sum, items| sum.wrapping_add(items[at]));
            (2..20).fold(sum ^ (at % columns) as u8, |x, divisor| x.wrapping_add(x / divisor).wrapping_add(1))
        }));
        let check = |results: warpkit::Buffer<u8>, due: Vec<u8>| {
            assert_instructions_at_most(&watched, 7000);
            assert_eq!(gpu.download(&results).unwrap(), due);
        };
        check(gpu.transform(rows(expr, columns)).unwrap(), due.clone());
        let least = due.chunks(columns).map(|row| reference::reduce::<u8, u8>(row, Op::Min));
        let offsets = gpu.upload(&[0, 75, 150u32]).unwrap();
        check(gpu.transform_reduce(segments(expr, &offsets), Op::Min).unwrap(), least.collect());
        let sums = due.chunks(columns).flat_map(|row| reference::scan::<u8, u8>(row, Op::Sum));
        check(gpu.transform_scan(rows(expr, columns), Op::Sum).unwrap(), sums.collect());

        let condition = (2..20).fold(Expr::of(&buffers[0]), |x, divisor| x + x / divisor).gt(99);
        let kept = gpu.select(&buffers[0], condition).unwrap();
        assert_instructions_at_most(&watched, 7000);
        let is_kept = |item: &u8| (2..20).fold(*item, |x, divisor| x.wrapping_add(x / divisor)) > 99;
        let count = gpu.download(&kept.count).unwrap()[0] as usize;
        assert_eq!(gpu.download(&kept.items).unwrap()[..count], Vec::from_iter(values[0].iter().copied().filter(is_kept)));
    }

    fn a_graph_replays_an_expression_on_changed_input() {
        let gpu = gpu();
        let (mut items, mut total) = (gpu.zeros::<f16>(5000).unwrap(), gpu.zeros::<f32>(1).unwrap());
        let x = Expr::of(&items).cast::<f32>();
        assert_eq!((x.needs().vector_items, x.cast::<f64>().needs().vector_items), (4, 2));
        // SAFETY: the buffers outlive the graph.
        let graph = unsafe { gpu.capture(|gpu| gpu.transform_reduce_into(x * x, Op::Sum, &mut total)) }.unwrap();
        gpu.stream().memcpy_htod(&[f16::from_f32(0.5); 5000], &mut items).unwrap();
        graph.launch().unwrap();
        assert_relative_eq!(gpu.download(&total).unwrap()[0], 1250.0);
    }

    fn an_expression_needs_no_buffer() {
        let gpu = gpu();
        let peaks = gpu.transform_scan((Expr::index() * 3 % 7).cast::<u8>().with_len(5), Op::Max).unwrap();
        assert_eq!(gpu.download(&peaks).unwrap(), [0, 3, 6, 6, 6]);
    }
}

#[test]
fn an_expression_that_does_not_fit_is_refused() {
    let gpu = gpu();
    let (six, mut five) = (gpu.zeros::<u32>(6).unwrap(), gpu.zeros::<u32>(5).unwrap());
    let x = Expr::of(&six);
    let reason = |result: Result<_, Error>| result.map(drop).unwrap_err().to_string();
    assert_has(&reason(gpu.transform(x + Expr::of(&five))), &["has 5 items, but needs 6"]);
    assert_has(&reason(gpu.transform(rows(x + Expr::per_row(&five), 3))), &["per row has 5 items, but needs 2"]);
    assert_has(&reason(gpu.transform(Expr::scalar(1))), &["with_len"]);
    assert_has(&reason(gpu.transform((0..70).fold(x, |x, _| x * x) + x)), &["64 operations"]);
    assert!(matches!(gpu.transform_into(x, &mut five), Err(Error::WrongLength { .. })));

    let mut smuggled = None;
    gpu.transform_in_place(&mut five, |items| *smuggled.insert(items) + x).unwrap_err();
    assert_has(&reason(gpu.transform(smuggled.unwrap() + x)), &["only in that transform"]);
}
