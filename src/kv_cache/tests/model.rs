//! Every operation, in any order, against a naive model.
//!
//! The model plays the device too: each slot stores the whole history that produced it, and is checked against the
//! history of every sequence that reads it. The model takes block numbers from the manager, and predicts all else.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use rand::prelude::*;

use super::BLOCK;
use crate::kv_cache::{BlockManager, NO_BLOCK, PrefixError, PrefixLayout, Prompt, Sequence, tables};
use crate::{Error, Result};

/// Tokens and salts. Up to some position, they are everything that the keys and values there depend on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct History {
    tenant: u8,
    images: Vec<(Range<usize>, u8)>,
    tokens: Vec<u32>,
}

impl History {
    /// There are few choices, so that prefixes coincide all the time.
    fn random(rng: &mut StdRng) -> Self {
        let images = [2..5, 6..7, 7..12].into_iter();
        let images = images.filter_map(|positions| rng.random_bool(0.1).then(|| (positions, rng.random_range(0..2))));
        Self { images: images.collect(), tenant: rng.random_range(0..2), tokens: random_tokens(rng, 16) }
    }

    fn up_to(&self, len: usize) -> Self {
        let images = self.images.iter().filter(|(positions, _)| positions.start < len).cloned().collect();
        Self { tenant: self.tenant, images, tokens: self.tokens[..len].to_vec() }
    }

    fn prompt(&self) -> Prompt {
        let text = Prompt::new(&[self.tenant], &self.tokens[..]);
        self.images.iter().rev().fold(text, |prompt, (positions, image)| prompt.salt(positions.clone(), &[*image]))
    }
}

fn random_tokens(rng: &mut StdRng, most: usize) -> Vec<u32> {
    Vec::from_iter((0..rng.random_range(0..=most)).map(|_| u32::from(rng.random_bool(0.08))))
}

#[derive(Clone)]
struct Live {
    sequence: Sequence,
    /// Its tokens past `named` are a draft, which only the device knows.
    history: History,
    named: usize,
    reserved: usize,
    written: usize,
    committed: usize,
}

type Block = [History; BLOCK];

struct Model {
    layout: PrefixLayout,
    manager: BlockManager,
    rng: StdRng,
    live: Vec<Live>,
    /// The block of each full, committed prefix that has not been evicted.
    published: HashMap<History, u32>,
    evictions: u64,
    device: Vec<Block>,
    host: HashMap<Prompt, Block>,
    tables: Vec<u32>,
    /// The rarer things that have happened.
    seen: BTreeSet<&'static str>,
}

/// What the model expects.
impl Model {
    fn first_block_needed_at(&self, position: usize) -> usize {
        let attended = |earlier: &usize| position - earlier < self.layout.sliding_window.unwrap_or(usize::MAX);
        (0..=position).find(attended).unwrap() / BLOCK
    }

    /// The longest hit on the first `len` tokens, for a sequence that has committed `committed` of them.
    fn hit(&self, history: &History, len: usize, committed: usize) -> usize {
        let is_cached = |index: usize| self.published.contains_key(&history.up_to((index + 1) * BLOCK));
        let is_hit = |&end: &usize| end % BLOCK == 0 && (self.first_block_needed_at(end)..end / BLOCK).all(is_cached);
        // Even a window that needs no earlier block needs the prefix to be known.
        let is_known = |&end: &usize| {
            let committed = self.live.iter().map(|live| live.history.up_to(live.committed));
            let mut known = committed.chain(self.published.keys().cloned());
            known.any(|other| other.tokens.len() >= end && other.up_to(end) == history.up_to(end))
        };
        (committed + 1..len).rev().filter(is_hit).find(is_known).unwrap_or(committed)
    }

    fn table(&self, live: &Live) -> &[u32] {
        self.manager.blocks(live.sequence).unwrap()
    }

    fn holders(&self, block: u32) -> usize {
        self.live.iter().filter(|live| self.table(live).contains(&block)).count()
    }

    fn is_published(&self, block: u32) -> bool {
        self.published.values().any(|&published| published == block)
    }

    fn available(&self, with_cached: bool) -> usize {
        let is_available = |&block: &u32| self.holders(block) == 0 && (with_cached || !self.is_published(block));
        (0..self.layout.blocks as u32).filter(is_available).count()
    }

    fn has_row(&self) -> bool {
        self.live.len() < self.layout.max_sequences
    }

