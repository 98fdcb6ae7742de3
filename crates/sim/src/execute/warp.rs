//! Control flow inside a warp.
//!
//! Lanes that branch apart form separate paths. The path that is furthest behind runs, so paths meet and merge where
//! the branches join. Correctness never depends on that: a collective waits for its lanes, and a path that polls
//! stands aside for the others.

use std::array;

use fastrand::Rng;

use super::Turn;
use super::access::PendingCopies;
use super::shared::WarpOrder;
use crate::fault::{Fault, FaultKind};
use crate::program::{Op, Position, Program, volume};
use crate::registers::{Mask, Registers, lanes};

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// It polled in a loop, and rests until the warp's next turn.
    Resting,
    /// At a collective, for its other lanes.
    AwaitsLanes,
    /// For this barrier of the block to get past this phase.
    AwaitsBlock(u8, u32),
    AwaitsCluster,
}

#[derive(Clone, Copy)]
pub struct Path {
    pub pc: usize,
    pub lanes: Mask,
    pub state: State,
}

pub struct Warp<'a> {
    /// That of lane 0.
    pub origin: Position<'a>,
    pub registers: Registers<'a>,
    /// Each lane's local memory, one after another.
    pub local: Vec<u8>,
    /// Every path but the one that is running.
    pub paths: Vec<Path>,
    /// The lanes that exist: a block's last warp may be short.
    pub present: Mask,
    pub order: WarpOrder,
    pub copies: PendingCopies,
    /// The phase of the cluster's barrier in which it last arrived.
    pub cluster_phase: u32,
    /// Whether it has polled since it last jumped backwards.
    has_polled: bool,
}

impl<'a> Warp<'a> {
    pub fn new(program: &'a Program, origin: Position<'a>, random: &mut Rng) -> Self {
        let present = !Mask::MAX.unbounded_shl(volume(origin.shape.block) as u32 - origin.thread);
        let mut registers = Registers::new(program.register_rows, &program.constants, random.u32(..));
        for (register, read) in &program.specials {
            let row = array::from_fn(|lane| read(&Position { thread: origin.thread + lane as u32, ..origin }));
            registers.set_row(*register, 0, Mask::MAX, &row);
        }
        Self {
            origin,
            registers,
            local: vec![random.u8(1..); 32 * program.local_bytes],
            paths: vec![Path { pc: 0, lanes: present, state: State::Ready }],
            present,
            order: WarpOrder::default(),
            copies: PendingCopies::default(),
            cluster_phase: 0,
            has_polled: false,
        }
    }

    pub fn position(&self, lane: usize) -> Position<'a> {
        Position { thread: self.origin.thread + lane as u32, ..self.origin }
    }

    pub fn has_exited(&self) -> bool {
        self.paths.is_empty()
    }

    pub fn awaits_lanes(&self) -> bool {
        self.paths.iter().any(|path| path.state == State::AwaitsLanes)
    }

    /// A thread that has not exited, and where it is. One that is stuck at a collective is the likelier cause.
    pub fn first_waiter(&self) -> (Position<'a>, usize) {
        let path = self.paths.iter().find(|path| path.state == State::AwaitsLanes).unwrap_or(&self.paths[0]);
        (self.position(path.lanes.trailing_zeros() as usize), path.pc)
    }

    /// Sets lanes aside, with any that are already in the same place and state.
    pub fn park(&mut self, pc: usize, lanes: Mask, state: State) {
        match self.paths.iter_mut().find(|path| path.pc == pc && path.state == state) {
            Some(path) => path.lanes |= lanes,
            None if lanes != 0 => self.paths.push(Path { pc, lanes, state }),
            None => {}
        }
    }

    /// The index of the ready path that is furthest behind.
    fn hindmost(&self) -> Option<usize> {
        (0..self.paths.len())
            .filter(|&index| self.paths[index].state == State::Ready)
            .min_by_key(|&index| self.paths[index].pc)
    }
}

