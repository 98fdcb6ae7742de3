//! Shapes that are valid but extreme, through every family that takes them.

use warpkit::{AnyIndex, Expr, Gpu, Index, Op, Order, Result, Sampling, reference, segments, strided_rows};

use crate::support::gpu;
use crate::support::inputs::Pattern;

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

/// The results of each family on these segments, as bits.
fn on_segments<I: AnyIndex>(gpu: &Gpu, offsets: &[I]) -> Result<Vec<Vec<u32>>> {
    let (items, offsets) = (gpu.upload(&Pattern::Bell.items::<f32>(700, 1))?, gpu.upload(offsets)?);
    let input = segments(&items, &offsets);
    let floats = [gpu.reduce(input, Op::Sum)?, gpu.scan(input, Op::Sum)?, gpu.softmax(input)?];
    let indices = [gpu.argsort(input, Order::ASCENDING)?.indices, gpu.top_k(input, 2)?.indices];
    let floats = floats.iter().map(|floats| Ok(bytemuck::cast_slice(&gpu.download(floats)?).to_vec()));
    floats.chain(indices.iter().map(|indices| gpu.download(indices))).collect()
}

kernel_tests! {
    fn smoke_signed_offsets_count_as_zero_if_negative() {
        let gpu = gpu();
        let rising = || (0..260).chain([690]);
        let expected = on_segments(&gpu, &Vec::from_iter([0u32, 0].into_iter().chain(rising()).chain([700]))).unwrap();
        let narrow = [i32::MIN, -1].into_iter().chain(rising().map(|at| at as i32)).chain([i32::MAX]);
        let wide = [-1 << 32, -5].into_iter().chain(rising().map(i64::from)).chain([1 << 32]);
        assert!(on_segments(&gpu, &Vec::from_iter(narrow)).unwrap() == expected);
        assert!(on_segments(&gpu, &Vec::from_iter(wide)).unwrap() == expected);
        assert!(on_segments::<i32>(&gpu, &[]).unwrap() == on_segments::<u32>(&gpu, &[]).unwrap());
    }

    fn no_rows_no_columns_and_vast_strides() {
        let gpu = gpu();
        for shape in EXTREMES {
            check(&gpu, shape).unwrap_or_else(|error| panic!("{shape:?}: {error}"));
        }
    }
}
