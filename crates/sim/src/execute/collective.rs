//! Instructions that the lanes of a warp run together.

use super::state::Turn;
use super::warp::{Path, State};
use crate::fault::{Fault, FaultKind};
use crate::program::{Collective, Op, Shuffle};
use crate::registers::{Mask, Operand, Row, lanes, lanes_where, per_lane};

impl Turn<'_, '_> {
    /// Runs a collective for each group whose members are all here, and parks the rest. Says whether `active` goes on.
    pub(super) fn collective(
        &mut self,
        collective: &Collective,
        operands: &[Operand],
        active: Mask,
    ) -> Result<bool, Fault> {
        let named = self.warp.registers.row(operands[2], 0);
        if active == Mask::MAX && *named == [Mask::MAX; 32] {
            self.exchange(collective, operands, active, &[active; 32]);
            return Ok(true);
        }

        // Gather the lanes that came earlier, with the member masks that they came with.
        let code = &self.grid.program.code;
        let is_sync = |pc: usize| matches!(code[pc].op, Op::Collective(Collective::Sync));
        let is_partner = |path: &mut Path| {
            path.state == State::AwaitsLanes && (path.pc == self.pc || is_sync(path.pc) && is_sync(self.pc))
        };
        let mut arrivals: Vec<_> = self.warp.paths.extract_if(.., is_partner).collect();
        arrivals.push(Path { pc: self.pc, lanes: active, state: State::AwaitsLanes });
        let (mut here, mut members) = (0, [0; 32]);
        for path in &arrivals {
            let named = self.warp.registers.row(code[path.pc].operands[2], 0);
            lanes(path.lanes).for_each(|lane| members[lane] = named[lane] & self.warp.present);
            here |= path.lanes;
        }
        if let Some(lane) = lanes(active).find(|&lane| members[lane] >> lane & 1 == 0) {
            self.lane = lane;
            return Err(Fault::new(
                FaultKind::Divergence,
                format!("it is not in its own member mask {:#x}", members[lane]),
            ));
        }

        // A group is complete when each of its members is here and names that same group.
        let (mut complete, mut unseen) = (0, here);
        while let Some(first) = lanes(unseen).next() {
            let naming = lanes_where(|lane| members[lane] == members[first]);
            complete |= if naming == members[first] { naming } else { 0 };
            unseen &= !naming;
        }
        self.exchange(collective, operands, complete, &members);
        if here == active && complete == active {
            return Ok(true);
        }
        for path in arrivals {
            self.warp.park(path.pc + 1, path.lanes & complete, State::Ready);
            self.warp.park(path.pc, path.lanes & !complete, State::AwaitsLanes);
        }
        Ok(false)
    }

    fn exchange(&mut self, collective: &Collective, operands: &[Operand], active: Mask, members: &Row) {
        let (registers, input) = (&self.warp.registers, operands[3]);
        let vote = |rule: fn(Mask, Mask) -> u32| {
            let ballot = registers.ballot(input);
            members.map(|group| rule(ballot & group, group))
        };
        let mut flags = None;
        let results: Row = match collective {
            Collective::Sync => {
                self.cluster.clock += 1;
                return self.warp.order.sync_lanes(active, members, self.cluster.clock);
            }
            Collective::Ballot => vote(|votes, _| votes),
            Collective::All => vote(|votes, group| (votes == group).into()),
            Collective::Any => vote(|votes, _| (votes != 0).into()),
            Collective::Uniform => vote(|votes, group| (votes == 0 || votes == group).into()),
            Collective::MatchAny => peers(registers.values(input), members),
            Collective::MatchAll => {
                let peers = peers(registers.values(input), members);
                let agree = flags.insert(per_lane(|lane| u32::from(peers[lane] == members[lane])));
                per_lane(|lane| agree[lane] * members[lane])
            }
            Collective::Reduce(combine) => {
                let values = registers.row(input, 0);
                let mut latest = (0, 0);
                members.map(|group| {
                    if group != latest.0 {
                        let total = lanes(group).map(|lane| values[lane].into()).reduce(|a, b| combine(a, b, 0));
                        latest = (group, total.unwrap_or(0) as u32);
                    }
                    latest.1
                })
            }
            &Collective::Shuffle(mode) => {
                let [values, offsets, bounds] = [3, 4, 5].map(|index| registers.row(operands[index], 0));
                // Reading a lane that takes no part is undefined.
                let garbage = self.grid.random.u32(..);
                let in_range = flags.insert([0; 32]);
                per_lane(|lane| {
                    let source = source_lane(mode, lane as u32, offsets[lane], bounds[lane]);
                    in_range[lane] = source.is_some().into();
                    let source = source.map_or(lane, |source| source as usize % 32);
                    if members[lane] >> source & 1 != 0 { values[source] } else { garbage }
                })
            }
        };
        self.warp.registers.set_row(operands[0], 0, active, &results);
        if let Some(flags) = flags {
            self.warp.registers.set_row(operands[1], 0, active, &flags);
        }
    }
}

/// For each lane, the members of its group that hold the same value.
fn peers(values: [u64; 32], members: &Row) -> Row {
    let (mut peers, mut left) = ([0; 32], Mask::MAX);
    while let Some(first) = lanes(left).next() {
        let equal = lanes_where(|lane| values[lane] == values[first]);
        lanes(equal).for_each(|lane| peers[lane] = equal & members[lane]);
        left &= !equal;
    }
    peers
}

/// The lane that `lane` reads, unless it lies outside its segment.
#[inline(always)]
fn source_lane(mode: Shuffle, lane: u32, offset: u32, bounds: u32) -> Option<u32> {
    let (offset, segment) = (offset % 32, (bounds >> 8) % 32);
    let limit = lane & segment | bounds & 31 & !segment;
    let source = match mode {
        Shuffle::Up => return lane.checked_sub(offset).filter(|&source| source >= limit),
        Shuffle::Down => lane + offset,
        Shuffle::Butterfly => lane ^ offset,
        Shuffle::Index => lane & segment | offset & !segment,
    };
    (source <= limit).then_some(source)
}
