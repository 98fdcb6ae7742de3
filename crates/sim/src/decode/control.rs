//! Branches, barriers and warp collectives.

use super::decoder::{Decoder, Symbol};
use crate::alu;
use crate::parse::Opcode;
use crate::program::{Barrier, Collective, Op, Shuffle};
use crate::registers::Operand;

impl Decoder<'_> {
    pub(super) fn control(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        opcode.take("uni");
        let op = match (opcode.name, operands) {
            ("bra", [label]) => Op::Branch(self.label(label)?),
            ("brx", [index, list]) if opcode.take("idx") => {
                let (index, Symbol::Targets(names)) = (self.input(index, None)?, self.symbol(list)?) else {
                    return None;
                };
                let labels = names.iter().map(|name| self.label(name)).collect::<Option<_>>()?;
                return self.emit(Op::BranchTable(labels), &[], &[index]);
            }
            ("ret", []) => self.returns.last().map_or(Op::Exit, |&label| Op::Branch(label)),
            ("exit", []) => Op::Exit,
            ("trap", []) => Op::Trap,
            ("nanosleep", [_]) => Op::Sleep,
            ("activemask", [output]) => {
                return self.output(output).and_then(|it| self.emit(Op::ActiveMask, &[it], &[]));
            }
            ("fence" | "membar", []) => {
                opcode.take_any(&["sync_restrict::shared::cta", "mbarrier_init"]);
                opcode.take_any(&["sc", "acq_rel", "acquire", "release", "gl"]);
                opcode.ignore_hints();
                Op::Fence
            }
            // Launches never overlap, so there is nothing to wait for or to let start.
            ("griddepcontrol", []) => return opcode.take_any(&["wait", "launch_dependents"]).map(drop),
            _ => return None,
        };
        self.emit(op, &[], &[])
    }

    pub(super) fn barrier(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        opcode.take("aligned");
        opcode.take("cta");
        if opcode.take("cluster") {
            opcode.take_any(&["release", "acquire", "relaxed"]);
            let arrives = opcode.choose(&[("arrive", true), ("wait", false)])?;
            return self.emit(if arrives { Op::ClusterArrive } else { Op::ClusterWait }, &[], &[]);
        }
        if opcode.take("warp") && opcode.take("sync") {
            let (outputs, members) = (self.output_pair("_")?, self.inputs(operands, None)?);
            return self.emit(Op::Collective(Collective::Sync), &outputs, &members);
        }
        let (barrier, output, inputs, predicate) = if opcode.take("red") {
            let [output, inputs @ .., predicate] = operands else { return None };
            let kind = opcode.choose(&[("popc", Barrier::Count), ("and", Barrier::All), ("or", Barrier::Any)])?;
            (kind, *output, inputs, *predicate)
        } else {
            (opcode.choose(&[("sync", Barrier::Sync), ("arrive", Barrier::Arrive)])?, "_", operands, "0")
        };
        let mut inputs = self.inputs(inputs, None)?;
        inputs.resize(2, Operand::ZERO);
        inputs.push(self.input(predicate, None)?);
        let output = self.output(output)?;
        self.emit(Op::Barrier(barrier), &[output], &inputs)
    }

    pub(super) fn collective(&mut self, opcode: &mut Opcode, operands: &[&str]) -> Option<()> {
        opcode.take_any(&["sync"])?;
        let collective =
            match (opcode.name, opcode.take_any(&["up", "down", "bfly", "idx", "ballot", "all", "any", "uni"])) {
                ("shfl", Some("up")) => Collective::Shuffle(Shuffle::Up),
                ("shfl", Some("down")) => Collective::Shuffle(Shuffle::Down),
                ("shfl", Some("bfly")) => Collective::Shuffle(Shuffle::Butterfly),
                ("shfl", Some("idx")) => Collective::Shuffle(Shuffle::Index),
                ("vote", Some("ballot")) => Collective::Ballot,
                ("vote", Some("all")) => Collective::All,
                ("vote", Some("any")) => Collective::Any,
                ("vote", Some("uni")) => Collective::Uniform,
                ("match", Some("any")) => Collective::MatchAny,
                ("match", Some("all")) => Collective::MatchAll,
                ("redux", None) => Collective::Reduce(alu::combine(opcode)?),
                _ => return None,
            };
        let (outputs, inputs) = operands.split_first()?;
        let (outputs, mut inputs) = (self.output_pair(outputs)?, self.inputs(inputs, None)?);
        // The member mask moves from last to first.
        let members = inputs.pop()?;
        inputs.insert(0, members);
        self.emit(Op::Collective(collective), &outputs, &inputs)
    }
}
