//! Shared memory, and the detection of races in it.
//!
//! Each word remembers its latest write and two earlier reads, dated by the cluster's clock. Each warp knows up to what
//! date barriers have ordered other threads' accesses before its own. Two accesses that no barrier orders are a race,
//! whichever happened to run first.

use fastrand::Rng;

use crate::registers::{Mask, Row, lanes};

/// One thread's access to one word. The default, dated zero, touches no bytes.
#[derive(Clone, Copy, Default)]
#[repr(align(8))]
pub struct Stamp {
    pub time: u32,
    /// The block's rank in the cluster, times 1024, plus the thread's index in the block.
    pub thread: u16,
    /// One bit for each byte.
    pub bytes: u8,
    pub is_strong: bool,
}

impl Stamp {
    pub fn rank(self) -> u32 {
        u32::from(self.thread) / 1024
    }

    fn warp(self) -> u16 {
        self.thread / 32
    }
}

/// What a warp knows to be in its past.
#[derive(Default)]
pub struct WarpOrder {
    /// Accesses dated before these, by the cluster, the block and the warp. Each is at least the one before.
    cluster: u32,
    block: u32,
    warp: u32,
    /// The same for each pair of lanes, once part of the warp has synchronised.
    pairs: Option<Box<[Row; 32]>>,
    /// Whether it has read shared memory strongly since its last fence.
    pub has_read_flag: bool,
}

impl WarpOrder {
    pub fn sync_cluster(&mut self, time: u32) {
        self.cluster = time;
        self.sync_block(time);
    }

    pub fn sync_block(&mut self, time: u32) {
        self.block = self.block.max(time);
        self.warp = self.warp.max(time);
    }

    pub fn sync_lanes(&mut self, active: Mask, members: &Row, time: u32) {
        if active == Mask::MAX && members[0] == Mask::MAX {
            self.warp = time;
            return;
        }
        let pairs = self.pairs.get_or_insert_default();
        for lane in lanes(active) {
            lanes(members[lane]).for_each(|other| pairs[lane][other] = time);
        }
    }

    /// Whether `past` is sure to come before `now`, an access by this warp.
    #[inline(always)]
    fn precedes(&self, past: Stamp, now: Stamp) -> bool {
        if past.time < self.block && past.rank() == now.rank() || past.time < self.cluster {
            return true;
        }
        let by_pair =
            |pairs: &[Row; 32]| past.time < pairs[usize::from(now.thread % 32)][usize::from(past.thread % 32)];
        past.warp() == now.warp()
            && (past.thread == now.thread || past.time < self.warp || self.pairs.as_deref().is_some_and(by_pair))
    }

    #[inline(always)]
    fn races(&self, past: Stamp, now: Stamp) -> bool {
        past.bytes & now.bytes != 0 && !(past.is_strong && now.is_strong) && !self.precedes(past, now)
    }
}

#[derive(Clone, Copy, Default)]
struct History {
    write: Stamp,
    read: Stamp,
    /// A read by another thread, and by another warp if there was one.
    other_read: Stamp,
}

/// The earlier half of a race.
pub struct Conflict {
    pub stamp: Stamp,
    pub wrote: bool,
}

pub struct SharedMemory {
    pub bytes: Vec<u8>,
    history: Vec<History>,
}

impl SharedMemory {
    pub fn new(size: u32, random: &mut Rng) -> Self {
        let mut bytes = vec![0; size as usize];
        random.fill(&mut bytes);
        Self { bytes, history: vec![History::default(); size.div_ceil(4) as usize] }
    }

    /// Records an aligned access that is in bounds. `written` is `None` for a read, and empty for an unknown value.
    #[inline(always)]
    pub fn record(
        &mut self,
        offset: usize,
        size: usize,
        written: Option<&[u8]>,
        now: Stamp,
        order: &WarpOrder,
    ) -> Result<(), Conflict> {
        let now = Stamp { bytes: if size >= 4 { 0xf } else { ((1 << size) - 1) << (offset % 4) }, ..now };
        for word in &mut self.history[offset / 4..][..size.div_ceil(4)] {
            // Threads may all write the same value, as when they raise a flag.
            if order.races(word.write, now) && written != Some(&self.bytes[offset..][..size]) {
                return Err(Conflict { stamp: word.write, wrote: true });
            }
            if written.is_some() {
                for stamp in [word.read, word.other_read] {
                    if order.races(stamp, now) {
                        return Err(Conflict { stamp, wrote: false });
                    }
                }
                word.write = now;
            } else {
                if word.read.warp() != now.warp()
                    || word.read.thread != now.thread && word.other_read.time < order.block.max(1)
                {
                    word.other_read = word.read;
                }
                word.read = now;
            }
        }
        Ok(())
    }
}
