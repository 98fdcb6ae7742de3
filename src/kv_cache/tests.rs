//! The index against a model that stores, for each token, the whole history that produced it.

use rand::prelude::*;

use super::index::Index;
use super::{NO_BLOCK, PrefixLayout, Sequence};
use crate::error::PrefixError;
use crate::{Error, Result};

const BLOCK: usize = 3;

fn layout(blocks: usize) -> PrefixLayout {
    PrefixLayout::new(1, 1, 1, blocks).block_tokens(BLOCK).max_sequences(5).max_tokens(20)
}

fn refusal<T: std::fmt::Debug>(result: Result<T>) -> PrefixError {
    match result {
        Err(Error::Prefix(error)) => error,
        other => panic!("expected a refusal, got {other:?}"),
    }
}

/// Runs a prompt to its end and leaves its blocks cached.
fn serve(index: &mut Index, salt: &[u8], prompt: &[u32]) {
    let sequence = index.start(salt, prompt).unwrap();
    index.commit(sequence, prompt.len()).unwrap();
    index.release(sequence).unwrap();
}

/// A salt and the tokens up to some position: everything that attention's keys and values there depend on.
type History = (Vec<u8>, Vec<u32>);

struct Model {
    index: Index,
    blocks: Vec<[History; BLOCK]>,
    tables: Vec<u32>,
    live: Vec<(Sequence, History)>,
}

impl Model {
    fn step(&mut self, rng: &mut StdRng) -> Result<()> {
        // Two tokens make prefixes collide all the time.
        let tokens = Vec::from_iter((0..rng.random_range(0..12)).map(|_| u32::from(rng.random_bool(0.15))));
        if self.live.is_empty() || rng.random_bool(0.2) {
            let salt = vec![0; rng.random_range(0..2)];
            let fits = self.index.admit(&salt, &tokens, tokens.len()).is_ok();
            let started = self.index.start(&salt, &tokens);
            assert_eq!(started.is_ok(), fits);
            self.live.push((started?, (salt, tokens)));
            return Ok(());
        }
        let pick = rng.random_range(0..self.live.len());
        let (sequence, (salt, known)) = self.live[pick].clone();
        let position = rng.random_range(0..=known.len());
        let copy = |from: u32, to: u32| {
            self.blocks[to as usize] = self.blocks[from as usize].clone();
            Ok(())
        };
        match rng.random_range(0..8) {
            0 | 1 => {
                self.index.extend(sequence, &tokens[..tokens.len() / 3], copy)?;
                self.live[pick].1.1.extend(&tokens[..tokens.len() / 3]);
            }
            2 => self.live.push((self.index.fork(sequence, copy)?, (salt, known))),
            3 => {
                self.index.truncate(sequence, position)?;
                self.live[pick].1.1.truncate(position);
            }
            4 | 5 => self.index.release(self.live.swap_remove(pick).0)?,
            choice => {
                let row = self.index.row(sequence)?;
                for at in row.committed..known.len() {
                    self.blocks[row.blocks[at / BLOCK] as usize][at % BLOCK] = (salt.clone(), known[..=at].to_vec());
                }
                self.index.commit(sequence, if choice == 6 { position } else { known.len() })?;
            }
        }
        Ok(())
    }

    fn check(&mut self, layout: PrefixLayout) {
        let write = |positions: &[u32], values: &[u32]| {
            positions.iter().zip(values).for_each(|(&at, &value)| self.tables[at as usize] = value);
            Ok(())
        };
        self.index.write_changes(write).unwrap();
        let (mut tables, mut held) = (layout.empty_tables(), Vec::<u32>::new());
        for (sequence, (salt, tokens)) in &self.live {
            let row = self.index.row(*sequence).unwrap();
            assert_eq!((&row.tokens, row.blocks.len()), (tokens, tokens.len().div_ceil(BLOCK)));
            for at in 0..row.committed {
                let stored = &self.blocks[row.blocks[at / BLOCK] as usize][at % BLOCK];
                assert_eq!((&stored.0, &stored.1[..]), (salt, &tokens[..=at]));
            }
            tables[sequence.row() * layout.table_width()..][..row.blocks.len()].copy_from_slice(&row.blocks);
            tables[layout.max_sequences * layout.table_width() + sequence.row()] = tokens.len() as u32;
            held.extend(&row.blocks);
        }
        assert_eq!(self.tables, tables);
        held.sort_unstable();
        held.dedup();
        assert!(!held.contains(&NO_BLOCK));
        assert_eq!(self.index.stats().held_blocks, held.len());
    }
}

