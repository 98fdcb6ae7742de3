//! Shared memory, and the detection of races in it.
//!
//! Each word remembers its latest write and two earlier reads, dated by the cluster's clock. Each warp knows up to what
//! date barriers have ordered other threads' accesses before its own. Two accesses that no barrier orders are a race,
//! whichever happened to run first.

use fastrand::Rng;

use crate::registers::{Mask, Row, lanes};

/// What an access did to its bytes.
#[derive(Clone, Copy, PartialEq)]
pub enum Touch {
    Read,
    /// It wrote what was there already. Threads may all do that at once, as when they raise a flag.
    Rewrite,
    Change,
}

impl Touch {
    #[inline(always)]
    pub fn write<const SIZE: usize>(place: &mut [u8; SIZE], value: [u8; SIZE]) -> Self {
        if std::mem::replace(place, value) == value { Self::Rewrite } else { Self::Change }
    }
}

/// One thread's access to one word. From the top bit down it holds the time, whether the access is strong (volatile or
/// atomic), a bit for each byte that it touched, and the thread.
/// The default, dated zero, touches no bytes.
#[derive(Clone, Copy, Default)]
pub struct Stamp(u64);

impl Stamp {
    const BYTES: u64 = 0xf << 16;
    const STRONG: u64 = 1 << 20;

    #[inline(always)]
    pub fn new(time: u32, thread: u16, offset: usize, size: usize, is_strong: bool) -> Self {
        let bytes = if size >= 4 { 0xf } else { ((1 << size) - 1) << (offset % 4) };
        Self(u64::from(time) << 32 | (u64::from(is_strong) * Self::STRONG) | bytes << 16 | u64::from(thread))
    }

    fn time(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The block's rank in the cluster, times 1024, plus the thread's index in the block.
    pub fn thread(self) -> u16 {
        self.0 as u16
    }

    pub fn rank(self) -> u32 {
        u32::from(self.thread()) / 1024
    }

    fn warp(self) -> u16 {
        self.thread() / 32
    }
}

/// The happens-before relation, as one warp sees it: which accesses of other threads are ordered before its own.
#[derive(Default)]
pub struct WarpOrder {
    /// Accesses by the cluster, the block and the warp are ordered if they are dated before these three times. Each
    /// time is at least the one before it.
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

    /// Whether `past` is sure to come before `now`, an access by another thread of this warp.
    fn precedes(&self, past: Stamp, now: Stamp) -> bool {
        let [lane, other] = [now, past].map(|stamp| usize::from(stamp.thread() % 32));
        let horizon = match (past.rank() == now.rank(), past.warp() == now.warp()) {
            (_, true) => self.warp.max(self.pairs.as_ref().map_or(0, |pairs| pairs[lane][other])),
            (true, _) => self.block,
            _ => self.cluster,
        };
        past.time() < horizon
    }

    /// The cheap tests come first. Everything dated before `horizon` is known to be ordered.
    #[inline(always)]
    fn races(&self, past: Stamp, now: Stamp, horizon: u32) -> bool {
        let common = past.0 & now.0;
        past.time() >= horizon
            && past.thread() != now.thread()
            && common & Stamp::STRONG == 0
            && common & Stamp::BYTES != 0
            && !self.precedes(past, now)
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
    /// Whether another block has ever touched it.
    has_visitors: bool,
}

impl SharedMemory {
    pub fn new(size: u32, random: &mut Rng) -> Self {
        let mut bytes = vec![0; size as usize];
        random.fill(&mut bytes);
        Self { bytes, history: vec![History::default(); size.div_ceil(4) as usize], has_visitors: false }
    }

    /// The time before which all accesses to this memory are in a warp's past. `is_own` is for the warp's own block.
    pub fn horizon(&mut self, order: &WarpOrder, is_own: bool) -> u32 {
        self.has_visitors |= !is_own;
        (if self.has_visitors { order.cluster } else { order.block }).max(1)
    }

    /// Records an aligned access that is in bounds.
    #[inline(always)]
    pub fn record(
        &mut self,
        offset: usize,
        size: usize,
        touch: Touch,
        now: Stamp,
        horizon: u32,
        order: &WarpOrder,
    ) -> Result<(), Conflict> {
        let check =
            |stamp, wrote| if order.races(stamp, now, horizon) { Err(Conflict { stamp, wrote }) } else { Ok(()) };
        for word in &mut self.history[offset / 4..][..size.div_ceil(4)] {
            if touch != Touch::Rewrite {
                check(word.write, true)?;
            }
            if touch != Touch::Read {
                check(word.read, false)?;
                check(word.other_read, false)?;
                word.write = now;
                continue;
            }
            let latest = std::mem::replace(&mut word.read, now);
            let still_matters = latest.time() >= horizon && latest.thread() != now.thread();
            if still_matters && (latest.warp() != now.warp() || word.other_read.time() < horizon) {
                word.other_read = latest;
            }
        }
        Ok(())
    }
}