    fn has_room(&self, history: &History, new_tokens: usize, with_cached: bool) -> bool {
        let (len, hit) = (history.tokens.len() + new_tokens, self.hit(history, history.tokens.len(), 0));
        let shared = (self.first_block_needed_at(hit)..hit / BLOCK).map(|index| history.up_to((index + 1) * BLOCK));
        let revived = shared.filter(|prefix| with_cached && self.holders(self.published[prefix]) == 0).count();
        let needed = len.div_ceil(BLOCK) - hit / BLOCK + revived;
        self.has_row() && len <= self.layout.max_tokens && needed <= self.available(with_cached)
    }

    /// Whether the reserved positions can grow from `from` to `to`, where the block at `from` may need a copy.
    fn can_grow(&self, from: usize, to: usize, is_shared: bool) -> bool {
        let copies = usize::from(is_shared && !from.is_multiple_of(BLOCK));
        let available = self.available(!self.layout.manual_eviction);
        to <= from || to <= self.layout.max_tokens && to.div_ceil(BLOCK) - from.div_ceil(BLOCK) + copies <= available
    }
}

/// The operations. Each asserts whether the manager accepts it, and changes the model only if it does.
impl Model {
    fn step(&mut self) -> Result<()> {
        if self.live.is_empty() || self.rng.random_bool(0.12) {
            return self.open();
        }
        let pick = self.rng.random_range(0..self.live.len());
        let Live { sequence, named, reserved, written, committed, .. } = self.live[pick];
        match self.rng.random_range(0..20) {
            0..3 => {
                let end = reserved + self.rng.random_range(0..7);
                self.grow(pick, end, None)
            }
            3..5 => {
                let end = named + self.rng.random_range(0..5);
                self.grow(pick, end.max(reserved), Some(end))
            }
            5 => self.fork(pick),
            6 => self.truncate(pick),
            7..9 => self.manager.release(self.live.swap_remove(pick).sequence),
            9..11 => self.rematch(pick),
            11 => self.offload(),
            12 => self.restore(pick),
            13..15 => self.write(pick),
            15 => {
                assert!(self.manager.commit(sequence, named.min(reserved) + 1).is_err());
                assert!(committed == 0 || self.manager.slot_mapping(sequence, committed - 1..reserved).is_err());
                let end = self.rng.random_range(0..=named.min(written));
                self.commit(pick, end)
            }
            _ => self.write(pick).and_then(|()| self.commit(pick, named.min(reserved))),
        }
    }

    fn open(&mut self) -> Result<()> {
        let (history, new_tokens) = (History::random(&mut self.rng), self.rng.random_range(0..8));
        let (prompt, named) = (history.prompt(), history.tokens.len());
        let hit = self.hit(&history, named, 0);
        assert_eq!(self.manager.lookup(&prompt), hit);
        assert_eq!(self.manager.fits(&prompt, new_tokens), self.has_room(&history, new_tokens, true));
        let (accepts, reserved, opened) = if self.rng.random() {
            (self.has_room(&history, 0, !self.layout.manual_eviction), named, self.manager.start(prompt))
        } else {
            (self.has_row(), hit, self.manager.open(&prompt))
        };
        assert_eq!(opened.is_ok(), accepts);
        self.live.push(Live { sequence: opened?, history, named, reserved, written: hit, committed: hit });
        Ok(())
    }

    /// Reserves up to `reserved`, by naming tokens up to `named` if that is given.
    fn grow(&mut self, pick: usize, reserved: usize, named: Option<usize>) -> Result<()> {
        let mut live = self.live[pick].clone();
        while live.history.tokens.len() < reserved {
            live.history.tokens.extend(random_tokens(&mut self.rng, 1));
        }
        let last = self.table(&live).last().copied();
        let is_shared = last.is_some_and(|block| self.holders(block) > 1 || self.is_published(block));
        let (accepts, copy_fails) = (self.can_grow(live.reserved, reserved, is_shared), self.rng.random_bool(0.1));
        let copy = |from: u32, to: u32| {
            self.device[to as usize] = self.device[from as usize].clone();
            self.seen.insert("a copy on write");
            if copy_fails { Err(Error::WrongContext) } else { Ok(()) }
        };
        let grown = match named {
            Some(named) => self.manager.extend(live.sequence, &live.history.tokens[live.named..named], copy),
            None => (self.manager.reserve(live.sequence, reserved - live.reserved, copy))
                .map(|positions| assert_eq!(positions, live.reserved..reserved)),
        };
        assert_eq!(!matches!(grown, Err(Error::Prefix(_))), accepts);
        grown.map(|()| self.live[pick] = Live { reserved, named: named.unwrap_or(live.named), ..live })
    }