impl Turn<'_, '_> {
    /// Runs the warp for a random while, and says whether it could run at all.
    pub(super) fn run(&mut self) -> Result<bool, Fault> {
        self.wake();
        let mut jumps_left = self.grid.random.u32(1..64);
        let mut ran = false;
        while jumps_left > 0
            && let Some(index) = self.warp.hindmost()
        {
            let path = self.warp.paths.swap_remove(index);
            let meets_at = self.warp.hindmost().map_or(usize::MAX, |next| self.warp.paths[next].pc);
            self.run_path(path, meets_at, &mut jumps_left)?;
            ran = true;
        }
        Ok(ran)
    }

    /// Runs a path until it splits, waits, exits, catches up with another or has used up its backward jumps.
    fn run_path(
        &mut self,
        Path { mut pc, lanes: path, .. }: Path,
        meets_at: usize,
        jumps_left: &mut u32,
    ) -> Result<(), Fault> {
        let program = self.grid.program;
        while pc < meets_at && *jumps_left > 0 {
            let instruction = &program.code[pc];
            let operands = &instruction.operands;
            let active = match instruction.guard {
                None => path,
                Some((guard, false)) => path & self.warp.registers.ballot(guard),
                Some((guard, true)) => path & !self.warp.registers.ballot(guard),
            };
            (self.pc, self.lane) = (pc, active.trailing_zeros() as usize);
            pc += 1;
            if active == 0 {
                continue;
            }
            // Whether the active lanes go on to the next instruction. If not, they have been parked or have exited.
            let goes_on = match &instruction.op {
                Op::Compute(alu) => {
                    alu(&mut self.warp.registers, operands, active);
                    continue;
                }
                &Op::Branch(label) => {
                    let (target, state) = self.jump(program.labels[label], jumps_left);
                    if active == path && state == State::Ready {
                        pc = target;
                        continue;
                    }
                    self.warp.park(target, active, state);
                    false
                }
                Op::BranchTable(labels) => {
                    for lane in lanes(active) {
                        self.lane = lane;
                        let label = labels.get(self.warp.registers.row(operands[0], 0)[lane] as usize);
                        let label = label
                            .ok_or_else(|| Fault::new(FaultKind::OutOfBounds, "the index is past the last label"))?;
                        let (target, state) = self.jump(program.labels[*label], jumps_left);
                        self.warp.park(target, 1 << lane, state);
                    }
                    false
                }
                Op::Exit => {
                    self.cluster.blocks[self.warp.origin.rank as usize].running_threads -= active.count_ones();
                    self.grid.progressed = true;
                    false
                }
                Op::Trap => return Err(Fault::new(FaultKind::Trap, "the kernel trapped")),
                Op::ActiveMask => {
                    self.warp.registers.set_row(operands[0], 0, active, &[active; 32]);
                    true
                }
                Op::Collective(collective) => self.collective(collective, operands, active)?,
                &Op::Barrier(barrier) => self.block_barrier(barrier, operands, active)?,
                Op::ClusterArrive => self.arrive_at_cluster(active),
                Op::ClusterWait => {
                    self.warp.park(self.pc, active, State::AwaitsCluster);
                    false
                }
                access => {
                    // Other warps get a chance to see what this one has published so far.
                    if self.access(access, operands, active)? && self.grid.random.bool() {
                        *jumps_left = 0;
                    }
                    true
                }
            };
            if !goes_on {
                self.warp.park(pc, path & !active, State::Ready);
                return Ok(());
            }
        }
        self.warp.park(pc, path, State::Ready);
        Ok(())
    }

    /// Where, and in what state, lanes that jump to `target` end up.
    fn jump(&mut self, target: usize, jumps_left: &mut u32) -> (usize, State) {
        if target > self.pc {
            return (target, State::Ready);
        }
        *jumps_left = jumps_left.saturating_sub(1);
        (target, if std::mem::take(&mut self.warp.has_polled) { State::Resting } else { State::Ready })
    }

    /// Notes a read that may be part of a spin.
    pub(super) fn poll(&mut self) {
        self.warp.has_polled = true;
        self.grid.poller = Some((self.warp.position(self.lane), self.pc));
    }
}
