//! The scratch and state that algorithms keep from one call to the next.

use crate::memory::block::Block;

/// The working memory of one stream, or of one graph.
///
/// *Scratch* is lent to one call, and is spare again when that call ends. A *state* is a named block whose contents
/// last from call to call, such as the tile status of a scan.
#[derive(Debug, Default)]
pub struct Workspace {
    spare: Vec<Block>,
    /// The scratch of the calls in progress, in the order it was lent.
    lent: Vec<Block>,
    states: Vec<(&'static str, Block)>,
}

impl Workspace {
    /// Lends the smallest spare block that holds `bytes`.
    pub fn lend_spare(&mut self, bytes: usize) -> Option<Block> {
        let fitting = (0..self.spare.len()).filter(|&at| self.spare[at].bytes >= bytes);
        let block = self.spare.swap_remove(fitting.min_by_key(|&at| self.spare[at].bytes)?);
        self.lend(block);
        Some(block)
    }

    /// Gives up the largest spare block, for a larger one to replace. Blocks thus only grow, so a call that has run
    /// once never needs to allocate again.
    pub fn take_largest_spare(&mut self) -> Option<Block> {
        let largest = (0..self.spare.len()).max_by_key(|&at| self.spare[at].bytes)?;
        Some(self.spare.swap_remove(largest))
    }

    pub fn lend(&mut self, block: Block) {
        self.lent.push(block);
    }

    /// Takes back the last `blocks` that were lent.
    pub fn end_call(&mut self, blocks: usize) {
        self.spare.extend(self.lent.drain(self.lent.len() - blocks..));
    }

    /// The state with this name, if it holds `bytes`.
    pub fn state(&self, name: &str, bytes: usize) -> Option<Block> {
        self.states.iter().find(|(other, block)| *other == name && block.bytes >= bytes).map(|&(_, block)| block)
    }

    /// Returns the block that had this name before.
    pub fn set_state(&mut self, name: &'static str, block: Block) -> Option<Block> {
        let before = self.states.iter().position(|(other, _)| *other == name).map(|at| self.states.swap_remove(at).1);
        self.states.push((name, block));
        before
    }

    /// Whether [`Self::drain`] would return anything.
    pub fn can_drain(&self, in_call: bool) -> bool {
        !self.spare.is_empty() || !(in_call || self.states.is_empty())
    }

    /// Gives up the spare scratch, and the states too unless a call may be using them.
    pub fn drain(&mut self, in_call: bool) -> Vec<Block> {
        let states = if in_call { Vec::new() } else { std::mem::take(&mut self.states) };
        self.spare.drain(..).chain(states.into_iter().map(|(_, block)| block)).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn a_second_round_of_any_calls_needs_nothing_new() {
        let mut rng = StdRng::seed_from_u64(4);
        for _ in 0..200 {
            let calls: [[usize; 3]; 4] = rng.random::<[[u8; 3]; 4]>().map(|call| call.map(usize::from));
            let (mut workspace, mut made) = (Workspace::default(), 0);
            for warm in [false, true] {
                for call in calls {
                    let mut addresses = Vec::new();
                    for bytes in call {
                        let block = workspace.lend_spare(bytes).unwrap_or_else(|| {
                            assert!(!warm, "{calls:?}");
                            made += 1;
                            workspace.take_largest_spare();
                            workspace.lend(Block { address: made, bytes });
                            Block { address: made, bytes }
                        });
                        assert!(block.bytes >= bytes && !addresses.contains(&block.address));
                        addresses.push(block.address);
                    }
                    workspace.end_call(call.len());
                }
            }
            assert_eq!(workspace.drain(false).len(), 3);
        }
    }
}
