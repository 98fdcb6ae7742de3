//! The bookkeeping, case by case. `model` holds it to a naive model under random use.

mod model;

use std::fmt::Debug;
use std::hash::{BuildHasherDefault, Hasher};

use super::tree::{ROOT, Tree};
use super::{BlockManager, NO_BLOCK, PrefixError, PrefixLayout, Prompt};
use crate::{Error, Result};

const BLOCK: usize = 3;

fn layout(blocks: usize) -> PrefixLayout {
    PrefixLayout::new(1, 1, 1, blocks).block_tokens(BLOCK).max_sequences(5).max_tokens(20)
}

fn manager(blocks: usize) -> BlockManager {
    BlockManager::new(layout(blocks)).unwrap()
}

fn prompt(tokens: impl IntoIterator<Item = u32>) -> Prompt {
    Prompt::new(b"", Vec::from_iter(tokens))
}

fn no_copy(_: u32, _: u32) -> Result<()> {
    panic!("no block is shared")
}

fn refusal<T: Debug>(result: Result<T>) -> PrefixError {
    match result {
        Err(Error::Prefix(error)) => error,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

/// Runs a prompt to its end and leaves its blocks cached.
fn serve(manager: &mut BlockManager, prompt: &Prompt) {
    let sequence = manager.start(prompt.clone()).unwrap();
    manager.commit(sequence, prompt.tokens().len()).unwrap();
    manager.release(sequence).unwrap();
}

#[test]
fn only_committed_blocks_hit_and_one_token_is_left() {
    let (mut manager, seven) = (manager(8), prompt(0..7));
    let sequence = manager.start(seven.clone()).unwrap();
    for (committed, hit) in [(0, 0), (2, 0), (5, 3), (7, 6)] {
        manager.commit(sequence, committed).unwrap();
        assert_eq!(manager.lookup(&seven), hit);
    }
    assert_eq!([6, 0].map(|len| manager.lookup(&seven.prefix(len))), [3, 0]);
}

#[test]
fn a_long_hit_ends_at_the_first_difference() {
    let mut manager = BlockManager::new(layout(100).max_tokens(300)).unwrap();
    serve(&mut manager, &prompt(0..300));
    for changed in 0..300 {
        let other = prompt((0..300).map(|token| if token == changed { 999 } else { token }));
        assert_eq!(manager.lookup(&other), changed as usize / BLOCK * BLOCK);
    }
}

#[test]
fn a_prompt_cannot_spell_a_salt_or_a_parent() {
    let mut manager = manager(8);
    serve(&mut manager, &Prompt::new(&[1, 2, 3], [4, 5, 6, 7, 8, 9]));
    assert_eq!(manager.lookup(&Prompt::new(&[1, 2, 3], [4, 5, 6, 7, 8, 9, 0])), 6);
    for salt in [&[][..], &[0], &[1, 2], &[1, 2, 3, 0]] {
        for tokens in [[1, 2, 3, 4, 5, 6, 0], [4, 5, 6, 7, 8, 9, 0], [7, 8, 9, 0, 0, 0, 0], [3, 4, 5, 6, 0, 0, 0]] {
            assert_eq!(manager.lookup(&Prompt::new(salt, tokens)), 0);
        }
    }
}

#[test]
fn equal_hashes_do_not_make_a_match() {
    #[derive(Default)]
    struct Constant;
    impl Hasher for Constant {
        fn write(&mut self, _: &[u8]) {}
        fn finish(&self) -> u64 {
            0
        }
    }

    let mut tree = Tree::<BuildHasherDefault<Constant>>::new(8, 1).unwrap();
    let prompts = [prompt([1, 1]), prompt([1, 2]), prompt([2, 1]), prompt([1, 1]).salt(1..2, b"image")];
    let ends = prompts.each_ref().map(|prompt| {
        (0..2).fold(ROOT, |parent, index| tree.reference_child(parent, prompt.content().block(index, 1)))
    });
    for (prompt, end) in prompts.iter().zip(ends) {
        assert_eq!((tree.walk(ROOT, prompt.content(), 0..2).0[1], &tree.prefix(end)), (end, prompt));
    }
    assert_eq!(tree.walk(ROOT, prompt([2, 2]).content(), 0..2).0.len(), 1);
}

#[test]
fn different_images_share_the_text_before_them() {
    let (mut manager, with) = (manager(8), |positions, image: &[u8]| prompt(0..16).salt(positions, image));
    serve(&mut manager, &with(7..11, b"cat"));
    assert_eq!(manager.lookup(&with(7..11, b"cat")), 15);
    for other in [with(7..11, b"dog"), with(8..11, b"cat"), with(7..12, b"cat"), prompt(0..16)] {
        assert_eq!(manager.lookup(&other), 6);
    }
    assert_eq!(manager.lookup(&with(12..14, b"dog").salt(7..11, b"cat")), 12);
    assert_ne!(Prompt::new(b"north", [1]).prefix(0), Prompt::new(b"south", [1]).prefix(0));
}

#[test]
fn drafts_keep_their_blocks_when_their_tokens_are_named() {
    let mut manager = manager(8);
    let sequences = [prompt([1, 2]), prompt([3, 4])].map(|prompt| manager.start(prompt).unwrap());
    assert_eq!(sequences.map(|sequence| manager.reserve(sequence, 5, no_copy).unwrap()), [2..7, 2..7]);
    assert!(manager.slot_mapping(sequences[1], 2..7).unwrap().eq([5, 12, 13, 14, 15]));
    for sequence in sequences {
        manager.extend(sequence, &[5, 6], no_copy).unwrap();
        manager.truncate(sequence, 4).unwrap();
    }
    assert_eq!(sequences.map(|sequence| manager.blocks(sequence).unwrap()), [[0, 2], [1, 4]]);
    assert_eq!(manager.stats().free_blocks, 4);
}

#[test]
fn a_prefill_picks_up_what_another_cached_meanwhile() {
    let mut manager = manager(8);
    let late = manager.open(&prompt(0..14)).unwrap();
    manager.reserve(late, 4, no_copy).unwrap();
    manager.commit(late, 4).unwrap();
    assert_eq!((manager.rematch(late).unwrap(), manager.stats().held_blocks), (4, 2));
    serve(&mut manager, &prompt(0..10));
    assert_eq!(manager.rematch(late).unwrap(), 9);
    assert_eq!(manager.reserve(late, 5, no_copy).unwrap(), 9..14);
    assert_eq!((manager.stats().hit_tokens, manager.stats().prompt_tokens), (3 + 5, 14 + 10));
}

#[test]
fn a_sliding_window_serves_a_prompt_longer_than_the_cache() {
    let (mut manager, long) = (BlockManager::new(layout(3).sliding_window(4)).unwrap(), prompt(0..19));
    let sequence = manager.open(&long).unwrap();
    for _ in 0..6 {
        let chunk = manager.reserve(sequence, 3, no_copy).unwrap();
        manager.commit(sequence, chunk.end).unwrap();
    }
    assert_eq!(manager.blocks(sequence).unwrap()[..5], [NO_BLOCK; 5]);
    assert_eq!(refusal(manager.truncate(sequence, 17)), PrefixError::BehindWindow { tokens: 17, committed: 18 });
    manager.release(sequence).unwrap();
    // The first three blocks are gone, and a hit needs only the one before it.
    assert_eq!([19, 13, 12].map(|len| manager.lookup(&long.prefix(len))), [18, 12, 0]);
}

#[test]
fn eviction_takes_old_before_new_and_tails_before_heads() {
    let (mut manager, a, b) = (manager(8), prompt([1; 7]), prompt([2; 7]));
    [&a, &b, &a].into_iter().for_each(|prompt| serve(&mut manager, prompt));
    let runs = Vec::from_iter(manager.next_evictions(3).into_iter().map(|run| (run.prompt, run.blocks.len())));
    assert_eq!(runs, [(b.prefix(6), 2), (a.prefix(6), 1)]);
    for left in [(6, 3), (6, 0), (3, 0), (0, 0)] {
        assert_eq!(manager.evict(1), 1);
        assert_eq!((manager.lookup(&a), manager.lookup(&b)), left);
    }
    assert_eq!(manager.evict(1), 0);
}

#[test]
fn refusals_name_their_cause() {
    let mut manager = manager(2);
    assert_eq!(refusal(manager.start(prompt(0..21))), PrefixError::TooLong { tokens: 21, limit: 20 });
    assert_eq!(refusal(manager.open(&prompt(0..21))), PrefixError::TooLong { tokens: 21, limit: 20 });
    assert_eq!(refusal(manager.start(prompt(0..7))), PrefixError::OutOfBlocks { needed: 3, available: 2 });
    let stale = manager.start(prompt(0..2)).unwrap();
    assert_eq!(refusal(manager.commit(stale, 3)), PrefixError::PastEnd { tokens: 3, len: 2 });
    assert!(matches!(refusal(manager.reserve(stale, usize::MAX, no_copy)), PrefixError::TooLong { .. }));
    let slots = manager.slot_mapping(stale, 1..usize::MAX).map(Iterator::count);
    assert_eq!(refusal(slots), PrefixError::NotWritable { position: 2, committed: 0, reserved: 2 });
    manager.release(stale).unwrap();
    for _ in 0..5 {
        manager.open(&prompt([])).unwrap();
    }
    assert_eq!(refusal(manager.open(&prompt([]))), PrefixError::TooManySequences { limit: 5 });
    assert_eq!(refusal(manager.release(stale)), PrefixError::UnknownSequence);
}
