use std::ops::Sub;

use rand::seq::SliceRandom;
use warpkit::cudarc::driver::CudaView;
use warpkit::{Error, Expr, Gpu, bf16, f16, reference, rows};

use crate::support::columns::{assert_refused, full, live};
use crate::support::gpu;
use crate::support::inputs::{Item, Layout, Pattern, assert_same_bits, rng};

const LEN: usize = 1300;

fn columns(gpu: &Gpu) -> [Layout; 3] {
    [full(gpu, LEN), Layout::first(gpu, 1025, LEN), full(gpu, 0)]
}

/// With zeros for the places past the column's count.
fn padded<T: Item>(mut items: Vec<T>, layout: &Layout) -> Vec<T> {
    items.resize(layout.len, T::zeroed());
    items
}

fn check_moves<T: Item>(gpu: &Gpu) {
    for layout in columns(gpu) {
        // No index repeats, and a third are out of range.
        let mut indices = Vec::from_iter((0..layout.len).map(|at| if at == 5 { usize::MAX } else { at * 3 / 2 }));
        indices.shuffle(&mut rng(1));
        let narrow = gpu.upload(&Vec::from_iter(indices.iter().map(|&at| at as u32))).unwrap();
        let wide = gpu.upload(&Vec::from_iter(indices.iter().map(|&at| at as u64))).unwrap();
        let (items, fill, indices) =
            (Pattern::Bits.items::<T>(layout.len, 2), T::from_f64(7.0), &indices[..live(&layout)]);
        let mut on_card = gpu.upload(&items).unwrap();

        let gathered = gpu.download(&gpu.gather(&on_card, layout.cut(&narrow), fill).unwrap()).unwrap();
        assert_same_bits(&gathered, &padded(reference::gather(&items, indices, fill), &layout), &layout);

        let (mut target, mut expected) = (gpu.zeros(layout.len).unwrap(), vec![T::zeroed(); layout.len]);
        gpu.scatter(&on_card, layout.cut(&wide), &mut target).unwrap();
        reference::scatter(&items, indices, &mut expected);
        assert_same_bits(&gpu.download(&target).unwrap(), &expected, &layout);

        gpu.fill(layout.cut(&mut on_card), fill).unwrap();
        let expected = [&vec![fill; live(&layout)], &items[live(&layout)..]].concat();
        assert_same_bits(&gpu.download(&on_card).unwrap(), &expected, &layout);
    }
}

/// Moves records of `N` bytes, which lie `shift` bytes past an aligned address, by signed indices.
fn check_records<const N: usize>(gpu: &Gpu, shift: usize)
where
    [u8; N]: bytemuck::Pod,
{
    let (layout, bytes) = (Layout::first(gpu, 290, 300), Pattern::Bits.items::<u8>(shift + 301 * N, 5));
    let (fill, items) = bytes[shift..].as_chunks::<N>().0.split_last().unwrap();
    let mut indices = Vec::from_iter((0..300).map(|at| at * 3 / 2 - 20));
    indices.shuffle(&mut rng(1));
    let narrow = gpu.upload::<i32>(&indices).unwrap();
    let wide = gpu.upload(&Vec::from_iter(indices.iter().map(|&at| i64::from(at)))).unwrap();
    let indices = Vec::from_iter(indices[..290].iter().map(|&at| at as usize));
    let on_card = gpu.upload(&bytes).unwrap();
    // SAFETY: any bytes are a record.
    let on_card: CudaView<[u8; N]> = unsafe { on_card.slice(shift..).unwrap().transmute(300).unwrap() };

    let mut results = gpu.gather(&on_card, layout.cut(&narrow), *fill).unwrap();
    let mut expected = reference::gather(items, &indices, *fill);
    expected.resize(300, [0; N]);
    assert_eq!(gpu.download(&results).unwrap(), expected);

    gpu.scatter(&on_card, layout.cut(&wide), &mut results).unwrap();
    reference::scatter(items, &indices, &mut expected);
    assert_eq!(gpu.download(&results).unwrap(), expected);

    gpu.fill(layout.cut(&mut results), items[0]).unwrap();
    expected[..290].fill(items[0]);
    assert_eq!(gpu.download(&results).unwrap(), expected);
}

