//! Control flow inside a warp.
//!
//! Lanes that branch apart form separate paths. The path that is furthest behind runs, so paths meet and merge where
//! the branches join. Correctness never depends on that: a collective waits for its lanes, and a path that polls
//! stands aside for the others.

use super::state::Turn;
use super::warp::{Path, State};
use crate::fault::{Fault, FaultKind};
use crate::program::Op;
use crate::registers::lanes;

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
}
