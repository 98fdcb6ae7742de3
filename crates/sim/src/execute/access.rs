//! Loads, stores, atomics and asynchronous copies.

use std::array;

use super::Turn;
use super::shared::{Conflict, Stamp};
use crate::alu::Combine;
use crate::fault::{Fault, FaultKind};
use crate::memory;
use crate::parse::Space;
use crate::program::{Access, Op, Position, RANK_SHIFT, SHARED_BASE, WINDOW_SHIFT};
use crate::registers::{Mask, Operand, Row, lanes};

/// The `cp.async` of a warp that have not been waited for. They land only then, so an early read sees stale data.
#[derive(Default)]
pub struct PendingCopies {
    copies: Vec<PendingCopy>,
    /// How many groups each lane has committed.
    committed: Row,
}

struct PendingCopy {
    lane: usize,
    group: u32,
    access: Access,
    address: u64,
    data: [u8; 16],
}

/// Calls a method whose const parameters are the size of an access, in bytes and in words.
macro_rules! sized {
    ($access:expr, $turn:ident.$method:ident $arguments:tt) => {
        match $access.element_bytes * $access.elements {
            1 => $turn.$method::<1, 1> $arguments,
            2 => $turn.$method::<2, 1> $arguments,
            4 => $turn.$method::<4, 1> $arguments,
            8 => $turn.$method::<8, 2> $arguments,
            16 => $turn.$method::<16, 4> $arguments,
            _ => $turn.$method::<32, 8> $arguments,
        }
    };
}

impl Turn<'_, '_> {
    /// Runs a memory instruction, and says whether it is one through which blocks talk to each other.
    pub(super) fn access(&mut self, op: &Op, operands: &[Operand], active: Mask) -> Result<bool, Fault> {
        match *op {
            Op::Load(access) => sized!(access, self.load(access, operands, active))?,
            Op::Store(access) => sized!(access, self.store(access, operands, active))?,
            Op::Atomic(access, ref combine) => match access.element_bytes {
                2 => self.atomic::<2>(access, combine, operands, active)?,
                4 => self.atomic::<4>(access, combine, operands, active)?,
                _ => self.atomic::<8>(access, combine, operands, active)?,
            },
            Op::CopyAsync(access) => self.start_copies(access, operands, active)?,
            Op::CommitCopies => lanes(active).for_each(|lane| self.warp.copies.committed[lane] += 1),
            Op::WaitCopies(groups_left) => self.finish_copies(groups_left, active)?,
            Op::Prefetch(align) => self.prefetch(align, operands, active)?,
            Op::Sleep => self.poll(),
            Op::Fence => self.acquire(),
            _ => unreachable!("the caller runs every other instruction"),
        }
        let (Op::Load(access) | Op::Store(access) | Op::Atomic(access, _)) = op else { return Ok(false) };
        if access.acquires {
            self.acquire();
        }
        Ok(access.is_strong && access.space != Space::Shared)
    }

    /// A flag in shared memory may hand data over. Which data is not tracked: everything so far counts as ordered.
    fn acquire(&mut self) {
        if std::mem::take(&mut self.warp.order.has_read_flag) {
            self.cluster.clock += 1;
            self.warp.order.sync_cluster(self.cluster.clock);
        }
    }

    fn addresses(&self, base: Operand, access: Access) -> [u64; 32] {
        self.warp.registers.values(base).map(|address| address.wrapping_add_signed(access.offset))
    }

    fn load<const SIZE: usize, const WORDS: usize>(
        &mut self,
        access: Access,
        operands: &[Operand],
        active: Mask,
    ) -> Result<(), Fault> {
        let (outputs, base) = (&operands[..access.elements.into()], operands[usize::from(access.elements)]);
        let addresses = self.addresses(base, access);
        let is_uniform = access.space == Space::Parameter && base.is_constant;
        if access.is_strong {
            self.poll();
        }
        let mut words = [[0; 32]; WORDS];
        for lane in lanes(if is_uniform { active & active.wrapping_neg() } else { active }) {
            let mut bytes = [[0; 4]; WORDS];
            bytes.as_flattened_mut()[..SIZE].copy_from_slice(self.locate::<SIZE>(
                access,
                lane,
                addresses[lane],
                None,
            )?);
            (0..WORDS).for_each(|word| words[word][lane] = u32::from_le_bytes(bytes[word]));
        }
        if is_uniform {
            words = words.map(|row| [row[self.lane]; 32]);
        }

        // Each element is cut out and extended to the width of its register.
        let bits = usize::from(access.element_bytes) * 8;
        for (index, &output) in outputs.iter().enumerate() {
            let (word, unused) = (index * bits / 32, 32 - bits.min(32));
            let raise = unused - index * bits % 32;
            let low = match access.is_signed {
                true => words[word].map(|it| ((it << raise) as i32 >> unused) as u32),
                false => words[word].map(|it| it << raise >> unused),
            };
            self.warp.registers.set_row(output, 0, active, &low);
            if output.is_wide {
                let high = if bits == 64 {
                    words[word + 1]
                } else {
                    low.map(|it| (it as i32 >> 31) as u32 * u32::from(access.is_signed))
                };
                self.warp.registers.set_row(output, 1, active, &high);
            }
        }
        Ok(())
    }

