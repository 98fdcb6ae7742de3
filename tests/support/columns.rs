//! What the tests of algorithms on one column share: compaction, histograms and the element-wise ones.

use warpkit::{Buffer, Element, Error, Gpu};

use super::inputs::{Layout, assert_same_bits, tuned};

/// The items that one warp of a compaction takes.
pub const WARP_ITEMS: usize = 1024;

/// Tiles of two warps.
pub fn small_tiles(gpu: &Gpu) -> Gpu {
    tuned(gpu, "columns", &[("threads", 64), ("prefetch_mib", 1)])
}

/// A column that fills its buffer.
pub fn full(gpu: &Gpu, len: usize) -> Layout {
    Layout::first(gpu, len as u32, len)
}

/// Columns that end around the edges of threads, warps and tiles. The longest has more tiles than a tile has threads.
pub fn edges(gpu: &Gpu) -> Vec<Layout> {
    let lengths = [32, WARP_ITEMS, 2 * WARP_ITEMS].into_iter().flat_map(|edge| edge - 1..=edge + 1);
    let mut layouts = Vec::from_iter(lengths.chain([0, 1, 5000, 133 * WARP_ITEMS + 5]).map(|len| full(gpu, len)));
    layouts.extend([0, 1, 2048, 3000, u32::MAX].map(|count| Layout::first(gpu, count, 5000)));
    layouts
}

/// How many items the column has.
pub fn live(layout: &Layout) -> usize {
    layout.segments[0].end
}

/// Checks the count, and as many items as it says.
#[track_caller]
pub fn assert_counted<T: Element>(
    gpu: &Gpu,
    items: &Buffer<T>,
    count: &Buffer<u32>,
    expected: &[T],
    case: impl std::fmt::Debug,
) {
    assert_eq!(gpu.download(count).unwrap(), [expected.len() as u32], "{case:?}");
    assert_same_bits(&gpu.download(items).unwrap()[..expected.len()], expected, case);
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: warpkit::Result<T>, argument: &str) {
    match result {
        Err(Error::InvalidArgument { what, .. } | Error::WrongLength { what, .. }) => assert_eq!(what, argument),
        other => panic!("{argument} gave {other:?}"),
    }
}
