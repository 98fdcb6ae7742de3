//! The eviction queue.

#[derive(Clone, Copy, Debug)]
struct Link {
    older: u32,
    newer: u32,
}

/// A queue of block numbers from which any member can leave in constant time: a ring of links around a sentinel.
#[derive(Debug)]
pub struct Lru {
    links: Vec<Link>,
    sentinel: u32,
    len: usize,
}

impl Lru {
    pub fn new(blocks: u32) -> Self {
        Self { links: vec![Link { older: blocks, newer: blocks }; blocks as usize + 1], sentinel: blocks, len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push_newest(&mut self, block: u32) {
        self.join(self.links[self.sentinel as usize].older, block);
        self.join(block, self.sentinel);
        self.len += 1;
    }

    pub fn remove(&mut self, block: u32) {
        let Link { older, newer } = self.links[block as usize];
        self.join(older, newer);
        self.len -= 1;
    }

    pub fn pop_oldest(&mut self) -> Option<u32> {
        let oldest = self.links[self.sentinel as usize].newer;
        (oldest != self.sentinel).then(|| {
            self.remove(oldest);
            oldest
        })
    }

    fn join(&mut self, older: u32, newer: u32) {
        self.links[older as usize].newer = newer;
        self.links[newer as usize].older = older;
    }
}
