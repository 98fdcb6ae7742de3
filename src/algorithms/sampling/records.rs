//! Turns a [`History`] into the records that its slot holds: one for each distinct token.

use std::fmt;

use super::history::History;
use crate::runtime::abi::{TokenRecord, USE_AS_STOP, USE_IN_OUTPUT, USE_IN_PROMPT};
use crate::{Error, Result};

// SAFETY: a record is three 32-bit numbers, so it has no padding and any bits are valid.
unsafe impl bytemuck::Pod for TokenRecord {}
// SAFETY: as above.
unsafe impl bytemuck::Zeroable for TokenRecord {}

/// For each token, the place of its record. It is a sparse set: a place counts only if the record there is that token's,
/// so nothing has to be cleared from one history to the next.
pub(super) struct RecordIndex(Vec<u32>);

impl RecordIndex {
    pub fn new(vocabulary: usize) -> Result<Self> {
        bytemuck::try_zeroed_vec(vocabulary).map(Self).map_err(|()| Error::no_host_memory_for::<u32>(vocabulary))
    }

    /// Appends the records of a history that has passed its check.
    pub fn append(&mut self, history: &History, records: &mut Vec<TokenRecord>) {
        let (first, vocabulary) = (records.len(), self.0.len());
        records.reserve((history.prompt.len() + history.output.len()).min(vocabulary));
        let mut change = |token: u32, change: &dyn Fn(&mut TokenRecord)| {
            let place = &mut self.0[token as usize];
            if records.get(first + *place as usize).is_none_or(|record| record.token != token) {
                *place = (records.len() - first) as u32;
                records.push(TokenRecord { token, bias: 0.0, uses: 0 });
            }
            change(&mut records[first + *place as usize]);
        };
        for &token in history.prompt.iter().filter(|&&token| (token as usize) < vocabulary) {
            change(token, &|record| record.uses |= USE_IN_PROMPT);
        }
        history.stop.iter().for_each(|&token| change(token, &|record| record.uses |= USE_AS_STOP));
        history
            .drawn()
            .for_each(|token| change(token, &|record| record.uses = record.uses.wrapping_add(USE_IN_OUTPUT)));
        for &(token, bias) in history.bias {
            // The sum so far may have overflowed to +∞, and a ban must still hold.
            change(token, &|record| record.bias = if bias == f32::NEG_INFINITY { bias } else { record.bias + bias });
        }
    }
}

impl fmt::Debug for RecordIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RecordIndex").finish_non_exhaustive()
    }
}
