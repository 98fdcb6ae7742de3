//! What NVRTC compiles at run time.

mod columns;
mod custom;
mod expressions;
mod operands;
mod reduce_each;

use warpkit::Gpu;

use crate::support::inputs::Layout;
use crate::support::watched::Watched;

/// Checks the kernel that has been compiled since the last look, by a `Watched` of `ptx`. The time to compile grows with
/// the instructions, which unlike a time are the same on a busy machine.
#[track_caller]
fn assert_instructions_at_most(watched: &Watched, most: usize) {
    let instructions = watched.take().matches(';').count();
    assert!((1..=most).contains(&instructions), "{instructions} instructions");
}

/// Every shape, with lengths that are no multiple of a vector or of a grid's stride.
fn layouts(gpu: &Gpu, long: usize) -> Vec<Layout> {
    let mut layouts = Vec::from([1, 3, 5, 513, long].map(Layout::whole));
    layouts.extend([Layout::rows(0, 3), Layout::rows(70, 1), Layout::rows(41, 7), Layout::rows(2, long / 3)]);
    layouts.extend([Layout::strided(33, 5, 11), Layout::strided(2, long / 3, long / 3 + 2)]);
    layouts
        .extend([Layout::ragged(gpu, &[0, 5, 1, 0, 0, long / 2, 9, long / 4, 0], 3), Layout::ragged(gpu, &[2; 40], 1)]);
    layouts.extend([Layout::random_ragged_rows(gpu, 33, 11), Layout::ragged_rows(gpu, long / 3, &[i32::MAX, 0, 600])]);
    layouts.extend([Layout::first(gpu, 101, long), Layout::first(gpu, 0, 9), Layout::first(gpu, 99, 9)]);
    layouts
}

/// Each segment's results in its place, among `elsewhere`.
fn laid_out<T: Copy>(layout: &Layout, mut elsewhere: Vec<T>, results: impl IntoIterator<Item = Vec<T>>) -> Vec<T> {
    layout
        .segments
        .iter()
        .zip(results)
        .for_each(|(segment, results)| elsewhere[segment.clone()].copy_from_slice(&results));
    elsewhere
}
