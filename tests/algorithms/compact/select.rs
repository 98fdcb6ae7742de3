use bytemuck::Pod;
use rand::Rng;
use warpkit::cudarc::driver::DevicePtr;
use warpkit::{Error, Expr, Gpu, Keep, RawSlice, first, reference, rows, segments};

use crate::support::columns::{assert_counted, assert_refused, edges, full, live, small_tiles};
use crate::support::inputs::{Item, Layout, Pattern, rng};
use crate::support::reductions::shifted;
use crate::support::{gpu, on_simulator};

/// Any byte but zero keeps its item.
fn flags(len: usize, percent: u32) -> Vec<u8> {
    let mut rng = rng(len as u64);
    Vec::from_iter((0..len).map(|_| u8::from(rng.random_ratio(percent, 100)) << rng.random_range(0..8)))
}

/// Partitions by flags, selects by a bitmap, and finds the indices. The buffers start `shift` items from aligned.
fn check<T: Item>(gpu: &Gpu, layout: &Layout, percent: u32, shift: usize) {
    let (items, flags) = (Pattern::Bits.items::<T>(layout.len, 1), flags(layout.len, percent));
    let byte = |flags: &[u8]| flags.iter().rev().fold(0xff, |byte: u8, &flag| byte << 1 | flag.min(1));
    let bits = Vec::from_iter(flags.chunks(8).map(byte));
    let held = (shifted(gpu, &items, shift), shifted(gpu, &flags, shift), shifted(gpu, &bits, shift));
    let (column, by_flags, by_bits) =
        (held.0.as_view().slice(shift..), held.1.as_view().slice(shift..), held.2.as_view().slice(shift..));
    let (case, is_kept) = ((layout, percent, shift), |at: usize| flags[at] != 0);
    let expected = reference::partition(&items[..live(layout)], is_kept);

    let (kept, rejected) = gpu.partition(layout.cut(&column), Keep::flags(&by_flags)).unwrap();
    assert_counted(gpu, &kept.items, &kept.count, &expected.0, case);
    assert_counted(gpu, &rejected.items, &rejected.count, &expected.1, case);
    let kept = gpu.select(layout.cut(&column), Keep::bitmap(&by_bits)).unwrap();
    assert_counted(gpu, &kept.items, &kept.count, &expected.0, case);
    let kept = gpu.select_indices(layout.cut(&column), Keep::flags(&by_flags)).unwrap();
    let indices = Vec::from_iter((0..live(layout) as u32).filter(|&at| is_kept(at as usize)));
    assert_counted(gpu, &kept.items, &kept.count, &indices, case);
}

