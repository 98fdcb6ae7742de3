//! Head flags, differences, histograms, run-length decoding and segmented warps, through the kernels of `runs.cu`.

use rand::Rng;

use super::harness::{IDENTITY, Kernels, matrices, products};
use crate::support::inputs::{Pattern, rng};

fn compile(threads: usize) -> Kernels {
    Kernels::compile(include_str!("runs.cu"), threads)
}

fn check_adjacent(kernels: &Kernels, count: usize) {
    let items = Vec::from_iter(Pattern::Tied.items::<u32>(count + 1, 1).into_iter().map(|item| item / 4));
    let row = |fill: u32, of: &dyn Fn(usize, u32, u32) -> u32| {
        Vec::from_iter((0..kernels.tile()).map(|at| if at < count { of(at, items[at], items[at + 1]) } else { fill }))
    };
    let expected = [
        row(0, &|at, before, item| (at == 0 || before != item).into()),
        row(0, &|_, before, item| (before > item).into()),
        row(99, &|at, before, item| if at == 0 { item } else { item.wrapping_sub(before) }),
        row(99, &|_, before, item| item + 16 * before),
    ];
    assert_eq!(kernels.run("adjacent", &items, count)[..4], expected, "{count} items");
}

fn check_histogram(kernels: &Kernels, count: usize) {
    let (mut rng, mut items) = (rng(2), Vec::new());
    while items.len() < kernels.tile() {
        items.extend(vec![rng.random_range(-9..110i16); rng.random_range(1..7)]);
    }
    let rows = kernels.run("histogram", &items, count);
    for (bin, (&once, &thrice)) in rows[0][..100].iter().zip(&rows[1]).enumerate() {
        let expected = items[..count].iter().filter(|&&item| item == bin as i16).count() as i16;
        assert_eq!([once, thrice], [expected, 3 * expected], "bin {bin} of {count} items");
    }
}

fn check_decode(kernels: &Kernels, count: usize) {
    let (mut rng, tile) = (rng(3), kernels.tile());
    let values = Pattern::Bits.items::<u32>(tile, 4);
    let mut lengths = Vec::from_iter((0..tile).map(|_| [0, 0, 0, 1, 1, 5][rng.random_range(0..6)]));
    (lengths[5], lengths[tile - 1]) = (tile as u32 + 3, 2);
    let runs = values.iter().zip(&lengths[..count]);
    let expected = Vec::from_iter(runs.flat_map(|(&value, &length)| (0..length).map(move |index| (value, index))));

    let rows = kernels.run("decode", &[values, lengths].concat(), count);
    assert_eq!(rows[0][kernels.threads - 1] as usize, expected.len());
    let decoded =
        Vec::from_iter(rows[1..9].chunks(2).flat_map(|pair| pair[0].iter().copied().zip(pair[1].iter().copied())));
    let (items, rest) = decoded.split_at(expected.len());
    assert!(items == expected && rest.iter().all(|&(_, index)| index == u32::MAX), "{count} runs");
}

fn check_block(kernels: &Kernels) {
    for count in [0, 1, 7, 129, kernels.tile()] {
        check_adjacent(kernels, count);
        check_histogram(kernels, count);
        check_decode(kernels, count);
    }
}

kernel_tests! {
    fn smoke_a_block_that_ends_within_a_warp() {
        check_block(&Kernels { block_dim: (5, 3, 5), ..compile(75) });
    }

    fn smoke_whole_warps_and_their_segments() {
        let kernels = compile(64);
        check_block(&kernels);

        let items = matrices(kernels.tile() + 1);
        for heads in [0, 1, 1 << 31, u32::MAX, 0x4003_0126] {
            let rows = kernels.run("segmented", &items, heads as usize);
            let starts = Vec::from_iter((0..=64).filter(|thread| (heads | 1) >> (thread % 32) & 1 == 1));
            for segment in starts.windows(2).map(|pair| pair[0]..pair[1]) {
                let (len, values) = (segment.len(), &items[segment.clone()]);
                let (plain, started) = (products(IDENTITY, values), products(items[kernels.tile()], values));
                for (row, expected) in rows.iter().zip([&vec![plain[len]; len], &plain[1..], &started[..len]]) {
                    assert!(row[segment.clone()] == *expected, "{segment:?} of {heads:#x}");
                }
            }
        }
    }
}
