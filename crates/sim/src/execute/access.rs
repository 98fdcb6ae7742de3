//! Loads, stores, atomics and asynchronous copies.

use std::array;

use super::shared::Touch;
use super::state::Turn;
use super::warp::PendingCopy;
use crate::alu::Combine;
use crate::fault::{Fault, FaultKind};
use crate::memory;
use crate::parse::Space;
use crate::program::{Access, Op};
use crate::registers::{Mask, Operand, lanes, lanes_where, per_lane};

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

    #[inline(always)]
    fn addresses(&self, base: Operand, access: Access) -> [u64; 32] {
        let bases = self.warp.registers.values(base);
        per_lane(|lane| bases[lane].wrapping_add_signed(access.offset))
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
        let readers = if is_uniform { active & active.wrapping_neg() } else { active };
        self.visit::<SIZE>(access, &addresses, readers, |lane, place| {
            let mut bytes = [[0; 4]; WORDS];
            bytes.as_flattened_mut()[..SIZE].copy_from_slice(place);
            (0..WORDS).for_each(|word| words[word][lane] = u32::from_le_bytes(bytes[word]));
            Touch::Read
        })?;
        if is_uniform {
            words = words.map(|row| [row[self.lane]; 32]);
        }

        // Each element is cut out and extended to the width of its register.
        let bits = usize::from(access.element_bytes) * 8;
        for (index, &output) in outputs.iter().enumerate() {
            let (word, unused) = (index * bits / 32, 32 - bits.min(32));
            let raise = unused - index * bits % 32;
            let low = match access.is_signed {
                true => per_lane(|lane| ((words[word][lane] << raise) as i32 >> unused) as u32),
                false => per_lane(|lane| words[word][lane] << raise >> unused),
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
        self.visit::<SIZE>(access, &addresses, active, |lane, place| {
            let bytes: [_; WORDS] = array::from_fn(|word| words[word][lane].to_le_bytes());
            Touch::write(place, prefix(bytes.as_flattened()))
        })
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
        let early = Mask::MAX << self.grid.random.u32(..32);
        for part in [active & early, active & !early] {
            self.visit::<SIZE>(access, &addresses, part, |lane, place| {
                let mut old = [0; 8];
                old[..SIZE].copy_from_slice(place);
                olds[lane] = u64::from_le_bytes(old);
                let touch = Touch::write(place, prefix(&combine(olds[lane], b[lane], c[lane]).to_le_bytes()));
                changed |= touch == Touch::Change;
                touch
            })?;
        }
        self.warp.registers.set_values(operands[0], active, &olds);
        if !changed {
            self.poll();
        }
        Ok(())
    }

    fn start_copies(&mut self, access: Access, operands: &[Operand], active: Mask) -> Result<(), Fault> {
        let [sources, lengths] = [operands[1], operands[2]].map(|operand| self.warp.registers.values(operand));
        let size = access.element_bytes.into();
        let readers = active & lanes_where(|lane| lengths[lane] > 0);
        self.check_alignment(&sources, readers, size)?;
        let mut data = [[0; 16]; 32];
        for lane in lanes(readers) {
            self.lane = lane;
            let len = lengths[lane];
            if len > size {
                return Err(Fault::new(FaultKind::OutOfBounds, format!("it reads {len} bytes for a copy of {size}")));
            }
            let source = self.grid.pages.locate(sources[lane], len)?;
            // SAFETY: `locate` vouches for `len` bytes, and `data` has room for them.
            unsafe { source.copy_to_nonoverlapping(data[lane].as_mut_ptr(), len as usize) };
        }
        let (addresses, groups) = (self.addresses(operands[0], access), self.warp.copies.committed);
        let copy = PendingCopy { access, lanes: active, groups, addresses, data };
        // The write may happen at any time from now on, so it is checked now as well as when it lands.
        self.write_copy(&copy, active, false)?;
        self.warp.copies.copies.push(copy);
        Ok(())
    }

    fn finish_copies(&mut self, groups_left: u32, active: Mask) -> Result<(), Fault> {
        let (mut copies, committed) = (std::mem::take(&mut self.warp.copies.copies), self.warp.copies.committed);
        for copy in &mut copies {
            let due = copy.lanes & active & lanes_where(|lane| committed[lane] - copy.groups[lane] > groups_left);
            self.write_copy(copy, due, true)?;
            copy.lanes &= !due;
        }
        copies.retain(|copy| copy.lanes != 0);
        self.warp.copies.copies = copies;
        Ok(())
    }

    fn write_copy(&mut self, copy: &PendingCopy, active: Mask, lands: bool) -> Result<(), Fault> {
        let PendingCopy { access, addresses, data, .. } = copy;
        let write = |lane: usize, place: &mut [u8]| {
            if lands {
                place.copy_from_slice(&data[lane][..place.len()]);
            }
            Touch::Change
        };
        match access.element_bytes {
            4 => self.visit::<4>(*access, addresses, active, |lane, place| write(lane, place)),
            8 => self.visit::<8>(*access, addresses, active, |lane, place| write(lane, place)),
            _ => self.visit::<16>(*access, addresses, active, |lane, place| write(lane, place)),
        }
    }

    fn prefetch(&mut self, align: u64, operands: &[Operand], active: Mask) -> Result<(), Fault> {
        let [addresses, sizes] = [operands[0], operands[1]].map(|operand| self.warp.registers.values(operand));
        self.check_alignment(&addresses, active, align)?;
        self.check_alignment(&sizes, active, align)?;
        lanes(active).try_for_each(|lane| {
            memory::visit(addresses[lane], sizes[lane], |_, _| {}).map_err(|fault| self.blame(lane, fault))
        })
    }
}

#[inline(always)]
fn prefix<const SIZE: usize>(bytes: &[u8]) -> [u8; SIZE] {
    *bytes.first_chunk().expect("an access is no larger than its registers")
}
