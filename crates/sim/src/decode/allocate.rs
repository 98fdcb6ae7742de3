//! Gives each virtual register its rows.
//!
//! PTX names thousands of registers, and a row for each would push a block's warps out of the CPU's cache. Most are
//! written and then used up inside one basic block, so those share rows. The others keep their own.

use crate::program::{Instruction, Op, Program};
use crate::registers::Operand;

#[derive(Clone, Copy, Default)]
struct Usage {
    /// The basic block in which the register is both written and last read, if there is one.
    home: Option<usize>,
    last_use: Option<usize>,
    row: Option<u16>,
}

pub fn registers(program: &mut Program, count: usize) {
    let mut usages = usages(program, count);
    let mut rows = 0;
    // Rows that are free again, narrow and wide.
    let mut spare: [Vec<u16>; 2] = Default::default();
    let mut assign = |operand: &mut Operand, usage: &mut Usage, spare: &mut [Vec<u16>; 2]| {
        let reused = || spare[usize::from(operand.is_wide)].pop();
        let row = usage.row.or_else(|| usage.home.is_some().then(reused).flatten()).unwrap_or_else(|| {
            let row = rows;
            rows += 1 + usize::from(operand.is_wide);
            row.try_into().expect("a kernel keeps fewer than 65,536 values alive")
        });
        (usage.row, operand.row) = (Some(row), row);
    };

    for (operand, _) in &mut program.specials {
        assign(operand, &mut usages[usize::from(operand.row)], &mut spare);
    }
    for (index, instruction) in program.code.iter_mut().enumerate() {
        let mut finished = Vec::new();
        for (operand, _) in named_registers(instruction) {
            let usage = &mut usages[usize::from(operand.row)];
            assign(operand, usage, &mut spare);
            if usage.home.is_some() && usage.last_use.take_if(|last| *last == index).is_some() {
                finished.push(*operand);
            }
        }
        for operand in finished {
            spare[usize::from(operand.is_wide)].push(operand.row);
        }
    }
    program.register_rows = rows;
}

fn usages(program: &mut Program, count: usize) -> Vec<Usage> {
    let mut starts_block = vec![false; program.code.len()];
    program.labels.iter().for_each(|&target| starts_block[target] = true);
    let mut usages = vec![Usage::default(); count];
    let mut block = 0;
    for (index, instruction) in program.code.iter_mut().enumerate() {
        block += usize::from(starts_block[index]);
        let ends_block = matches!(instruction.op, Op::Branch(_) | Op::BranchTable(_));
        for (operand, is_overwritten) in named_registers(instruction) {
            let usage = &mut usages[usize::from(operand.row)];
            let is_local = if usage.last_use.is_none() { is_overwritten } else { usage.home == Some(block) };
            (usage.home, usage.last_use) = (is_local.then_some(block), Some(index));
        }
        block += usize::from(ends_block);
    }
    usages
}

/// The registers of an instruction, inputs first, and whether it is sure to overwrite each.
fn named_registers(instruction: &mut Instruction) -> impl Iterator<Item = (&mut Operand, bool)> {
    let is_unconditional = instruction.guard.is_none();
    let (outputs, inputs) = instruction.operands.split_at_mut(instruction.outputs.into());
    let read = inputs.iter_mut().chain(instruction.guard.as_mut().map(|(guard, _)| guard)).map(|it| (it, false));
    read.chain(outputs.iter_mut().map(move |it| (it, is_unconditional))).filter(|(operand, _)| !operand.is_constant)
}
