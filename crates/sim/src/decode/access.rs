//! Instructions that touch memory or work on addresses.

use super::decoder::Decoder;
use super::operands::elements;
use crate::alu;
use crate::parse::{Opcode, Space, literal};
use crate::program::{Access, Op, RANK_SHIFT, WINDOW_SHIFT};
use crate::registers::Operand;

impl Decoder<'_> {
    /// Takes the modifiers that every access shares.
    pub(super) fn access(&mut self, opcode: &mut Opcode, address: &str, elements: usize) -> Option<(Access, Operand)> {
        let (address, ty) = (self.address(address)?, opcode.ty()?);
        let named_space = opcode.choose(&Space::NAMES);
        let order = opcode.take_any(&["volatile", "cv", "relaxed", "acquire", "release", "acq_rel"]);
        let vector = opcode.choose(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
        opcode.ignore_hints();
        let access = Access {
            space: address.space.or(named_space).unwrap_or(Space::Generic),
            element_bytes: (ty.total_bits() / 8) as u8,
            elements: vector,
            is_signed: ty.is_signed(),
            is_strong: order.is_some(),
            acquires: matches!(order, Some("acquire" | "acq_rel")),
            offset: address.offset,
        };
        (usize::from(vector) == elements && (1..=32).contains(&(vector * access.element_bytes)))
            .then_some((access, address.base))
    }

    /// A load or a store. A third operand is a cache policy.
    pub(super) fn transfer(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        let &[first, second] = operands.first_chunk()?;
        if opcode.name == "st" && opcode.take("async") {
            self.asynchronous_store(opcode, operands)
        } else if opcode.name == "st" {
            let values = self.inputs(&elements(second), opcode.ty())?;
            let (access, base) = self.access(opcode, first, values.len())?;
            self.emit(Op::Store(access), &[], &[&[base][..], &values].concat())
        } else {
            let outputs: Vec<_> = elements(first).into_iter().map(|it| self.output(it)).collect::<Option<_>>()?;
            let (access, base) = self.access(opcode, second, outputs.len())?;
            self.emit(Op::Load(access), &outputs, &[base])
        }
    }

    pub(super) fn atomic(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        let (output, operands) = if opcode.name == "red" { (&"_", operands) } else { operands.split_first()? };
        let (address, arguments) = operands.split_first()?;
        let (output, arguments) = (self.output(output)?, self.inputs(arguments, opcode.ty())?);
        let (access, base) = self.access(opcode, address, 1)?;
        let op = Op::Atomic(Access { is_strong: true, ..access }, alu::combine(opcode)?);
        self.emit(op, &[output], &[&[base][..], &arguments].concat())
    }

    pub(super) fn asynchronous_copy(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        opcode.take_any(&["async"])?;
        if opcode.take("bulk") {
            return opcode.take_any(&["prefetch"]).and_then(|_| self.prefetch(opcode, operands));
        }
        match opcode.take_any(&["commit_group", "wait_group", "wait_all"]) {
            Some("commit_group") => return self.emit(Op::CommitCopies, &[], &[]),
            Some("wait_group") => return self.emit(Op::WaitCopies(operands.first()?.parse().ok()?), &[], &[]),
            Some(_) => {
                return self.emit(Op::CommitCopies, &[], &[]).and_then(|()| self.emit(Op::WaitCopies(0), &[], &[]));
            }
            None => {}
        }
        let has_policy = opcode.take("L2::cache_hint");
        let operands = &operands[..operands.len().checked_sub(has_policy.into())?];
        let &[to, from, size] = operands.first_chunk()?;
        opcode.take_any(&["shared", "shared::cta"]).and(opcode.take_any(&["global"]))?;
        opcode.ignore_hints();
        let element_bytes = literal(size, None).filter(|size| [4, 8, 16].contains(size))? as u8;
        let (to, from) = (self.address(to)?, self.effective_address(from)?);
        let source_size = self.input(operands.get(3).unwrap_or(&size), None)?;
        let (space, offset) = (Space::Shared, to.offset);
        let access =
            Access { space, element_bytes, elements: 1, is_signed: false, is_strong: false, acquires: false, offset };
        self.emit(Op::CopyAsync(access), &[], &[to.base, from, source_size])
    }

    pub(super) fn prefetch(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        opcode.take("global");
        opcode.ignore_hints();
        let address = self.effective_address(operands.first()?)?;
        let (size, align) = operands.get(1).map_or(("1", 1), |size| (size, 16));
        let size = self.input(size, None)?;
        self.emit(Op::Prefetch(align), &[], &[address, size])
    }

    fn effective_address(&mut self, text: &str) -> Option<Operand> {
        self.input(text.strip_prefix('[')?.strip_suffix(']')?.trim(), None)
    }

    pub(super) fn address_arithmetic(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        let (output, inputs) = operands.split_first()?;
        let (output, inputs) = (self.output(output)?, self.inputs(inputs, None)?);
        let space = opcode.choose(&Space::NAMES);
        let window = (space.unwrap_or(Space::Global) as u64) << WINDOW_SHIFT;
        let with_rank =
            |address: u64, rank: u32| address & !(0xff << RANK_SHIFT) | u64::from(rank.min(254) + 1) << RANK_SHIFT;
        let alu = match opcode.name {
            "mapa" if output.is_wide => alu::map2(with_rank),
            "mapa" => alu::each(move |[address, rank, ..]| with_rank(address, rank as u32)),
            "isspacep" => alu::each(move |[address, ..]| (Some(Space::of_generic(address)) == space).into()),
            _ if !output.is_wide => return None,
            _ => {
                let shift = if opcode.take("to") { window.wrapping_neg() } else { window };
                alu::map1(move |address: u64| address.wrapping_add(shift))
            }
        };
        self.emit(Op::Compute(alu), &[output], &inputs)
    }
}
