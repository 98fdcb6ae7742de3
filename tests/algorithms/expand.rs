use rand::Rng;
use warpkit::{AnyIndex, Error, Gpu, first, reference, rows};

use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::{random_size, rng};

/// The least work of a block, in outputs. Its warps have equal shares of that.
const TILE: usize = 2048;

/// Expands the first `live` counts. The outputs are the middle of longer buffers, whose ends must stay as they are.
#[track_caller]
fn check<I: AnyIndex + Into<i128>>(gpu: &Gpu, counts: &[I], live: usize, room: usize) {
    let clamped = Vec::from_iter(counts[..live].iter().map(|&count| count.into().max(0) as usize));
    let total = clamped.iter().fold(0usize, |total, &count| total.saturating_add(count));
    let (mut owners, mut ranks): (Vec<_>, Vec<_>) = [(7, 7)]
        .into_iter()
        .chain(reference::expand(&clamped).take(room).map(|(owner, rank)| (owner as u32, rank as u32)))
        .unzip();
    owners.resize(room + 2, 7);
    ranks.resize(room + 2, 7);

    let (counts, live) = (gpu.upload(counts).unwrap(), gpu.upload(&[live as u32]).unwrap());
    let [mut all_owners, mut all_ranks, mut count] =
        [room + 2, room + 2, 1].map(|len| gpu.upload(&vec![7; len]).unwrap());
    let (mut to_owners, mut to_ranks) =
        (all_owners.slice_mut(1..room + 1).unwrap(), all_ranks.slice_mut(1..room + 1).unwrap());
    gpu.expand_into(first(&counts, &live), &mut to_owners, &mut to_ranks, &mut count).unwrap();
    assert_eq!(gpu.download_one(&count).unwrap(), u32::try_from(total).unwrap_or(u32::MAX));
    assert!(gpu.download(&all_owners).unwrap() == owners, "the owners of {total} outputs with room for {room}");
    assert!(gpu.download(&all_ranks).unwrap() == ranks, "the ranks of {total} outputs with room for {room}");
}

kernel_tests! {
    fn smoke_every_type_of_count() {
        let gpu = gpu();
        check(&gpu, &[0u32, 2, 0, 0, 5000, 1, 0], 7, 6000);
        check(&gpu, &[3i32, -1, i32::MIN, 40, 9], 4, 50);
        check(&gpu, &[1i64, -(1 << 40), 2, 1 << 32], 4, 70);
        check(&gpu, &[1u64, u64::MAX, u64::MAX, 2], 4, 70);
    }

    fn nothing_to_expand_or_no_room_still_gives_the_count() {
        let gpu = gpu();
        check::<u32>(&gpu, &[], 0, 5);
        check::<u32>(&gpu, &[], 0, 0);
        check(&gpu, &[4u32, 4], 0, 5);
        check(&gpu, &[4u32, 4], 2, 0);
    }

    fn counts_that_end_around_a_share() {
        let gpu = gpu();
        for edge in TILE - 2..=TILE + 1 {
            check(&gpu, &[edge as u32, 3], 2, 2 * TILE);
            check(&gpu, &[&vec![0u32; edge][..], &[2], &vec![0; 2 * TILE], &[1]].concat(), edge + 2 * TILE + 2, 9);
            check(&gpu, &vec![1u32; edge], edge, edge - 1);
        }
    }

    fn random_counts_of_a_power_law() {
        let (gpu, mut rng) = (gpu(), rng(21));
        for _ in 0..25 {
            let (len, bits, empty) = (random_size(&mut rng, 0.0..12.0), rng.random_range(0.5..13.0), rng.random());
            let mut count = |_| {
                let count = (1.0 / rng.random::<f64>()).min(2f64.powf(bits)) as u32;
                if rng.random_bool(empty) { 0 } else { count }
            };
            let counts = Vec::from_iter((0..len).map(&mut count));
            let total = counts.iter().sum::<u32>() as usize;
            check(&gpu, &counts, rng.random_range(len / 2..=len), rng.random_range(total / 2..=2 * total));
        }
    }

    fn shares_grow_with_the_work() {
        let gpu = gpu();
        let multiprocessors = warpkit::cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        let most_blocks = 8 * gpu.stream().context().attribute(multiprocessors).unwrap() as usize;
        check(&gpu, &vec![TILE as u32 - 9; most_blocks + 9], most_blocks + 9, (most_blocks + 9) * TILE);
    }

    fn ranks_can_be_left_out() {
        let gpu = gpu();
        let [mut owners, mut none, mut count] = [3, 0, 1].map(|len| gpu.zeros(len).unwrap());
        gpu.expand_into(&gpu.upload(&[1, 0, 2]).unwrap(), &mut owners, &mut none, &mut count).unwrap();
        assert_eq!(gpu.download(&owners).unwrap(), [0, 2, 2]);
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let [counts, mut four, mut two, mut one] = [4, 4, 2, 1].map(|len| gpu.zeros::<u32>(len).unwrap());
        assert_refused(gpu.expand(rows(&counts, 2), 4), "a column");
        assert_refused(gpu.expand_into(&counts, &mut four, &mut two, &mut one), "the ranks");
        assert_refused(gpu.expand_into(&counts, &mut four, &mut gpu.zeros(4).unwrap(), &mut two), "the count");
        assert!(matches!(gpu.expand(&counts, usize::MAX), Err(Error::TooLarge { .. })));
    }
}