    fn fork(&mut self, pick: usize) -> Result<()> {
        let parent = self.live[pick].clone();
        let accepts = self.has_row() && self.can_grow(parent.committed, parent.reserved, true);
        let child = self.manager.fork(parent.sequence, |from, to| {
            self.device[to as usize] = self.device[from as usize].clone();
            Ok(())
        });
        assert_eq!(child.is_ok(), accepts);
        child.map(|sequence| self.live.push(Live { sequence, written: parent.committed, ..parent }))
    }

    fn truncate(&mut self, pick: usize) -> Result<()> {
        let Live { sequence, named, reserved, committed, .. } = self.live[pick];
        let len = self.rng.random_range(0..=named.max(reserved) + 1);
        let in_window = len == 0 || self.first_block_needed_at(len) >= self.first_block_needed_at(committed);
        let truncated = self.manager.truncate(sequence, len);
        assert_eq!(truncated.is_ok(), len <= named.max(reserved) && in_window);
        truncated?;
        let Live { history, named, reserved, written, committed, .. } = &mut self.live[pick];
        history.tokens.truncate(len);
        [named, reserved, written, committed].into_iter().for_each(|length| *length = len.min(*length));
        Ok(())
    }

    fn rematch(&mut self, pick: usize) -> Result<()> {
        let live = self.live[pick].clone();
        let hit = self.hit(&live.history, live.named, live.committed);
        assert_eq!(self.manager.rematch(live.sequence)?, hit);
        self.seen.extend((hit > live.committed).then_some("a later hit"));
        self.live[pick] =
            Live { committed: hit, written: live.written.max(hit), reserved: live.reserved.max(hit), ..live };
        Ok(())
    }

    fn write(&mut self, pick: usize) -> Result<()> {
        let live = &mut self.live[pick];
        let positions = live.written..live.reserved;
        for (slot, position) in self.manager.slot_mapping(live.sequence, positions.clone())?.zip(positions) {
            self.device[slot as usize / BLOCK][slot as usize % BLOCK] = live.history.up_to(position + 1);
        }
        live.written = live.reserved;
        Ok(())
    }

    fn commit(&mut self, pick: usize, end: usize) -> Result<()> {
        let live = self.live[pick].clone();
        for index in live.committed / BLOCK..end / BLOCK {
            let own = self.table(&live)[index];
            let published = *self.published.entry(live.history.up_to((index + 1) * BLOCK)).or_insert(own);
            self.seen.extend((published != own).then_some("a duplicate block"));
        }
        self.manager.commit(live.sequence, end).unwrap();
        self.live[pick].committed = live.committed.max(end);
        Ok(())
    }

    fn offload(&mut self) -> Result<()> {
        let count = self.rng.random_range(0..5);
        let announced = self.next_evictions(count);
        assert_eq!(self.manager.evict(count), announced.len());
        self.evictions += announced.len() as u64;
        for (prefix, block) in announced {
            self.published.retain(|_, published| *published != block);
            self.host.insert(prefix, self.device[block as usize].clone());
        }
        Ok(())
    }

    fn restore(&mut self, pick: usize) -> Result<()> {
        let live = self.live[pick].clone();
        let end = live.reserved + BLOCK;
        if live.committed < live.reserved || end > live.named {
            return Ok(());
        }
        let Some(block) = self.host.get(&live.history.prompt().prefix(end)).cloned() else { return Ok(()) };
        self.grow(pick, end, None)?;
        self.check();
        let own = self.table(&live)[end / BLOCK - 1];
        self.device[own as usize] = block;
        self.live[pick].written = end;
        self.seen.insert("a restored block");
        self.commit(pick, end)
    }

    /// Block by block, with the prefix that each ends.
    fn next_evictions(&self, count: usize) -> Vec<(Prompt, u32)> {
        let mut blocks = Vec::new();
        for run in self.manager.next_evictions(count) {
            let ends = (0..=run.prompt.tokens().len()).rev().step_by(BLOCK);
            blocks.extend(ends.zip(run.blocks.iter().rev()).map(|(end, &block)| (run.prompt.prefix(end), block)));
        }
        blocks
    }
}

/// What must hold after every operation, accepted or not.
impl Model {
    fn check(&mut self) {
        self.check_cache();
        self.live.iter().for_each(|live| self.check_sequence(live));
        self.check_tables();
    }