/// Partitions items of any type, which start `shift` bytes from aligned. There is room for only some of the rejected.
fn check_pod<T: Pod + PartialEq>(gpu: &Gpu, len: usize, shift: usize) {
    let (bytes, flags) = (Pattern::Bits.items::<u8>(len * size_of::<T>(), 1), flags(len, 60));
    let items = Vec::from_iter(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
    let (held, by_flags) = (shifted(gpu, &bytes, shift), gpu.upload(&flags).unwrap());
    // SAFETY: the shift keeps the type's alignment, and the bytes outlive the downloads below.
    let column =
        unsafe { RawSlice::<T>::new(gpu.stream().context(), held.device_ptr(gpu.stream()).0 + shift as u64, len) };
    let (mut kept, mut rejected) = (gpu.zeros::<T>(len).unwrap(), gpu.zeros::<T>(len).unwrap());
    let (mut count, mut rest, room) = (gpu.zeros(1).unwrap(), gpu.zeros(1).unwrap(), len / 4);
    let keep = Keep::flags(&by_flags);
    gpu.partition_into(
        &column,
        keep,
        (&mut kept, &mut count),
        (&mut rejected.as_view_mut().slice_mut(..room), &mut rest),
    )
    .unwrap();

    let (mut due, mut others) = reference::partition(&items, |at| flags[at] != 0);
    assert_eq!([&count, &rest].map(|count| gpu.download(count).unwrap()[0] as usize), [due.len(), others.len()]);
    others.truncate(room);
    for (results, due) in [(&kept, &mut due), (&rejected, &mut others)] {
        due.resize(len, T::zeroed());
        assert!(gpu.download(results).unwrap() == *due, "{} at byte {shift}", std::any::type_name::<T>());
    }
}

kernel_tests! {
    fn smoke_items_of_any_size_and_alignment() {
        let gpu = small_tiles(&gpu());
        check_pod::<[u8; 3]>(&gpu, 4500, 1);
        check_pod::<[u32; 2]>(&gpu, 2100, 0);
        check_pod::<[u32; 2]>(&gpu, 2100, 4);
        check_pod::<[u64; 6]>(&gpu, 2100, 0);
    }

    fn items_of_no_size_or_of_too_many_bytes_are_refused() {
        let gpu = gpu();
        let (flags, mut count) = (gpu.upload(&[1u8]).unwrap(), gpu.zeros(1).unwrap());
        assert_refused(gpu.select(&gpu.uninit::<()>(1).unwrap(), Keep::flags(&flags)), "the items");
        let [huge, mut kept] = [(); 2].map(|()| gpu.uninit::<[[u64; 512]; 512]>(1).unwrap());
        assert!(matches!(gpu.select_into(&huge, Keep::flags(&flags), &mut kept, &mut count), Err(Error::TooLarge { .. })));
    }

    fn smoke_every_width() {
        let gpu = small_tiles(&gpu());
        let layout = full(&gpu, 4500);
        check::<u8>(&gpu, &layout, 50, 0);
        check::<i16>(&gpu, &layout, 1, 0);
        check::<f32>(&gpu, &layout, 90, 3);
        check::<f64>(&gpu, &Layout::first(&gpu, 2500, 7000), 50, 0);
    }

    fn nothing_some_and_everything_at_every_edge() {
        let gpu = small_tiles(&gpu());
        for layout in edges(&gpu) {
            [0, 30, 100].into_iter().for_each(|percent| check::<f32>(&gpu, &layout, percent, 0));
        }
    }

    fn smoke_the_last_warp_may_end_anywhere() {
        let gpu = small_tiles(&gpu());
        // A short buffer gets a kernel of its own.
        for len in [1100, if on_simulator() { 4100 } else { 1 << 18 }] {
            for count in [7, 8, 9, 41, 255, 256, 1023, 1039] {
                check::<u16>(&gpu, &Layout::first(&gpu, count, len), 70, 0);
            }
        }
    }

    fn default_tiles() {
        let gpu = gpu();
        check::<u32>(&gpu, &full(&gpu, if on_simulator() { 20_001 } else { 6_000_001 }), 40, 0);
    }

    fn smoke_by_an_expression() {
        let (gpu, len) = (small_tiles(&gpu()), 5003);
        let (prices, ages) = (Pattern::Bell.items::<f32>(len, 1), Pattern::Tied.items::<u8>(len, 2));
        let (on_card, count) = ((gpu.upload(&prices).unwrap(), gpu.upload(&ages).unwrap()), gpu.upload(&[4200u32]).unwrap());
        let condition = Expr::of(&on_card.0).gt(-1.0) & Expr::of(&on_card.1).lt(9) & Expr::index().ne(7);
        let expected = reference::partition(&prices[..4200], |at| prices[at] > -1.0 && ages[at] < 9 && at != 7);
        let (kept, rejected) = gpu.partition(first(&on_card.0, &count), condition).unwrap();
        assert_counted(&gpu, &kept.items, &kept.count, &expected.0, "kept");
        assert_counted(&gpu, &rejected.items, &rejected.count, &expected.1, "rejected");
        assert_refused(gpu.select(&count, condition), "the condition");
    }

    fn a_partition_by_an_expression_of_the_most_buffers() {
        let gpu = gpu();
        let columns = Vec::from_iter((0..8).map(|column| gpu.upload(&[column, 1, 9u32]).unwrap()));
        let (total, count) = (columns.iter().map(Expr::of).reduce(|a, b| a + b).unwrap(), gpu.upload(&[2u32]).unwrap());
        let (kept, rejected) = gpu.partition(first(&columns[7], &count), total.gt(8)).unwrap();
        assert_counted(&gpu, &kept.items, &kept.count, &[7], "kept");
        assert_counted(&gpu, &rejected.items, &rejected.count, &[1], "rejected");
    }

    fn a_short_output_is_filled_and_the_count_says_what_was_needed() {
        let (gpu, items, flags) = (small_tiles(&gpu()), Vec::from_iter(1..=5000u32), flags(5000, 50));
        let (column, device_flags) = (gpu.upload(&items).unwrap(), gpu.upload(&flags).unwrap());
        let (expected, others) = reference::partition(&items, |at| flags[at] != 0);
        for room in [0, 1, 33, 1500] {
            let (mut kept, mut count) = (gpu.zeros(5000).unwrap(), gpu.zeros(1).unwrap());
            gpu.select_into(&column, Keep::flags(&device_flags), &mut kept.as_view_mut().slice_mut(..room), &mut count).unwrap();
            assert_eq!(gpu.download(&count).unwrap(), [expected.len() as u32]);
            assert_eq!(gpu.download(&kept).unwrap(), [&expected[..room], &vec![0; 5000 - room]].concat());
            let (mut rejected, mut rest) = (gpu.zeros(room).unwrap(), gpu.zeros(1).unwrap());
            gpu.partition_into(&column, Keep::flags(&device_flags), (&mut kept, &mut count), (&mut rejected, &mut rest)).unwrap();
            assert_counted(&gpu, &kept, &count, &expected, room);
            assert_eq!(gpu.download(&rest).unwrap(), [others.len() as u32]);
            assert_eq!(gpu.download(&rejected).unwrap(), others[..room]);
        }
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (items, flags, short) = (gpu.zeros::<u32>(16).unwrap(), gpu.zeros(16).unwrap(), gpu.zeros(1).unwrap());
        assert_refused(gpu.select(rows(&items, 4), Keep::flags(&flags)), "a column");
        assert_refused(gpu.select(segments(&items, &items), Keep::flags(&flags)), "a column");
        assert_refused(gpu.select(&items, Keep::flags(&short)), "the flags");
        assert_refused(gpu.select(&items, Keep::bitmap(&short)), "the bitmap");
        let (mut kept, mut no_count) = (gpu.zeros(16).unwrap(), gpu.zeros(0).unwrap());
        assert_refused(gpu.select_into(&items, Keep::flags(&flags), &mut kept, &mut no_count), "the count");
    }
}