#[test]
fn every_sequence_reads_its_own_history() {
    for seed in 0..30 {
        let mut rng = StdRng::seed_from_u64(seed);
        let layout = layout(rng.random_range(4..20));
        let blocks = vec![Default::default(); layout.blocks];
        let mut model = Model { index: Index::new(layout), blocks, tables: layout.empty_tables(), live: Vec::new() };
        for _ in 0..1000 {
            if let Err(error) = model.step(&mut rng) {
                assert!(!matches!(
                    refusal::<()>(Err(error)),
                    PrefixError::UnknownSequence | PrefixError::PastEnd { .. }
                ));
            }
            model.check(layout);
        }
        model.live.iter().for_each(|(sequence, _)| model.index.release(*sequence).unwrap());
        model.index.evict(usize::MAX);
        let stats = model.index.stats();
        assert!(stats.hit_tokens > 0 && stats.evictions > 0);
        assert_eq!(stats.free_blocks, layout.blocks);
    }
}

#[test]
fn only_committed_blocks_hit_and_one_token_is_left() {
    let mut index = Index::new(layout(8));
    let prompt = [1, 2, 3, 4, 5, 6, 7];
    let sequence = index.start(b"", &prompt).unwrap();
    for (committed, hits) in [(0, 0), (2, 0), (5, 1), (7, 2)] {
        index.commit(sequence, committed).unwrap();
        assert_eq!(index.cached(b"", &prompt).count(), hits);
    }
    assert_eq!(index.cached(b"", &prompt[..6]).count(), 1);
    assert_eq!(index.cached(b"", &[]).count(), 0);
}

#[test]
fn a_prompt_cannot_spell_a_salt_or_a_parent() {
    let mut index = Index::new(layout(8));
    serve(&mut index, &[1, 2, 3], &[4, 5, 6, 7, 8, 9]);
    assert_eq!(index.cached(&[1, 2, 3], &[4, 5, 6, 7, 8, 9, 0]).count(), 2);
    for salt in [&[][..], &[0], &[1, 2], &[1, 2, 3, 0]] {
        for prompt in [[1, 2, 3, 4, 5, 6, 0], [4, 5, 6, 7, 8, 9, 0], [7, 8, 9, 0, 0, 0, 0], [3, 4, 5, 6, 0, 0, 0]] {
            assert_eq!(index.cached(salt, &prompt).count(), 0);
        }
    }
}

#[test]
fn eviction_takes_old_before_new_and_tails_before_heads() {
    let mut index = Index::new(layout(8));
    let (a, b) = ([1; 7], [2; 7]);
    [a, b, a].iter().for_each(|prompt| serve(&mut index, b"", prompt));
    for left in [(2, 1), (2, 0), (1, 0), (0, 0)] {
        assert_eq!(index.evict(1), 1);
        assert_eq!((index.cached(b"", &a).count(), index.cached(b"", &b).count()), left);
    }
    assert_eq!(index.evict(1), 0);
}

#[test]
fn refusals_name_their_cause() {
    let mut index = Index::new(layout(2));
    assert_eq!(refusal(index.start(b"", &[0; 21])), PrefixError::TooLong { tokens: 21, limit: 20 });
    assert_eq!(refusal(index.start(b"", &[0; 7])), PrefixError::OutOfBlocks { needed: 3, available: 2 });
    let stale = index.start(b"", &[0; 2]).unwrap();
    assert_eq!(refusal(index.commit(stale, 3)), PrefixError::PastEnd { tokens: 3, len: 2 });
    index.release(stale).unwrap();
    for _ in 0..5 {
        index.start(b"", &[]).unwrap();
    }
    assert_eq!(refusal(index.start(b"", &[])), PrefixError::TooManySequences { limit: 5 });
    assert_eq!(refusal(index.release(stale)), PrefixError::UnknownSequence);
}