fn check_differences<T: Item>(gpu: &Gpu, pattern: Pattern, subtract: fn(T, T) -> T) {
    for layout in columns(gpu) {
        let items = pattern.items::<T>(layout.len, 4);
        let results = gpu.adjacent_difference(layout.cut(&gpu.upload(&items).unwrap())).unwrap();
        let expected = padded(reference::adjacent_difference(&items[..live(&layout)], subtract), &layout);
        assert_same_bits(&gpu.download(&results).unwrap(), &expected, &layout);
    }
}

kernel_tests! {
    fn smoke_gather_scatter_and_fill() {
        let gpu = gpu();
        check_moves::<u8>(&gpu);
        check_moves::<f16>(&gpu);
        check_moves::<i32>(&gpu);
        check_moves::<f64>(&gpu);
    }

    fn smoke_records_of_any_size_at_any_address() {
        let gpu = gpu();
        check_records::<3>(&gpu, 0);
        check_records::<4>(&gpu, 0);
        check_records::<4>(&gpu, 1);
        check_records::<8>(&gpu, 2);
        check_records::<12>(&gpu, 0);
        check_records::<16>(&gpu, 8);
        check_records::<256>(&gpu, 0);
    }

    fn records_of_no_bytes_are_moved_and_huge_ones_are_refused() {
        let gpu = gpu();
        let (nothings, indices) = (gpu.zeros::<()>(2).unwrap(), gpu.upload(&[0, 5, 1]).unwrap());
        assert_eq!(gpu.gather(&nothings, &indices, ()).unwrap().len(), 3);
        assert!(matches!(gpu.fill(&mut gpu.zeros(1).unwrap(), [0u8; 512]), Err(Error::TooLarge { .. })));
    }

    fn indices_may_be_an_expression() {
        let (gpu, items) = (gpu(), Vec::from_iter((0..LEN as u16).map(|at| [at, 1, !at])));
        let (layout, on_card) = (Layout::first(&gpu, 1200, LEN), gpu.upload(&items).unwrap());
        let (computed, indices) = ((Expr::index().cast::<i32>() * 2 - 9).with_len(LEN), Vec::from_iter((0..1200).map(|at| (at * 2 - 9) as usize)));
        let mut results = gpu.gather(&on_card, layout.cut(computed), [7; 3]).unwrap();
        let mut expected = reference::gather(&items, &indices, [7; 3]);
        expected.resize(LEN, [0; 3]);
        assert_eq!(gpu.download(&results).unwrap(), expected);

        gpu.scatter(&on_card, layout.cut(computed.cast::<i64>()), &mut results).unwrap();
        reference::scatter(&items, &indices, &mut expected);
        assert_eq!(gpu.download(&results).unwrap(), expected);
    }

    fn smoke_iota() {
        let gpu = gpu();
        for layout in columns(&gpu) {
            let (mut narrow, mut wide) = (gpu.zeros::<u32>(layout.len).unwrap(), gpu.zeros::<u64>(layout.len).unwrap());
            gpu.iota(layout.cut(&mut narrow)).unwrap();
            gpu.iota(layout.cut(&mut wide)).unwrap();
            assert_eq!(gpu.download(&narrow).unwrap(), padded(Vec::from_iter(0..live(&layout) as u32), &layout));
            assert_eq!(gpu.download(&wide).unwrap(), padded(Vec::from_iter(0..live(&layout) as u64), &layout));
        }
    }

    fn smoke_adjacent_differences() {
        let gpu = gpu();
        check_differences(&gpu, Pattern::Bits, i8::wrapping_sub);
        check_differences(&gpu, Pattern::Bits, u16::wrapping_sub);
        check_differences(&gpu, Pattern::Bits, i32::wrapping_sub);
        check_differences(&gpu, Pattern::Bits, u64::wrapping_sub);
        check_differences(&gpu, Pattern::Bell, f16::sub);
        check_differences(&gpu, Pattern::Bell, bf16::sub);
        check_differences(&gpu, Pattern::Bell, f32::sub);
        check_differences(&gpu, Pattern::Bell, f64::sub);
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (items, mut short) = (gpu.zeros::<u32>(8).unwrap(), gpu.zeros::<u32>(6).unwrap());
        assert_refused(gpu.fill(rows(&mut short, 3), 1), "a column");
        assert_refused(gpu.gather_into(&items, &items, 0, &mut short), "results");
        assert_refused(gpu.adjacent_difference_into(&items, &mut short), "results");
        assert_refused(gpu.scatter(&short, &items, &mut gpu.zeros(8).unwrap()), "the items");
    }
}
