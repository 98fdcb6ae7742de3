//! The prefix cache's device side: its layout, tables and copies.

use rand::prelude::*;
use warpkit::cudarc::driver::DevicePtr;
use warpkit::kv_cache::{BlockManager, NO_BLOCK, PrefixCache, PrefixLayout, Prompt};
use warpkit::memory::{Budget, CachingPool, Pool};
use warpkit::{Error, Gpu};

use crate::support::{gpu, heap};

/// The cache's items as its layers show them, rearranged into one list for each block.
fn blocks_of(gpu: &Gpu, cache: &PrefixCache<u8>) -> Vec<Vec<u8>> {
    let layout = cache.layout();
    let items =
        Vec::from_iter((0..layout.layers).flat_map(|layer| gpu.download(&cache.layer(layer).unwrap()).unwrap()));
    let pieces = items.chunks(layout.block_tokens * layout.kv_heads * layout.head_dim);
    (0..layout.blocks)
        .map(|block| pieces.clone().skip(block).step_by(layout.blocks).flatten().copied().collect())
        .collect()
}

kernel_tests! {
    fn copies_match_the_stated_layout_at_any_size_and_alignment() {
        let (gpu, mut rng) = (gpu(), StdRng::seed_from_u64(1));
        let cases = [(1, 0), (3, 1), (16, 0), (20, 0), (80, 0), (80, 4), (1040, 1), (16 * 1025, 0)];
        for ((piece, skew), planes) in cases.into_iter().flat_map(|case| [(case, 1), (case, 2)]) {
            let layout = PrefixLayout::new(2, 1, piece, 5).planes(planes).block_tokens(1).max_tokens(4);
            let (mut cache, size) = (PrefixCache::<u8>::new(&gpu, layout).unwrap(), layout.block_items());
            let ids = |ids: &[u32]| gpu.upload(ids).unwrap();
            let host = Vec::from_iter((0..skew + 3 * size).map(|_| rng.random::<u8>()));
            let ([a, b, c], zeros) = ([0, 1, 2].map(|block| &host[skew + block * size..][..size]), &vec![0; size][..]);
            let mut packed = gpu.upload(&host).unwrap();

            cache.scatter(&packed.as_view().slice(skew..), &ids(&[4, 5, 1])).unwrap();
            assert!(blocks_of(&gpu, &cache) == [zeros, c, zeros, zeros, a], "scatter, {piece}");
            cache.clone_blocks(&ids(&[4, NO_BLOCK, 1, 4]), &ids(&[0, 1, 2, 5])).unwrap();
            assert!(blocks_of(&gpu, &cache) == [a, c, c, zeros, a], "clone, {piece}");
            cache.gather(&ids(&[3, NO_BLOCK, 0]), &mut packed.as_view_mut().slice_mut(skew..)).unwrap();
            assert!(gpu.download(&packed).unwrap() == [&host[..skew], zeros, b, a].concat(), "gather, {piece}");
            cache.clone_blocks(&ids(&[]), &ids(&[])).unwrap();
        }
    }

    fn a_fork_copies_its_last_block_on_write_and_the_tables_follow() {
        let gpu = gpu();
        let layout = PrefixLayout::new(1, 1, 1, 4).block_tokens(2).max_sequences(3).max_tokens(6);
        let mut cache = PrefixCache::<u8>::new(&gpu, layout).unwrap();
        let address = cache.tables().blocks.device_ptr(gpu.stream()).0;
        let parent = cache.start(b"", &[1, 2, 3]).unwrap();
        let written = [10, 20, 30, 0, 0, 0, 0, 0, 11, 21, 31, 0, 0, 0, 0, 0];
        gpu.stream().memcpy_htod(&written, &mut cache.layer_mut(0).unwrap().0).unwrap();
        cache.commit(parent, 3).unwrap();

        let child = cache.fork(parent).unwrap();
        assert_eq!(cache.blocks(child).unwrap(), [0, 1]);
        cache.extend(child, &[4]).unwrap();
        assert_eq!((cache.tokens(child).unwrap(), cache.uncommitted(child).unwrap()), (&[1, 2, 3, 4][..], 3..4));
        assert_eq!(blocks_of(&gpu, &cache)[2], [30, 0, 31, 0]);
        assert!(cache.fits(b"", &[1, 2, 9], 1) && !cache.fits(b"", &[1, 2, 9], 2));

        let mut tables_after = |change: &dyn Fn(&mut PrefixCache<u8>)| {
            change(&mut cache);
            cache.update_tables().unwrap();
            let tables = cache.tables();
            assert_eq!(tables.blocks.device_ptr(gpu.stream()).0, address);
            (gpu.download(&tables.blocks.slice(..6)).unwrap(), gpu.download(&tables.lengths).unwrap())
        };
        const NO: u32 = NO_BLOCK;
        assert_eq!(tables_after(&|_| ()), (vec![0, 1, NO, 0, 2, NO], vec![3, 4, 0]));
        assert_eq!(tables_after(&|cache| cache.release(parent).unwrap()), (vec![NO, NO, NO, 0, 2, NO], vec![0, 4, 0]));
    }

    fn the_tables_follow_chunks_drafts_and_the_window() {
        let gpu = gpu();
        let layout = PrefixLayout::new(1, 1, 1, 4).block_tokens(2).max_sequences(1).max_tokens(8).sliding_window(3);
        let mut cache = PrefixCache::<u8>::new(&gpu, layout).unwrap();
        let sequence = cache.open(&Prompt::new(b"", [1, 2, 3, 4])).unwrap();
        let mut table_after = |change: &dyn Fn(&mut PrefixCache<u8>) -> warpkit::Result<()>| {
            change(&mut cache).and_then(|()| cache.update_tables()).unwrap();
            (gpu.download(&cache.tables().blocks).unwrap(), gpu.download(&cache.tables().lengths).unwrap()[0])
        };
        const NO: u32 = NO_BLOCK;
        assert_eq!(table_after(&|_| Ok(())), (vec![NO; 4], 0));
        assert_eq!(table_after(&|cache| cache.reserve(sequence, 3).map(drop)), (vec![0, 1, NO, NO], 3));
        assert_eq!(table_after(&|cache| cache.reserve(sequence, 5).map(drop)), (vec![0, 1, 2, 3], 8));
        assert_eq!(table_after(&|cache| cache.extend(sequence, &[5])), (vec![0, 1, 2, 3], 8));
        assert_eq!(table_after(&|cache| cache.truncate(sequence, 5)), (vec![0, 1, 2, NO], 5));
        assert_eq!(table_after(&|cache| cache.commit(sequence, 5)), (vec![NO, 1, 2, NO], 5));
    }

    fn a_copy_is_captured_as_the_first_call_and_follows_its_ids() {
        let gpu = gpu();
        let mut cache = PrefixCache::<u8>::new(&gpu, PrefixLayout::new(1, 1, 1, 2).block_tokens(1)).unwrap();
        gpu.stream().memcpy_htod(&[1, 2, 3, 4], &mut cache.layer_mut(0).unwrap().0).unwrap();
        let (mut ids, mut packed) = (gpu.zeros(1).unwrap(), gpu.zeros(2).unwrap());
        // SAFETY: the cache and both buffers outlive the graph.
        let graph = unsafe { gpu.capture(|_| cache.gather(&ids, &mut packed)) }.unwrap();
        for (id, expected) in [(0, [1, 3]), (1, [2, 4])] {
            gpu.stream().memcpy_htod(&[id], &mut ids).unwrap();
            graph.launch().unwrap();
            assert_eq!(gpu.download(&packed).unwrap(), expected);
        }
    }

    fn bad_sizes_are_refused() {
        let (gpu, layout) = (gpu(), PrefixLayout::new(2, 1, 1, 2));
        let new = |layout| PrefixCache::<u8>::new(&gpu, layout);
        for empty in [layout.block_tokens(0), layout.planes(0), layout.sliding_window(0)] {
            assert!(matches!(new(empty), Err(Error::InvalidArgument { .. })));
        }
        assert!(matches!(new(layout.max_sequences(usize::MAX)), Err(Error::TooLarge { .. })));
        assert!(matches!(new(PrefixLayout::new(usize::MAX, 9, 9, 9)), Err(Error::OutOfMemory { .. })));
        let (mut cache, one, two) = (new(layout).unwrap(), gpu.zeros(1).unwrap(), gpu.zeros(2).unwrap());
        assert!(matches!(cache.layer(2), Err(Error::TooLarge { .. })));
        assert!(matches!(cache.gather(&one, &mut gpu.zeros(63).unwrap()), Err(Error::WrongLength { expected: 64, .. })));
        assert!(matches!(cache.clone_blocks(&one, &two), Err(Error::WrongLength { .. })));
    }
}

