//! The state of one warp: its registers, its local memory, and where each of its lanes is in the program.

use std::array;

use fastrand::Rng;

use super::shared::WarpOrder;
use crate::program::{Access, Position, Program, volume};
use crate::registers::{Mask, Registers, Row};

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Ready,
    /// It polled in a loop, and rests until the warp's next turn.
    Resting,
    /// It waits at a collective for the other lanes.
    AwaitsLanes,
    /// It waits for the block's barrier with this number to get past this phase.
    AwaitsBlock(u8, u32),
    AwaitsCluster,
}

/// Lanes that are at the same instruction, in the same state.
#[derive(Clone, Copy)]
pub struct Path {
    pub pc: usize,
    pub lanes: Mask,
    pub state: State,
}

/// The `cp.async` of a warp that have not been waited for. They land only then, so an early read sees stale data.
#[derive(Default)]
pub struct PendingCopies {
    pub copies: Vec<PendingCopy>,
    /// How many groups each lane has committed.
    pub committed: Row,
}

/// One instruction's copies.
pub struct PendingCopy {
    pub access: Access,
    pub lanes: Mask,
    pub groups: Row,
    pub addresses: [u64; 32],
    pub data: [[u8; 16]; 32],
}

pub struct Warp<'a> {
    /// The position of lane 0.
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
    pub has_polled: bool,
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
    pub fn hindmost(&self) -> Option<usize> {
        (0..self.paths.len())
            .filter(|&index| self.paths[index].state == State::Ready)
            .min_by_key(|&index| self.paths[index].pc)
    }
}
