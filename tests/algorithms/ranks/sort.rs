//! The sort across ranks.

use warpkit::{Order, bf16, reference};

use super::{SPLITS, Shard, on_each_rank};
use crate::support::inputs::{Item, Pattern, assert_same_bits};

/// Sorts the keys alone, and then with their indices.
fn check<K: Item>(pattern: Pattern, split: &[usize], order: Order) {
    let len = split.iter().sum();
    let (keys, places) = (pattern.items::<K>(len, 4), Vec::from_iter(0..len as u64));
    let shares = on_each_rank(split.len(), |group| {
        let (gpu, own) = (group.gpu(), Shard::new(group, split, &keys, keys[0]).columns);
        let (keys, places) = (gpu.upload(&keys[own.clone()]).unwrap(), gpu.upload(&places[own.clone()]).unwrap());
        let alone = group.plan_sort::<K, ()>(own.len(), order.clone()).unwrap();
        let paired = group.plan_sort::<K, u64>(own.len(), order.clone()).unwrap();
        let [mut sorted, mut sorted_too] = [(); 2].map(|()| gpu.zeros(alone.share()).unwrap());
        let mut indices = gpu.zeros(paired.share()).unwrap();

        let before = group.traffic().collectives;
        alone.run(&keys, &mut sorted).unwrap();
        assert_eq!(group.traffic().collectives - before, size_of::<K>() as u64 + 2);
        paired.run_pairs(&keys, &places, &mut sorted_too, &mut indices).unwrap();
        group.wait().unwrap();
        let sorted = gpu.download(&sorted).unwrap();
        assert_same_bits(&gpu.download(&sorted_too).unwrap(), &sorted, split);
        assert!(sorted.len().abs_diff(len / split.len()) <= 1, "a share of {} on {split:?}", sorted.len());
        (sorted, gpu.download(&indices).unwrap())
    });
    let (sorted, indices): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
    let expected = reference::argsort(&keys, &order);
    assert_eq!(indices.concat(), Vec::from_iter(expected.iter().map(|&at| at as u64)), "{pattern:?} on {split:?}");
    assert_same_bits(&sorted.concat(), &Vec::from_iter(expected.iter().map(|&at| keys[at])), split);
}

kernel_tests! {
    fn smoke_a_sort_on_three_ranks() {
        check::<f32>(Pattern::Extremes, SPLITS[2], Order::ASCENDING);
    }

    fn any_keys_end_stably_sorted_and_evenly_shared() {
        for split in SPLITS {
            check::<u32>(Pattern::Constant, split, Order::ASCENDING);
            check::<bf16>(Pattern::Bits, split, Order::DESCENDING);
            check::<i64>(Pattern::Descending, split, Order::ASCENDING);
            check::<u8>(Pattern::Tied, split, Order::DESCENDING.bits(1..3));
        }
    }

    fn fewer_items_than_ranks_and_shards_of_several_tiles() {
        check::<u16>(Pattern::Bits, &[0, 2, 0, 1, 0], Order::ASCENDING);
        check::<f64>(Pattern::Bell, &[9000, 3, 12_000], Order::ASCENDING);
    }

    fn each_item_is_sent_at_most_once() {
        const LEN: usize = 8000;
        on_each_rank(2, |group| {
            // Every key belongs on the other rank.
            let keys = group.gpu().upload(&vec![1 - group.rank() as u32; LEN]).unwrap();
            let (plan, before) = (group.plan_sort::<u32, ()>(LEN, Order::ASCENDING).unwrap(), group.traffic());
            plan.run(&keys, &mut group.gpu().zeros(LEN).unwrap()).unwrap();
            let (splitters, bounds) = (4 * 2 * 256 * 8, 2 * 2 * 8);
            assert_eq!(group.traffic().bytes_sent - before.bytes_sent, 4 * LEN as u64 + splitters + bounds);
        });
    }
}