#[test]
fn sizes_that_outrun_the_host_give_an_error_or_cost_it_nothing() {
    let (gpu, small) = (gpu(), PrefixLayout::new(1, 1, 1, 1));
    let pool = Pool::new(CachingPool::new(gpu.stream().context(), Budget::Bytes(32 << 20)).unwrap()).unwrap();
    let gpu = gpu.with_pool(&pool).unwrap();
    heap::with_largest_allocation(16 << 20, || {
        let new = |layout| PrefixCache::<u8>::new(&gpu, layout);
        for tables in [small.max_sequences(1_000_000), small.max_sequences(1).max_tokens(i32::MAX as usize)] {
            assert!(matches!(new(tables), Err(Error::OutOfMemory { .. })));
        }
        assert!(new(small.max_sequences(1_000_000).max_tokens(1)).is_ok());
        assert!(BlockManager::new(small.max_sequences(usize::MAX)).is_ok());

        let is_refused = |error| matches!(error, Error::OutOfHostMemory { .. });
        assert!(new(PrefixLayout::new(1, 1, 1, 1 << 21).block_tokens(1).max_tokens(1)).is_err_and(is_refused));
        for layout in [PrefixLayout::new(1, 1, 1, i32::MAX as usize), small.block_tokens(i32::MAX as usize)] {
            assert!(BlockManager::new(layout).is_err_and(is_refused));
        }
    });
}
