//! Turns the buffers of a sort into its kernels' arguments.

use crate::call::Call;
use crate::runtime::abi::{Address, SortBuffers};
use crate::types::buffer::{Read, Write};
use crate::{Error, Result};

/// Keys or values: where they come from, and where they go.
pub(super) struct Operand<'a> {
    pub source: Source<'a>,
    pub output: &'a mut dyn Write,
}

pub(super) enum Source<'a> {
    /// The sort is in place.
    Output,
    Buffer(&'a dyn Read),
    /// Each key's index in its segment, as for an argsort.
    Indices,
}

impl<'a> Operand<'a> {
    pub fn in_place(output: &'a mut dyn Write) -> Self {
        Self { source: Source::Output, output }
    }

    pub fn between(input: &'a dyn Read, output: &'a mut dyn Write) -> Self {
        Self { source: Source::Buffer(input), output }
    }

    pub fn len(&self) -> usize {
        if let Source::Buffer(input) = self.source { input.items() } else { self.output.items() }
    }

    pub fn buffers(self, call: &mut Call<'a>, what: &'static str, len: usize) -> Result<SortBuffers> {
        Error::check_length(what, self.len(), len)?;
        Error::check_length("an output", self.output.items(), len)?;
        let output = call.write(self.output)?;
        let input = match self.source {
            Source::Output => output,
            Source::Buffer(input) => call.read(input)?,
            Source::Indices => 0,
        };
        Ok(SortBuffers { input, alternate: 0, output })
    }
}

/// Values move as words of up to eight bytes, whatever their own type's alignment.
pub(crate) fn checked_value_bytes(bytes: usize, addresses: &[Address]) -> Result<u32> {
    Error::check(bytes.is_power_of_two() && bytes <= 16, "a value's size", "1, 2, 4, 8 or 16 bytes")?;
    let is_aligned = addresses.iter().all(|address| address.is_multiple_of(bytes.min(8) as Address));
    Error::check(is_aligned, "the values' address", "a multiple of their size, or of 8")?;
    Ok(bytes as u32)
}
