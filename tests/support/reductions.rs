//! What the tests of reductions, scans and softmax share.

use rand::Rng;
use warpkit::{Buffer, Element, Gpu, Op};

use super::inputs::{Item, Layout, Pattern, rng};

/// Items in a tile of four-byte items under [`small_tiles`].
pub const TILE: usize = 256;

/// Offsets that overlap, run backward and leave the buffer.
pub const BAD_OFFSETS: [&[u64]; 5] = [
    &[0, 900, 20, 20, u64::MAX, 5, 1000, 990, 1000, 1500, 0, 1600, 1 << 32, 2000, 1999, 2999, 3000],
    &[7, u64::MAX, 0, 2900, 3, 3, 1 << 40, 2000],
    &[0, 3000, 0, 3000, 0, 3000],
    &[3000, 2000, 1000, 0],
    &[u64::MAX, u64::MAX],
];

pub fn small_tiles(gpu: &Gpu) -> Gpu {
    let policy = |algorithm, knob| format!("[[policy]]\nalgorithm = '{algorithm}'\nthreads = 64\n{knob}\n");
    let policies = [policy("scan", "slots = 1"), policy("running_sum", "slots = 3"), policy("segments", "waves = 2")];
    gpu.with_tuning(format!("version = 1\n{}", policies.concat()).parse().unwrap())
}

pub fn is_float<T: Item>() -> bool {
    T::from_f64(0.5) != T::from_f64(0.0)
}

pub fn operators<T: Item>() -> &'static [Op] {
    let all = &[Op::Sum, Op::Product, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor];
    if is_float::<T>() { &all[..4] } else { all }
}

/// Items that give the same bits in any order of association, and whose running total keeps changing.
pub fn exact_items<T: Item>(op: Op, len: usize, seed: u64) -> Vec<T> {
    let mut rng = rng(seed);
    let mut bits = Pattern::Bits.items::<T>(len, seed);
    match op {
        Op::Sum if is_float::<T>() => bits.fill_with(|| T::from_f64(rng.random_range(-8..=8).into())),
        Op::Product if is_float::<T>() => bits.fill_with(|| T::from_f64([1.0, -1.0][rng.random_range(0..2)])),
        Op::Product => bits.iter_mut().for_each(|item| bytemuck::bytes_of_mut(item)[0] |= 1),
        Op::And | Op::Or => bytemuck::cast_slice_mut(&mut bits).fill_with(|| {
            let rare = u8::from(rng.random_ratio(1, 60)) << rng.random_range(0..8);
            if op == Op::And { !rare } else { rare }
        }),
        _ => {}
    }
    bits
}

/// One small layout of each kind.
pub fn shapes(gpu: &Gpu) -> [Layout; 5] {
    [
        Layout::whole(1501),
        Layout::strided(5, 70, 73),
        Layout::ragged(gpu, &[0, 3, 700, 0, 0, 1, 40, 0], 5),
        Layout::first(gpu, 333, 900),
        Layout::ragged_rows_from(gpu, 300, &[(0, 300), (7, 0), (-4, 3), (21, 500), (301, 9), (5, -1), (130, 41)]),
    ]
}

/// Layouts whose ends fall around the edges of vectors, warps, tiles and windows of tiles.
pub fn edges(gpu: &Gpu) -> Vec<Layout> {
    let around = |edge: usize| edge.saturating_sub(1)..=edge + 1;
    let lengths = [0, 4, 128, TILE, 384, 768, 2048, 32 * TILE].into_iter().flat_map(around);
    let mut layouts = Vec::from_iter(lengths.clone().skip(1).map(Layout::whole));
    layouts.extend([1, 3, 8, 33, 255, 256, 257, 700].map(|columns| Layout::rows(2000 / columns, columns)));
    layouts.extend([(1, 2), (8, 12), (300, 301)].map(|(columns, stride)| Layout::strided(6, columns, stride)));
    layouts.extend([0, 1, 256, 257, 1000, u32::MAX].map(|count| Layout::first(gpu, count, 1000)));
    layouts
        .extend([0, 1].map(|margin| Layout::ragged(gpu, &Vec::from_iter(lengths.clone().take(18 + margin)), margin)));
    layouts
        .extend([&[][..], &[0, 0], &[900], &[1; 2 * TILE], &[TILE; 4]].map(|lengths| Layout::ragged(gpu, lengths, 0)));
    let crowd = [&[300][..], &[0; 5 * TILE], &[2, 0, 1, 400], &[0; 5 * TILE]].concat();
    layouts.push(Layout::ragged(gpu, &crowd, 2));
    layouts.extend(
        [(1, 900), (400, 1), (200, 5), (9, 257), (3, 2000)]
            .map(|(rows, columns)| Layout::random_ragged_rows(gpu, rows, columns)),
    );
    layouts.extend(
        [&[][..], &[0, i32::MIN], &[i32::MAX], &[256, 255, 257, 0, 1, 512]]
            .map(|lengths| Layout::ragged_rows(gpu, 2 * TILE, lengths)),
    );
    // So many rows that summing their lengths takes several blocks, and nearly all of them empty.
    layouts.push(Layout::ragged_rows(gpu, 2, &[&[2, 1][..], &[0; 7 * TILE], &[1, 2]].concat()));
    layouts
}

/// Segments for blocks that try to take whole ones: seeded lengths of every scale, and then a giant among tiny ones, in
/// the first batch or the last, that is just short enough for a scan or a reduction, or too long.
pub fn batches(gpu: &Gpu) -> Vec<Layout> {
    let (mut rng, items) = (rng(5), if super::on_simulator() { 20_000 } else { 1_500_000 });
    let mut all = Vec::from_iter(
        [0, 1, 9, 70, 600, 5000]
            .map(|longest| Vec::from_iter((0..items / (longest / 2 + 16)).map(|_| rng.random_range(0..=longest)))),
    );
    for (giant, at) in [(11_500, 0), (13_000, 300), (31_000, 150), (34_000, 300)] {
        all.push(Vec::from_iter((0..=300).map(|i| if i == at { giant } else { i % 4 })));
    }
    Vec::from_iter(all.iter().enumerate().map(|(margin, lengths)| Layout::ragged(gpu, lengths, margin)))
}

/// The items on the device after `shift` others, so that a view of them is not aligned.
pub fn shifted<T: Element>(gpu: &Gpu, items: &[T], shift: usize) -> Buffer<T> {
    gpu.upload(&[&vec![T::zeroed(); shift], items].concat()).unwrap()
}

/// Runs `call` as a graph on each of two inputs, twice, and hands `check` the input and the output.
pub fn replay<T: Item, R: Element>(
    gpu: &Gpu,
    (len, results): (usize, usize),
    call: impl Fn(&Gpu, &Buffer<T>, &mut Buffer<R>) -> warpkit::Result<()>,
    check: impl Fn(&[T], &[R]),
) {
    let (mut input, mut output) = (gpu.zeros(len).unwrap(), gpu.zeros(results).unwrap());
    // SAFETY: the buffers outlive the graph.
    let graph = unsafe { gpu.capture(|gpu| call(gpu, &input, &mut output)) }.unwrap();
    for seed in [0, 1, 1, 0] {
        let items = exact_items(Op::Sum, len, seed);
        gpu.stream().memcpy_htod(&items, &mut input).unwrap();
        graph.launch().unwrap();
        check(&items, &gpu.download(&output).unwrap());
    }
}
