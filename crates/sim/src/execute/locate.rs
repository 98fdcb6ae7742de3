//! Checks each lane's access, and finds its bytes.

use super::shared::{Conflict, Stamp, Touch};
use super::state::Turn;
use crate::fault::{Fault, FaultKind};
use crate::parse::Space;
use crate::program::{Access, Position, RANK_SHIFT, SHARED_BASE, WINDOW_SHIFT};
use crate::registers::{Mask, lanes, lanes_where};

impl Turn<'_, '_> {
    /// Calls `visitor` with each active lane and the bytes at its address. The visitor says what it did to them.
    #[inline(always)]
    pub(super) fn visit<const SIZE: usize>(
        &mut self,
        access: Access,
        addresses: &[u64; 32],
        mut active: Mask,
        mut visitor: impl FnMut(usize, &mut [u8; SIZE]) -> Touch,
    ) -> Result<(), Fault> {
        self.check_alignment(addresses, active, SIZE as u64)?;
        // Lanes nearly always share a space and a block, so each such group gets a tight loop of its own.
        while let Some(first) = lanes(active).next() {
            self.lane = first;
            let space = if access.space == Space::Generic { Space::of_generic(addresses[first]) } else { access.space };
            let alike = |shift: u32| lanes_where(|lane| (addresses[lane] ^ addresses[first]) >> shift == 0);
            let group = match (space, access.space) {
                (Space::Shared, _) => active & alike(RANK_SHIFT),
                (_, Space::Generic) => active & alike(WINDOW_SHIFT),
                _ => active,
            };
            match space {
                Space::Global | Space::Generic => self.visit_global(addresses, group, &mut visitor)?,
                Space::Shared => self.visit_shared(access.is_strong, addresses, group, &mut visitor)?,
                Space::Local | Space::Parameter => self.visit_private(space, addresses, group, &mut visitor)?,
            }
            active &= !group;
        }
        Ok(())
    }

    pub(super) fn check_alignment(&mut self, values: &[u64; 32], active: Mask, align: u64) -> Result<(), Fault> {
        let Some(lane) = lanes(active & lanes_where(|lane| values[lane] & (align - 1) != 0)).next() else {
            return Ok(());
        };
        let what = format!("{:#x} is misaligned: it must be a multiple of {align} bytes", values[lane]);
        Err(self.blame(lane, Fault::new(FaultKind::Misaligned, what)))
    }

    #[cold]
    pub(super) fn blame(&mut self, lane: usize, fault: Fault) -> Fault {
        self.lane = lane;
        fault
    }

    #[inline(always)]
    fn visit_global<const SIZE: usize>(
        &mut self,
        addresses: &[u64; 32],
        group: Mask,
        visitor: &mut impl FnMut(usize, &mut [u8; SIZE]) -> Touch,
    ) -> Result<(), Fault> {
        let mut changed = false;
        for lane in lanes(group) {
            let place =
                self.grid.pages.locate(addresses[lane], SIZE as u64).map_err(|fault| self.blame(lane, fault))?;
            // SAFETY: `locate` vouches for the bytes until it is next called, and the borrow ends before that.
            changed |= visitor(lane, unsafe { &mut *place.cast() }) == Touch::Change;
        }
        self.grid.progressed |= changed;
        Ok(())
    }

    #[inline(always)]
    fn visit_private<const SIZE: usize>(
        &mut self,
        space: Space,
        addresses: &[u64; 32],
        group: Mask,
        visitor: &mut impl FnMut(usize, &mut [u8; SIZE]) -> Touch,
    ) -> Result<(), Fault> {
        let frame = self.grid.program.local_bytes;
        for lane in lanes(group) {
            let (name, memory) = match space {
                Space::Local => ("local", &mut self.warp.local[lane * frame..][..frame]),
                _ => ("parameter", &mut self.grid.parameters[..]),
            };
            let (offset, len) = (addresses[lane] % (1 << WINDOW_SHIFT), memory.len());
            match memory.get_mut(offset as usize..).and_then(|rest| rest.first_chunk_mut()) {
                Some(place) => visitor(lane, place),
                None => return Err(self.blame(lane, out_of_bounds(name, SIZE, offset as i32, len))),
            };
        }
        Ok(())
    }

    #[inline(always)]
    fn visit_shared<const SIZE: usize>(
        &mut self,
        is_strong: bool,
        addresses: &[u64; 32],
        group: Mask,
        visitor: &mut impl FnMut(usize, &mut [u8; SIZE]) -> Touch,
    ) -> Result<(), Fault> {
        let origin = self.warp.origin;
        let rank = match addresses[self.lane] as u32 >> RANK_SHIFT {
            0 => origin.rank,
            tag => self.check_peer(tag - 1)?,
        };
        self.warp.order.has_read_flag |= is_strong;
        let (shared, order) = (&mut self.cluster.blocks[rank as usize].shared, &self.warp.order);
        let horizon = shared.horizon(order, rank == origin.rank);
        let (time, first_thread) = (self.cluster.clock, (origin.rank * 1024 + origin.thread) as u16);
        let mut changed = false;
        for lane in lanes(group) {
            let offset = (addresses[lane] as u32 % (1 << RANK_SHIFT)).wrapping_sub(SHARED_BASE) as usize;
            let Some(place) = shared.bytes.get_mut(offset..offset + SIZE).and_then(|it| it.first_chunk_mut()) else {
                let fault = out_of_bounds("shared", SIZE, offset as i32, shared.bytes.len());
                return Err(self.blame(lane, fault));
            };
            let touch = visitor(lane, place);
            changed |= touch == Touch::Change;
            let stamp = Stamp::new(time, first_thread + lane as u16, offset, SIZE, is_strong);
            if let Err(conflict) = shared.record(offset, SIZE, touch, stamp, horizon, order) {
                return Err(self.blame(lane, race(conflict, offset, origin)));
            }
        }
        // Plain stores to shared memory are often part of a spin, and cannot end one.
        self.grid.progressed |= changed && is_strong;
        Ok(())
    }

    /// Checks that the block of this rank is sure to be running.
    fn check_peer(&self, rank: u32) -> Result<u32, Fault> {
        let (kind, problem) = match self.cluster.blocks.get(rank as usize) {
            _ if rank == self.warp.origin.rank => return Ok(rank),
            None => (FaultKind::OutOfBounds, "is not in the cluster"),
            Some(block) if block.running_threads == 0 => (FaultKind::UseAfterFree, "has exited"),
            Some(_) if self.cluster.barrier.phase == 0 => {
                (FaultKind::UseAfterFree, "may not have started: no cluster barrier has completed")
            }
            Some(_) => return Ok(rank),
        };
        Err(Fault::new(kind, format!("it touches the shared memory of the block of rank {rank}, which {problem}")))
    }
}

#[cold]
fn out_of_bounds(space: &str, size: usize, offset: i32, len: usize) -> Fault {
    let what = format!("{size} bytes are out of bounds: offset {offset} of {len} bytes of {space} memory");
    Fault::new(FaultKind::OutOfBounds, what)
}

#[cold]
fn race(Conflict { stamp, wrote }: Conflict, offset: usize, origin: Position) -> Fault {
    let other = Position { rank: stamp.rank(), thread: u32::from(stamp.thread()) % 1024, ..origin };
    let verb = if wrote { "wrote" } else { "read" };
    let what = format!("race at offset {offset} of shared memory, which {other} {verb} with no barrier since");
    Fault::new(FaultKind::Race, what)
}
