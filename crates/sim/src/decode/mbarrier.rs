//! The first phase of an `mbarrier`, and the `st.async` that completes it.
//!
//! The barrier is a word that counts what is still to come, and the phase is over when that is 0:
//!
//! ```text
//! | arrivals: 32 | bytes: 32 |
//! ```

use super::decoder::Decoder;
use crate::alu;
use crate::parse::Opcode;
use crate::program::{Access, Op};
use crate::registers::Operand;

const ARRIVAL: u64 = 1 << 32;

impl Decoder<'_> {
    pub(super) fn mbarrier(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        match (opcode.take_any(&["init", "arrive", "try_wait"])?, operands) {
            ("init", &[barrier, count]) => {
                let (access, base) = self.barrier_word(opcode, barrier)?;
                let count = self.input(count, None)?;
                let word = self.temporary(alu::map1(|count: u32| u64::from(count) * ARRIVAL), &[count])?;
                self.emit(Op::Store(access), &[], &[base, word])
            }
            ("arrive", &["_", barrier, bytes]) if opcode.take("expect_tx") => {
                let (word, bytes) = (self.barrier_word(opcode, barrier)?, self.input(bytes, None)?);
                self.update(word, bytes, |word, bytes| word.wrapping_add(bytes).wrapping_sub(ARRIVAL))
            }
            ("try_wait", &[is_over, barrier, "0"]) if opcode.take("parity") => {
                let (access, base) = self.barrier_word(opcode, barrier)?;
                let (word, is_over) = (self.new_register(true)?, self.output(is_over)?);
                self.emit(Op::Load(Access { acquires: true, ..access }), &[word], &[base])?;
                self.emit(Op::Compute(alu::map1(|word: u64| word == 0)), &[is_over], &[word])
            }
            _ => None,
        }
    }

    pub(super) fn asynchronous_store(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        let &[to, value, barrier] = operands else { return None };
        opcode.take_any(&["mbarrier::complete_tx::bytes"])?;
        let value = self.input(value, opcode.ty())?;
        let (access, base) = self.access(opcode, to, 1)?;
        self.emit(Op::Store(access), &[], &[base, value])?;

        let (barrier, bytes) = (self.address(barrier)?, self.constant(access.element_bytes.into())?);
        let word = Access { element_bytes: 8, is_strong: true, offset: barrier.offset, ..access };
        self.update((word, barrier.base), bytes, u64::wrapping_sub)
    }

    fn barrier_word(&mut self, opcode: &mut Opcode, address: &str) -> Option<(Access, Operand)> {
        self.access(opcode, address, 1).map(|(access, base)| (Access { is_strong: true, ..access }, base))
    }

    fn update(&mut self, (word, base): (Access, Operand), bytes: Operand, rule: fn(u64, u64) -> u64) -> Option<()> {
        let (old, combine) = (self.output("_")?, Box::new(move |word, bytes, _| rule(word, bytes as u32 as u64)));
        self.emit(Op::Atomic(word, combine), &[old], &[base, bytes])
    }
}
