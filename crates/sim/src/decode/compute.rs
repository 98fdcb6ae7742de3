//! Arithmetic instructions. Those with several outputs become several steps with one output each.

use super::decoder::Decoder;
use super::operands::elements;
use crate::alu;
use crate::parse::{Opcode, Type};
use crate::program::Op;
use crate::registers::Operand;

impl Decoder<'_> {
    pub(super) fn compute(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        let (&output, inputs) = operands.split_first()?;
        let ty = opcode.ty()?;
        match (opcode.name, inputs) {
            ("mov", [input]) if output.starts_with('{') => return self.unpack(ty, output, input),
            ("mov", [input]) if input.starts_with('{') => return self.pack(ty, output, input),
            _ => {}
        }
        let inputs = self.inputs(inputs, Some(ty))?;
        if opcode.name == "setp" {
            return self.set_predicates(opcode, output, &inputs);
        }
        let output = self.output(output)?;
        let (carries_in, carries_out) = (matches!(opcode.name, "addc" | "subc" | "madc"), opcode.take("cc"));
        if carries_in || carries_out {
            return self.with_carry(opcode, output, inputs, carries_in, carries_out);
        }
        match (opcode.name, &inputs[..]) {
            ("min" | "max", &[a, b, c]) => {
                let first = self.temporary(alu::operation(&mut opcode.clone())?, &[a, b])?;
                self.emit(Op::Compute(alu::operation(opcode)?), &[output], &[first, c])
            }
            _ => self.emit(Op::Compute(alu::operation(opcode)?), &[output], &inputs),
        }
    }

    fn unpack(&mut self, ty: Type, outputs: &str, input: &str) -> Option<()> {
        let (outputs, input) = (elements(outputs), self.input(input, Some(ty))?);
        let width = ty.bits.checked_div(outputs.len() as u32)?;
        for (index, output) in (0..).zip(outputs) {
            let output = self.output(output)?;
            self.emit(Op::Compute(alu::map1(move |a: u64| (a >> (index * width)) as u32)), &[output], &[input])?;
        }
        Some(())
    }

    fn pack(&mut self, ty: Type, output: &str, inputs: &str) -> Option<()> {
        let (output, inputs) = (self.output(output)?, self.inputs(&elements(inputs), None)?);
        let part = Type { bits: ty.bits.checked_div(inputs.len() as u32)?, ..ty };
        let alu = match (part.bits, inputs.len()) {
            (32, 2) => alu::map2(crate::registers::join),
            (16, 2) => alu::map2(|low: u16, high: u32| u32::from(low) | high << 16),
            (_, 4) => alu::each(move |parts| parts.iter().rfold(0, |whole, it| whole << part.bits | it & part.mask())),
            _ => return None,
        };
        self.emit(Op::Compute(alu), &[output], &inputs)
    }

    /// `setp`, which may write a second predicate and may fold a third input into both.
    fn set_predicates(&mut self, opcode: &mut Opcode, outputs: &str, inputs: &[Operand]) -> Option<()> {
        let logic = opcode.take_any(&["and", "or", "xor"]);
        if logic.is_none() && !outputs.contains('|') {
            let output = self.output(outputs)?;
            return self.emit(Op::Compute(alu::operation(opcode)?), &[output], inputs);
        }
        let upper = alu::compare_upper(&mut opcode.clone()).filter(|_| opcode.types[0].is_pair);
        let first = self.temporary(alu::operation(opcode)?, inputs)?;
        let second = match upper {
            Some(upper) => self.temporary(upper, inputs)?,
            None => self.temporary(alu::map1(|a: bool| !a), &[first])?,
        };
        // The third input is copied, since it may also be the first output.
        let third = self.temporary(alu::copy(1), inputs.get(2..)?)?;
        for (output, result) in self.output_pair(outputs)?.into_iter().zip([first, second]) {
            let fold = alu::operation(&mut Opcode::parse(&format!("{}.pred", logic.unwrap_or("or"))))?;
            self.emit(Op::Compute(fold), &[output], &[result, third])?;
        }
        Some(())
    }

    fn with_carry(
        &mut self,
        opcode: &mut Opcode,
        output: Operand,
        mut inputs: Vec<Operand>,
        carries_in: bool,
        carries_out: bool,
    ) -> Option<()> {
        let flag = self.carry.or_else(|| self.new_kernel_wide_register())?;
        self.carry = Some(flag);
        inputs.resize(3, Operand::ZERO);
        inputs.extend(carries_in.then_some(flag));
        let [result, carry] = alu::carry(opcode)?;
        let carry = self.temporary(carry, &inputs)?;
        self.emit(Op::Compute(result), &[output], &inputs)?;
        if carries_out { self.emit(Op::Compute(alu::copy(1)), &[flag], &[carry]) } else { Some(()) }
    }
}
