//! Runs a launch: a few clusters are resident at a time, and their warps take short turns in a shuffled order.
//!
//! A block outside any cluster is a cluster of one.

mod access;
mod barrier;
mod collective;
mod control_flow;
mod locate;
mod shared;
mod state;
mod warp;

use std::cell::Cell;

use fastrand::Rng;

use self::shared::SharedMemory;
use self::state::{Block, BlockBarriers, Cluster, ClusterBarrier, Grid, Turn};
use self::warp::Warp;
use crate::card::card;
use crate::fault::{Fault, FaultKind};
use crate::memory::PageCache;
use crate::program::{Position, Program, Shape, volume};

/// How many clusters of an ordinary launch run at once. It is small, so that waiting for an unstarted block deadlocks.
const RESIDENT_CLUSTERS: usize = 3;
/// A launch is given up after this many rounds in which warps polled but nothing that they could see changed.
const MAX_FRUITLESS_POLLS: u32 = 20_000;
/// The same for rounds without polling, which may be honest work that has yet to write its result.
const MAX_FRUITLESS_ROUNDS: u32 = 1_000_000;

pub struct Launch<'a> {
    pub program: &'a Program,
    pub shape: Shape,
    pub parameters: &'a [u8],
    pub is_cooperative: bool,
}

thread_local! {
    /// Counted for each thread, so that a test sees the same orders whatever runs beside it.
    static LAUNCHES: Cell<u64> = const { Cell::new(0) };
}

pub fn run(launch: &Launch) -> Result<(), Fault> {
    let mut grid = Grid {
        program: launch.program,
        parameters: launch.parameters.to_vec(),
        pages: PageCache::new(),
        random: Rng::with_seed(card().seed.rotate_left(32) ^ LAUNCHES.replace(LAUNCHES.get() + 1)),
        progressed: false,
        poller: None,
    };
    let mut unstarted = shuffled(volume(launch.shape.clusters()), &mut grid.random);
    let capacity = if launch.is_cooperative { usize::MAX } else { RESIDENT_CLUSTERS };
    let mut resident = Vec::new();
    let (mut fruitless_polls, mut fruitless_rounds) = (0, 0);
    loop {
        let starting = unstarted.by_ref().take(capacity - resident.len());
        resident.extend(starting.map(|index| start(launch, index, &mut grid.random)));
        if resident.is_empty() {
            return Ok(());
        }
        grid.random.shuffle(&mut resident);
        for (cluster, warps) in &mut resident {
            grid.run_round(cluster, warps)?;
        }
        resident.retain(|(_, warps)| !warps.is_empty());

        let poller = grid.poller.take();
        (fruitless_polls, fruitless_rounds) = match std::mem::take(&mut grid.progressed) {
            true => (0, 0),
            false => (fruitless_polls + u32::from(poller.is_some()), fruitless_rounds + 1),
        };
        if fruitless_polls > MAX_FRUITLESS_POLLS || fruitless_rounds > MAX_FRUITLESS_ROUNDS {
            let (position, pc) = poller.unwrap_or_else(|| resident[0].1[0].first_waiter());
            let hint = if unstarted.next().is_some() { " (other blocks cannot start until these finish)" } else { "" };
            let what = format!("deadlock: it spins, and no running thread writes anything{hint}");
            return Err(grid.blame(Fault::new(FaultKind::Deadlock, what), position, pc));
        }
    }
}

impl<'a> Grid<'a> {
    /// Gives each warp of a cluster one turn.
    fn run_round(&mut self, cluster: &mut Cluster, warps: &mut Vec<Warp<'a>>) -> Result<(), Fault> {
        let mut order: Vec<_> = warps.iter_mut().collect();
        self.random.shuffle(&mut order);
        let mut any_ran = false;
        for warp in order {
            let mut turn = Turn { grid: self, cluster, warp, pc: 0, lane: 0 };
            match turn.run() {
                Ok(ran) => any_ran |= ran,
                Err(fault) => return Err(turn.grid.blame(fault, turn.warp.position(turn.lane), turn.pc)),
            }
        }
        warps.retain(|warp| !warp.has_exited());
        // Only its own threads can release a cluster's barriers, so if none could run then none ever will.
        match warps.iter().min_by_key(|warp| !warp.awaits_lanes()) {
            Some(stuck) if !any_ran => {
                let (position, pc) = stuck.first_waiter();
                let what = "it waits here for threads that have exited or are waiting somewhere else";
                Err(self.blame(Fault::new(FaultKind::Divergence, what), position, pc))
            }
            _ => Ok(()),
        }
    }

    fn blame(&self, fault: Fault, position: Position, pc: usize) -> Fault {
        fault.at(format_args!("kernel {}, {position}, at `{}`", self.program.name, self.program.source[pc]))
    }
}

fn start<'a>(launch: &'a Launch, index: u64, random: &mut Rng) -> (Cluster, Vec<Warp<'a>>) {
    let Launch { program, shape, .. } = launch;
    let (size, threads) = (volume(shape.cluster) as u32, volume(shape.block) as u32);
    let (mut blocks, mut warps) = (Vec::new(), Vec::new());
    for rank in 0..size {
        let shared = SharedMemory::new(program.static_shared_bytes + shape.dynamic_shared_bytes, random);
        blocks.push(Block { shared, barriers: BlockBarriers::default(), running_threads: threads });
        for thread in (0..threads).step_by(32) {
            warps.push(Warp::new(program, Position { shape, cluster: index, rank, thread }, random));
        }
    }
    (Cluster { blocks, barrier: ClusterBarrier::default(), clock: 1 }, warps)
}

/// `0..count` in a random order, without storing it.
fn shuffled(count: u64, random: &mut Rng) -> impl Iterator<Item = u64> + use<> {
    // Each step is a bijection on the numbers below a power of two.
    let mask = count.next_power_of_two() - 1;
    let keys = [random.u64(..), random.u64(..), random.u64(..)];
    let mix = move |value: u64, key: &u64| {
        let product = value.wrapping_mul(key | 1).wrapping_add(key >> 32) & mask;
        product ^ product >> (mask.count_ones() / 2 + 1)
    };
    (0..=mask).map(move |index| keys.iter().fold(index, mix)).filter(move |&index| index < count)
}
