//! The state of a running launch, from the whole grid down to one warp's turn.

use fastrand::Rng;

use super::shared::SharedMemory;
use super::warp::Warp;
use crate::memory::PageCache;
use crate::program::{Position, Program};

/// What all the warps of a launch share.
pub struct Grid<'a> {
    pub program: &'a Program,
    pub parameters: Vec<u8>,
    pub pages: PageCache,
    pub random: Rng,
    /// Whether, in this round, something changed that a waiting thread could see.
    pub progressed: bool,
    /// A thread that polled in this round, and the instruction.
    pub poller: Option<(Position<'a>, usize)>,
}

pub struct Block {
    pub shared: SharedMemory,
    pub barriers: BlockBarriers,
    pub running_threads: u32,
}

/// What the warps of one cluster share.
pub struct Cluster {
    pub blocks: Vec<Block>,
    pub barrier: ClusterBarrier,
    /// Ticks at every synchronisation, and dates the accesses to shared memory.
    pub clock: u32,
}

/// One warp's turn, or time slice: all that its instructions can touch.
pub struct Turn<'t, 'a> {
    pub grid: &'t mut Grid<'a>,
    pub cluster: &'t mut Cluster,
    pub warp: &'t mut Warp<'a>,
    /// The instruction that is running, and the lane to blame for a fault.
    pub pc: usize,
    pub lane: usize,
}

impl Turn<'_, '_> {
    /// Notes a read that may be part of a spin.
    pub fn poll(&mut self) {
        self.warp.has_polled = true;
        self.grid.poller = Some((self.warp.position(self.lane), self.pc));
    }
}

#[derive(Clone, Copy, Default)]
pub struct Arrivals {
    pub threads: u32,
    /// How many of them brought a true predicate.
    pub votes: u32,
}

#[derive(Clone, Copy, Default)]
pub struct NamedBarrier {
    pub phase: u32,
    pub current: Arrivals,
    pub previous: Arrivals,
    pub completed_at: u32,
}

#[derive(Default)]
pub struct BlockBarriers(pub [NamedBarrier; 16]);

#[derive(Default)]
pub struct ClusterBarrier {
    pub phase: u32,
    pub arrived: u32,
    pub completed_at: u32,
}
