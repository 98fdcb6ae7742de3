//! The barriers of blocks and clusters.
//!
//! Hardware excuses threads that have exited. The simulator does not, so an early return before a barrier is a fault.

use super::state::{Arrivals, ClusterBarrier, NamedBarrier, Turn};
use super::warp::{Path, State};
use crate::fault::{Fault, FaultKind};
use crate::program::{Barrier, Op, volume};
use crate::registers::{Mask, Operand};

impl Turn<'_, '_> {
    /// Arrives, and says whether the lanes go on without waiting.
    pub(super) fn block_barrier(&mut self, kind: Barrier, operands: &[Operand], active: Mask) -> Result<bool, Fault> {
        let registers = &self.warp.registers;
        let [number, count] = [operands[1], operands[2]].map(|operand| registers.row(operand, 0)[self.lane]);
        let expected = if count == 0 { volume(self.warp.origin.shape.block) as u32 } else { count };
        let barriers = &mut self.cluster.blocks[self.warp.origin.rank as usize].barriers;
        let barrier = barriers.0.get_mut(number as usize);
        let barrier = barrier.ok_or_else(|| Fault::new(FaultKind::OutOfBounds, "a block has only 16 barriers"))?;

        let phase = barrier.phase;
        barrier.current.threads += active.count_ones();
        barrier.current.votes += (registers.ballot(operands[3]) & active).count_ones();
        if barrier.current.threads >= expected {
            self.cluster.clock += 1;
            *barrier = NamedBarrier {
                phase: phase + 1,
                current: Arrivals::default(),
                previous: barrier.current,
                completed_at: self.cluster.clock,
            };
        }
        if kind != Barrier::Arrive {
            self.warp.park(self.pc, active, State::AwaitsBlock(number as u8, phase));
        }
        Ok(kind == Barrier::Arrive)
    }

    pub(super) fn arrive_at_cluster(&mut self, active: Mask) -> bool {
        let (barrier, shape) = (&mut self.cluster.barrier, self.warp.origin.shape);
        self.warp.cluster_phase = barrier.phase;
        barrier.arrived += active.count_ones();
        if u64::from(barrier.arrived) >= volume(shape.cluster) * volume(shape.block) {
            self.cluster.clock += 1;
            *barrier = ClusterBarrier { phase: barrier.phase + 1, arrived: 0, completed_at: self.cluster.clock };
        }
        true
    }

    /// Makes ready the paths whose wait is over.
    pub(super) fn wake(&mut self) {
        // Going backwards, the paths that are moved or added have all been seen.
        for index in (0..self.warp.paths.len()).rev() {
            let path = self.warp.paths[index];
            if let Some(pc) = self.resume(path) {
                self.warp.paths.swap_remove(index);
                self.warp.park(pc, path.lanes, State::Ready);
            }
        }
    }

    /// Finishes what a path waits for, if it can be finished, and returns where the path goes on.
    fn resume(&mut self, Path { pc, lanes, state }: Path) -> Option<usize> {
        match state {
            State::Ready | State::AwaitsLanes => None,
            State::Resting => Some(pc),
            State::AwaitsCluster => (self.cluster.barrier.phase > self.warp.cluster_phase).then(|| {
                self.warp.order.sync_cluster(self.cluster.barrier.completed_at);
                pc + 1
            }),
            State::AwaitsBlock(number, phase) => {
                let barrier = self.cluster.blocks[self.warp.origin.rank as usize].barriers.0[usize::from(number)];
                (barrier.phase > phase).then(|| {
                    let (instruction, Arrivals { threads, votes }) = (&self.grid.program.code[pc], barrier.previous);
                    let result = match instruction.op {
                        Op::Barrier(Barrier::All) => (votes == threads).into(),
                        Op::Barrier(Barrier::Any) => (votes > 0).into(),
                        _ => votes,
                    };
                    self.warp.registers.set_row(instruction.operands[0], 0, lanes, &[result; 32]);
                    self.warp.order.sync_block(barrier.completed_at);
                    pc + 1
                })
            }
        }
    }
}
