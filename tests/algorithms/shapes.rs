//! Rows whose sizes are valid but extreme, through every family that takes rows.

use warpkit::{Expr, Gpu, Index, Op, Order, Result, Sampling, reference, strided_rows};

use crate::support::gpu;

/// A length, columns and a stride. Any row that has items is the only one.
const EXTREMES: [(usize, usize, usize); 5] =
    [(0, 0, 0), (0, 1 << 30, usize::MAX), (10, 0, 5), (3, 3, usize::MAX), (5, 3, 1 << 40)];

fn check(gpu: &Gpu, (len, columns, stride): (usize, usize, usize)) -> Result<()> {
    let host = &[2f32, 7.0, 1.0, 9.0, 8.0].repeat(2)[..len];
    let (items, count, row) = (gpu.upload(host)?, len.div_ceil(stride.max(1)), &host[..columns.min(len)]);
    let input = strided_rows(&items, columns, stride);
    let padded = |results: Vec<f32>| [results, vec![0.0; len - row.len()]].concat();
    let best = vec![reference::argmax(row).map_or(u32::NONE, |at| at as u32); count];

    let sums = vec![reference::reduce::<f32, f32>(row, Op::Sum); count];
    assert_eq!(gpu.download(&gpu.reduce(input, Op::Sum)?)?, sums);
    assert_eq!(gpu.download(&gpu.argmax(input)?)?, best);
    assert_eq!(gpu.download(&gpu.scan(input, Op::Sum)?)?, padded(reference::scan(row, Op::Sum)));
    let total: f32 = gpu.download(&gpu.softmax(input)?)?.into_iter().sum();
    assert!((total - row.len().min(1) as f32).abs() < 1e-5);

    let sorted = reference::argsort(row, &Order::ASCENDING).into_iter().map(|at| row[at]).collect();
    assert_eq!(gpu.download(&gpu.argsort(input, Order::ASCENDING)?.keys)?, padded(sorted));
    let k = columns.min(1);
    assert_eq!(gpu.download(&gpu.top_k(input, k)?.indices)?, best[..count * k]);

    let (mut slots, mut log_probs) = (gpu.slots(&[Sampling::greedy(); 2])?, gpu.zeros(count)?);
    assert_eq!(gpu.download(&gpu.sample(input, &mut slots)?)?, best);
    assert_eq!(gpu.download(&gpu.sample(input, slots.in_order().log_probs(&mut log_probs))?)?, best);

    let placed = strided_rows(Expr::of(&items) + Expr::row().cast::<f32>(), columns, stride);
    assert_eq!(gpu.download(&gpu.transform(placed)?)?, padded(row.to_vec()));
    Ok(())
}

kernel_tests! {
    fn no_rows_no_columns_and_vast_strides() {
        let gpu = gpu();
        for shape in EXTREMES {
            check(&gpu, shape).unwrap_or_else(|error| panic!("{shape:?}: {error}"));
        }
    }
}