    fn check_cache(&mut self) {
        // A published block that is neither cached nor held for its own prefix was evicted to make room.
        let (cached, mut published) = (self.next_evictions(usize::MAX), self.published.clone());
        published.retain(|prefix, block| {
            let index = prefix.tokens.len() / BLOCK - 1;
            let holds = |live: &Live| live.committed > index * BLOCK && self.table(live)[index] == *block;
            self.live.iter().any(holds) || cached.contains(&(prefix.prompt(), *block))
        });
        let evicted = self.published.len() - published.len();
        assert!(evicted == 0 || !self.layout.manual_eviction);
        self.seen.extend((evicted > 0).then_some("an eviction for room"));
        (self.published, self.evictions) = (published, self.evictions + evicted as u64);

        let (stats, free) = (self.manager.stats(), self.available(false));
        let unheld = self.available(true) - free;
        assert_eq!((stats.free_blocks, stats.cached_blocks, cached.len()), (free, unheld, unheld));
        assert_eq!(stats.evictions, self.evictions);
        assert!(stats.hit_tokens <= stats.prompt_tokens);
        for (prefix, &block) in &self.published {
            let start = prefix.tokens.len() - BLOCK;
            assert_eq!(self.device[block as usize], std::array::from_fn(|offset| prefix.up_to(start + offset + 1)));
        }
    }

    fn check_sequence(&self, live: &Live) {
        assert_eq!(self.manager.tokens(live.sequence).unwrap(), &live.history.tokens[..live.named]);
        assert_eq!(self.manager.uncommitted(live.sequence).unwrap(), live.committed..live.reserved);
        let (table, first) = (self.table(live), self.first_block_needed_at(live.committed));
        assert_eq!(table.len(), live.reserved.div_ceil(BLOCK));
        assert!(table.iter().enumerate().all(|(index, &block)| (block == NO_BLOCK) == (index < first)));
        for position in first * BLOCK..live.written {
            let stored = &self.device[table[position / BLOCK] as usize][position % BLOCK];
            assert_eq!(*stored, live.history.up_to(position + 1));
        }
        for block in (live.committed..live.reserved).map(|position| table[position / BLOCK]) {
            assert!(self.holders(block) == 1 && !self.is_published(block));
        }
    }

    /// The tables are sent only now and then, so that changes pile up.
    fn check_tables(&mut self) {
        if self.rng.random_bool(0.5) {
            return;
        }
        tables::changes(&self.manager.rows, self.layout).for_each(|(at, value)| self.tables[at as usize] = value);
        self.manager.rows.stale.clear();
        let (mut expected, width) = (empty_tables(self.layout), self.layout.table_width());
        for live in &self.live {
            let (row, table) = (live.sequence.row(), self.table(live));
            expected[row * width..][..table.len()].copy_from_slice(table);
            expected[self.layout.max_sequences * width + row] = live.reserved as u32;
        }
        assert_eq!(self.tables, expected);
    }
}

fn empty_tables(layout: PrefixLayout) -> Vec<u32> {
    [vec![NO_BLOCK; layout.max_sequences * layout.table_width()], vec![0; layout.max_sequences]].concat()
}

#[test]
fn every_sequence_reads_its_own_history() {
    let mut seen = BTreeSet::new();
    for seed in 0..24 {
        let mut rng = StdRng::seed_from_u64(seed);
        let layout = PrefixLayout {
            sliding_window: [None, None, Some(1), Some(3), Some(5), Some(7)][seed as usize % 6],
            manual_eviction: seed % 12 >= 6,
            ..super::layout(rng.random_range(4..20))
        };
        let mut model = Model {
            layout,
            manager: BlockManager::new(layout).unwrap(),
            rng,
            live: Vec::new(),
            published: HashMap::new(),
            evictions: 0,
            device: vec![Block::default(); layout.blocks],
            host: HashMap::new(),
            tables: empty_tables(layout),
            seen,
        };
        for _ in 0..1000 {
            if let Err(Error::Prefix(PrefixError::BehindWindow { .. })) = model.step() {
                model.seen.insert("a truncation behind the window");
            }
            model.check();
        }

        let Model { mut manager, live, .. } = model;
        live.iter().for_each(|live| manager.release(live.sequence).unwrap());
        manager.evict(usize::MAX);
        assert!(manager.stats().free_blocks == layout.blocks && manager.blocks.tree.is_empty());
        seen = model.seen;
    }
    assert_eq!(seen.len(), 6, "the runs reached only {seen:?}");
}
