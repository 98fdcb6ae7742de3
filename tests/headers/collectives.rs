//! The public headers, through the kernels of `collectives.cu`, which NVRTC compiles with no other include.

use super::harness::{IDENTITY, Kernels, Matrix, matrices, products};
use crate::support::inputs::Pattern;

fn compile(threads: usize) -> Kernels {
    Kernels::compile(include_str!("collectives.cu"), threads)
}

/// Four rows, from `start` on: the reduction, the inclusive scan, and the exclusive scan with its total.
#[track_caller]
fn check_reduce_and_scans(rows: &[Vec<Matrix>], start: usize, items: &[Matrix], initial: Matrix) {
    let (len, plain, started) = (items.len(), products(IDENTITY, items), products(initial, items));
    let expected = [&vec![plain[len]; len], &plain[1..], &started[..len], &vec![started[len]; len]];
    for (number, (row, expected)) in rows.iter().zip(expected).enumerate() {
        assert!(row[start..start + len] == *expected, "row {number}, over {len} items");
    }
}

fn check_order(kernels: &Kernels, name: &str, count: usize) {
    let items = Pattern::Bits.items::<u32>(count, 1);
    let (rows, mut order) = (kernels.run(name, &items, count), Vec::from_iter(0..count as u32));
    order.sort_by_key(|&at| items[at as usize] >> 27);
    let sorted = order.iter().map(|&at| items[at as usize]).chain(std::iter::repeat(0));
    assert!(rows[0].iter().copied().eq(sorted.take(kernels.tile())), "{name} of {count}");
    if kernels.threads.is_multiple_of(32) {
        order.truncate(20);
        order.resize(kernels.threads, u32::MAX);
        assert_eq!(rows[1][..kernels.threads], order, "{name} of {count}");
    }
}

fn check_warp(kernels: &Kernels) {
    let items = matrices(kernels.tile() + 1);
    for lanes in [2, 8, 32] {
        let rows = kernels.run("warp_matrices", &items, lanes);
        for start in (0..32).step_by(lanes) {
            check_reduce_and_scans(&rows[..4], start, &items[start..start + lanes], items[kernels.tile()]);
        }
        check_reduce_and_scans(&rows[4..6], 0, &items[..lanes - 1], IDENTITY);
        check_order(kernels, "warp_order", 4 * lanes - 1);
        check_order(kernels, "warp_order_in_shared", 4 * lanes - 1);
    }
}

fn check_block(kernels: &Kernels) {
    let (threads, tile) = (kernels.threads, kernels.tile());
    let (items, has_whole_warps) = (matrices(tile + 1), threads.is_multiple_of(32));
    for name in ["block_matrices", "dynamic_matrices"].into_iter().take(1 + usize::from(has_whole_warps)) {
        for count in [1, 32, 33, threads - 1, threads].map(|count| count.min(threads)) {
            let rows = kernels.run(name, &items, count);
            check_reduce_and_scans(&rows[..4], 0, &items[..threads], items[tile]);
            check_reduce_and_scans(&rows[4..8], 0, &items[..count], items[tile]);
            let (plain, started) = (products(IDENTITY, &items[..tile]), products(items[tile], &items[..tile]));
            assert_eq!([8, 9, 10].map(|row| rows[row][threads - 1]), [plain[tile], plain[tile], started[tile]]);
            assert!(rows[11] == plain[1..] && rows[12] == started[..tile]);
        }
    }
    if has_whole_warps {
        check_reduce_and_scans(&kernels.run("raking_matrices", &items, 0), 0, &items[..threads], items[tile]);
        let words = Pattern::Bits.items::<u32>(threads, 3);
        assert_eq!(
            kernels.run("raking_sums", &words, 0)[0][..threads],
            warpkit::reference::scan::<_, u32>(&words, warpkit::Op::Sum)
        );
    }

    let numbers = Vec::from_iter(Pattern::Bits.items::<i16>(threads, 2).into_iter().map(i32::from));
    let (least, sum) = (*numbers.iter().min().unwrap(), numbers.iter().sum::<i32>());
    let expected = [least, sum, numbers.iter().fold(0, |a, b| a ^ b), sum - numbers[threads - 1], sum, 1];
    assert!(
        kernels.run("block_numbers", &numbers, threads / 2).iter().map(|row| row[threads - 1]).take(6).eq(expected)
    );

    for count in [1, 7, tile / 2 + 1, tile] {
        check_order(kernels, "block_order", count);
        let pixels = Vec::from_iter((0..count).map(|i| [i as u8, (i >> 8) as u8, 1]));
        let rows = kernels.run("block_moves", &pixels, count);
        let padded = |fill| [pixels.clone(), vec![[fill; 3]; tile - count]].concat();
        assert!(rows[0] == padded(9) && rows[1] == padded(0) && rows[2].iter().rev().eq(&padded(9)), "{count} pixels");
    }
}

kernel_tests! {
    fn smoke_warps_and_their_parts() {
        let kernels = compile(32);
        check_warp(&kernels);
        check_block(&kernels);
    }

    fn blocks_and_grids_of_two_and_three_dimensions() {
        check_warp(&Kernels { block_dim: (4, 2, 4), ..compile(32) });
        check_block(&Kernels { block_dim: (5, 3, 5), ..compile(75) });

        let square = Kernels { block_dim: (16, 24, 1), ..compile(384) };
        assert_eq!(square.run("warp_counts", &[0u32], 0)[0][..384], Vec::from_iter((0..384).map(|at| at % 32 + 1)));
        check_block(&square);

        let kernels = Kernels { block_dim: (3, 8, 4), grid_dim: (2, 3, 2), ..compile(96) };
        assert_eq!(kernels.run("atomics", &[0u64], 5)[0][..6], [5 * 12 * 96, 95, 7, 1, 96, 0]);
    }

    fn smoke_a_block_that_ends_within_a_warp() {
        check_block(&compile(75));
    }

    fn a_block_of_many_warps() {
        check_block(&compile(384));
    }

    fn three_warps_atomics_and_device_algorithms_on_matrices() {
        let kernels = compile(96);
        check_block(&kernels);

        let kernels = Kernels { grid_dim: (3, 1, 1), ..kernels };
        assert_eq!(kernels.run("atomics", &[0u64], 5)[0][..6], [5 * 3 * 96, 95, 7, 1, 96, 0]);

        let (columns, items) = (1000, matrices(3000));
        let kernels = Kernels { grid_dim: (3000u32.div_ceil(3 * 96), 1, 1), shared: 8192, ..kernels };
        let expected = Vec::from_iter(items.chunks(columns).flat_map(|row| products(IDENTITY, row).split_off(1)));
        assert!(kernels.run("device_scan", &items, columns).concat()[..3000] == expected);
        assert_eq!(kernels.run("device_reduce", &items, columns)[0][..3], [999, 1999, 2999].map(|at| expected[at]));
    }
}