    fn store<const SIZE: usize, const WORDS: usize>(
        &mut self,
        access: Access,
        operands: &[Operand],
        active: Mask,
    ) -> Result<(), Fault> {
        let mut words = [[0; 32]; WORDS];
        let bits = usize::from(access.element_bytes) * 8;
        for (index, &input) in operands[1..][..access.elements.into()].iter().enumerate() {
            let (word, unused, [low, high]) = (index * bits / 32, 32 - bits.min(32), self.warp.registers.halves(input));
            words[word] =
                array::from_fn(|lane| words[word][lane] | low[lane] << unused >> (unused - index * bits % 32));
            if bits == 64 {
                words[word + 1] = *high;
            }
        }

        let addresses = self.addresses(operands[0], access);
        for lane in lanes(active) {
            let bytes: [_; WORDS] = array::from_fn(|word| words[word][lane].to_le_bytes());
            let bytes = &bytes.as_flattened()[..SIZE];
            let place = self.locate::<SIZE>(access, lane, addresses[lane], Some(bytes))?;
            let changes = place != bytes;
            place.copy_from_slice(bytes);
            // Plain stores to shared or local memory are often part of a spin, and cannot end one.
            self.grid.progressed |=
                changes && (access.is_strong || matches!(access.space, Space::Global | Space::Generic));
        }
        Ok(())
    }

    fn atomic<const SIZE: usize>(
        &mut self,
        access: Access,
        combine: &Combine,
        operands: &[Operand],
        active: Mask,
    ) -> Result<(), Fault> {
        let addresses = self.addresses(operands[1], access);
        let [b, c] = [operands[2], operands[3]].map(|operand| self.warp.registers.values(operand));
        let (mut olds, mut changed) = ([0; 32], false);
        // Hardware promises no order among the lanes.
        let first = self.grid.random.u32(..32);
        for lane in lanes(active.rotate_right(first)).map(|lane| (lane + first as usize) % 32) {
            let place = self.locate::<SIZE>(access, lane, addresses[lane], Some(&[]))?;
            let mut old = [0; 8];
            old[..SIZE].copy_from_slice(place);
            olds[lane] = u64::from_le_bytes(old);
            let new = combine(olds[lane], b[lane], c[lane]);
            place.copy_from_slice(&new.to_le_bytes()[..SIZE]);
            changed |= new != olds[lane];
        }
        self.warp.registers.set_values(operands[0], active, &olds);
        if changed {
            self.grid.progressed = true;
        } else {
            self.poll();
        }
        Ok(())
    }

    fn start_copies(&mut self, access: Access, operands: &[Operand], active: Mask) -> Result<(), Fault> {
        let (targets, sources) = (self.addresses(operands[0], access), self.warp.registers.values(operands[1]));
        let size = usize::from(access.element_bytes);
        for lane in lanes(active) {
            self.lane = lane;
            let mut data = [0; 16];
            let wanted = self.warp.registers.row(operands[2], 0)[lane] as usize;
            if wanted > size {
                return Err(Fault::new(
                    FaultKind::OutOfBounds,
                    format!("it reads {wanted} bytes for a copy of {size}"),
                ));
            } else if wanted > 0 {
                check_alignment(sources[lane], size)?;
                let source = self.grid.pages.locate(sources[lane], wanted as u64)?;
                // SAFETY: `locate` vouches for `wanted` bytes, and `data` has room for them.
                unsafe { source.copy_to_nonoverlapping(data.as_mut_ptr(), wanted) };
            }
            // The write may happen at any time from now on, so it is checked now as well as when it lands.
            check_alignment(targets[lane], size)?;
            self.locate_shared(access, targets[lane] as u32, size, Some(&[]))?;
            let group = self.warp.copies.committed[lane];
            self.warp.copies.copies.push(PendingCopy { lane, group, access, address: targets[lane], data });
        }
        Ok(())
    }

    fn finish_copies(&mut self, groups_left: u32, active: Mask) -> Result<(), Fault> {
        let (mut copies, committed) = (std::mem::take(&mut self.warp.copies.copies), self.warp.copies.committed);
        for copy in copies
            .extract_if(.., |copy| active >> copy.lane & 1 != 0 && committed[copy.lane] - copy.group > groups_left)
        {
            self.lane = copy.lane;
            let data = &copy.data[..copy.access.element_bytes.into()];
            let place = self.locate_shared(copy.access, copy.address as u32, data.len(), Some(&[]))?;
            place.copy_from_slice(data);
        }
        self.warp.copies.copies = copies;
        Ok(())
    }

