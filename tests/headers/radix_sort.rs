//! The block's radix sort, through the kernels of `radix_sort.cu`.

use warpkit::{Order, bf16, f16, reference};

use super::harness::Kernels;
use crate::support::inputs::{Item, Pattern, assert_same_bits};

fn compile(threads: usize) -> Kernels {
    Kernels::compile(include_str!("radix_sort.cu"), threads)
}

fn check_pairs<T: Item>(kernels: &Kernels, name: &str, order: &Order) {
    let tile = kernels.tile();
    let cases = [(Pattern::Bits, tile), (Pattern::Extremes, tile - 37), (Pattern::Constant, 70), (Pattern::Bits, 0)];
    for (pattern, count) in cases {
        let keys = pattern.items::<T>(tile, 1);
        let places = Vec::from_iter(reference::argsort(&keys[..count], order).into_iter().chain(count..tile));
        let rows = kernels.run(name, &keys, count);
        assert_same_bits(&rows[0], &Vec::from_iter(places.iter().map(|&at| keys[at])), (name, pattern));
        let words = rows[1..].concat();
        let values = bytemuck::cast_slice::<T, u8>(&words).chunks(4).map(bytemuck::pod_read_unaligned::<u32>);
        assert!(values.take(tile).map(|at| at as usize).eq(places), "the values of {name}, {pattern:?}");
    }
}

fn check_block(kernels: &Kernels) {
    check_pairs::<f32>(kernels, "ascending_f32", &Order::ASCENDING);
    let keys = Pattern::Bits.items::<i32>(3 * kernels.threads - 2, 2);
    let sorted = reference::argsort(&keys, &Order::DESCENDING.bits(5..16)).into_iter().map(|at| keys[at]);
    assert!(sorted.eq(kernels.run("some_bits", &keys, keys.len())[0][..keys.len()].iter().copied()));
}

kernel_tests! {
    fn every_kind_of_key_in_one_warp() {
        let kernels = compile(32);
        check_block(&kernels);
        check_pairs::<i8>(&kernels, "ascending_i8", &Order::ASCENDING);
        check_pairs::<bf16>(&kernels, "ascending_bf16", &Order::ASCENDING);
        check_pairs::<f16>(&kernels, "descending_f16", &Order::DESCENDING);
        check_pairs::<u64>(&kernels, "descending_u64", &Order::DESCENDING);
        check_pairs::<f64>(&kernels, "descending_f64", &Order::DESCENDING);
    }

    fn smoke_fewer_threads_than_digits() {
        check_block(&Kernels { block_dim: (3, 8, 4), ..compile(96) });
    }

    fn more_threads_than_digits() {
        check_block(&Kernels { block_dim: (16, 20, 1), ..compile(320) });
    }
}
