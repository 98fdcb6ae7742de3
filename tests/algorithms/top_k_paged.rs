//! Top-k for sparse attention: indices alone, through a page table.

use rand::Rng;
use warpkit::{Gpu, PageTable, TopK, reference, rows};

use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::{Layout, Pattern, assert_same_bits, rng};

/// The table is too narrow for the longest rows and has holes, and some of the rows' numbers lie outside it.
fn check(gpu: &Gpu, layout: &Layout, k: usize, page_size: usize) {
    let (mut rng, segments) = (rng(k as u64), layout.segments.len());
    let (table_rows, columns) = (3, (layout.len / segments / page_size * 2 / 3).max(1));
    let pages = Vec::from_iter((0..table_rows * columns).map(|_| rng.random_range(-1..50)));
    let row_of_segment = Vec::from_iter((0..segments).map(|_| rng.random_range(-1..=table_rows as i32)));
    let scores = Pattern::Bell.items::<f32>(layout.len, 1);

    let expected = Vec::from_iter(layout.segments.iter().zip(&row_of_segment).flat_map(|(segment, &row)| {
        let row = &pages[row.clamp(0, table_rows as i32 - 1) as usize * columns..][..columns];
        let mut best = reference::top_k(&scores[segment.clone()], k);
        best.sort_unstable();
        let slots = best.into_iter().map(move |at| match row[(at / page_size).min(columns - 1)] {
            -1 => -1,
            page => page * page_size as i32 + (at % page_size) as i32,
        });
        slots.chain(std::iter::repeat(-1)).take(k)
    }));
    let (scores, pages, map) =
        (gpu.upload(&scores).unwrap(), gpu.upload(&pages).unwrap(), gpu.upload(&row_of_segment).unwrap());
    let options = TopK::largest(k).paged(PageTable::new(&pages, columns, page_size).shared(&map));
    let slots = gpu.top_k_indices(layout.cut(&scores), options).unwrap();
    assert_same_bits(&gpu.download(&slots).unwrap(), &expected, (layout.len, k, page_size));
}

kernel_tests! {
    fn smoke_every_kernel_maps_its_indices() {
        let gpu = gpu();
        for (rows, columns, k, page_size) in [(40, 100, 8, 1), (5, 5_000, 50, 7), (5, 3_000, 2048, 64), (1, 20_000, 2048, 64), (2, 40_000, 2048, 16)] {
            check(&gpu, &Layout::random_ragged_rows(&gpu, rows, columns), k, page_size);
        }
    }

    fn rows_may_be_shorter_than_k() {
        let gpu = gpu();
        for (columns, k) in [(5, 8), (5, 2048), (1000, 2048)] {
            check(&gpu, &Layout::rows(3, columns), k, 4);
        }
    }

    fn a_slot_that_its_type_cannot_hold_is_none() {
        let gpu = gpu();
        let (scores, pages) = (gpu.upload(&[1u8; 4]).unwrap(), gpu.upload(&[(1u32 << 30) - 1, 1 << 30]).unwrap());
        let options = TopK::largest(4).paged(PageTable::new(&pages, 2, 2));
        assert_eq!(gpu.download(&gpu.top_k_indices(&scores, options).unwrap()).unwrap(), [i32::MAX - 1, i32::MAX, -1, -1]);
        let mut wide = gpu.zeros::<i64>(4).unwrap();
        gpu.top_k_indices_into(&scores, options, &mut wide).unwrap();
        assert_eq!(gpu.download(&wide).unwrap(), [-2, -1, 0, 1].map(|step| (1 << 31) + step));
    }

    fn bad_tables_are_refused() {
        let gpu = gpu();
        let (scores, pages) = (gpu.zeros::<f32>(8).unwrap(), gpu.zeros::<i32>(6).unwrap());
        let (none, wide) = (gpu.zeros::<i32>(0).unwrap(), gpu.zeros::<i64>(2).unwrap());
        let run = |table| gpu.top_k_indices(rows(&scores, 4), TopK::largest(2).paged(table));
        assert!(run(PageTable::new(&pages, 3, 2)).is_ok());
        assert_refused(run(PageTable::new(&pages, 2, 2)), "a page table");
        assert_refused(run(PageTable::new(&pages, 0, 2)), "a page table's columns");
        assert_refused(run(PageTable::new(&pages, 3, 0)), "a page's size");
        assert_refused(run(PageTable::new(&wide, 1, 2)), "a page table's numbers");
        assert_refused(run(PageTable::new(&none, 3, 2).shared(&pages)), "a shared page table");
        assert_refused(run(PageTable::new(&pages, 3, 2).shared(&pages)), "the map from segments to a page table's rows");
        let offset = TopK::largest(2).first_index(1).paged(PageTable::new(&pages, 3, 2));
        assert_refused(gpu.top_k_indices(rows(&scores, 4), offset), "first_index");
    }
}