    fn prefetch(&mut self, align: u64, operands: &[Operand], active: Mask) -> Result<(), Fault> {
        let [addresses, sizes] = [operands[0], operands[1]].map(|operand| self.warp.registers.values(operand));
        for lane in lanes(active) {
            self.lane = lane;
            check_alignment(addresses[lane], align as usize)?;
            if sizes[lane] % align != 0 {
                return Err(Fault::new(
                    FaultKind::Misaligned,
                    format!("the size {} is not a multiple of {align}", sizes[lane]),
                ));
            }
            memory::visit(addresses[lane], sizes[lane], |_, _| {})?;
        }
        Ok(())
    }

    /// Checks one lane's access and finds its bytes. `written` is as for [`super::shared::SharedMemory::record`].
    #[inline(always)]
    fn locate<const SIZE: usize>(
        &mut self,
        access: Access,
        lane: usize,
        address: u64,
        written: Option<&[u8]>,
    ) -> Result<&mut [u8; SIZE], Fault> {
        self.lane = lane;
        check_alignment(address, SIZE)?;
        let (space, offset) = match access.space {
            Space::Generic => (Space::of_generic(address), address % (1 << WINDOW_SHIFT)),
            space => (space, address),
        };
        let (name, memory) = match space {
            Space::Global | Space::Generic => {
                // SAFETY: `locate` vouches for the bytes until it is next called, which this borrow of `self` prevents.
                return Ok(unsafe { &mut *self.grid.pages.locate(address, SIZE as u64)?.cast() });
            }
            Space::Shared => {
                return Ok(self
                    .locate_shared(access, offset as u32, SIZE, written)?
                    .try_into()
                    .expect("it has SIZE bytes"));
            }
            Space::Parameter => ("parameter", &mut self.grid.parameters[..]),
            Space::Local => {
                let frame = self.grid.program.local_bytes;
                ("local", &mut self.warp.local[lane * frame..][..frame])
            }
        };
        let len = memory.len();
        let place = memory.get_mut(offset as usize..).and_then(|rest| rest.first_chunk_mut());
        place.ok_or_else(|| out_of_bounds(name, SIZE, offset as i64, len))
    }

    #[inline(always)]
    fn locate_shared(
        &mut self,
        access: Access,
        address: u32,
        size: usize,
        written: Option<&[u8]>,
    ) -> Result<&mut [u8], Fault> {
        let origin = self.warp.origin;
        let rank = match address >> RANK_SHIFT {
            0 => origin.rank,
            tag => self.check_peer(tag - 1)?,
        };
        let shared = &mut self.cluster.blocks[rank as usize].shared;
        let offset = (address % (1 << RANK_SHIFT)).wrapping_sub(SHARED_BASE) as usize;
        if offset + size > shared.bytes.len() {
            return Err(out_of_bounds("shared", size, (offset as i32).into(), shared.bytes.len()));
        }
        let thread = (origin.rank * 1024 + origin.thread) as u16 + self.lane as u16;
        let stamp = Stamp { time: self.cluster.clock, thread, bytes: 0, is_strong: access.is_strong };
        self.warp.order.has_read_flag |= access.is_strong;
        match shared.record(offset, size, written, stamp, &self.warp.order) {
            Ok(()) => Ok(&mut shared.bytes[offset..][..size]),
            Err(conflict) => Err(race(conflict, offset, origin)),
        }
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

#[inline(always)]
fn check_alignment(address: u64, size: usize) -> Result<(), Fault> {
    #[cold]
    fn misaligned(address: u64, size: usize) -> Fault {
        Fault::new(FaultKind::Misaligned, format!("{address:#x} is misaligned for an access of {size} bytes"))
    }
    if address & (size as u64 - 1) == 0 { Ok(()) } else { Err(misaligned(address, size)) }
}

#[cold]
fn out_of_bounds(space: &str, size: usize, offset: i64, len: usize) -> Fault {
    Fault::new(
        FaultKind::OutOfBounds,
        format!("{size} bytes are out of bounds: offset {offset} of {len} bytes of {space} memory"),
    )
}

#[cold]
fn race(Conflict { stamp, wrote }: Conflict, offset: usize, origin: Position) -> Fault {
    let other = Position { rank: stamp.rank(), thread: u32::from(stamp.thread) % 1024, ..origin };
    let verb = if wrote { "wrote" } else { "read" };
    Fault::new(
        FaultKind::Race,
        format!("race at offset {offset} of shared memory, which {other} {verb} with no barrier since"),
    )
}
