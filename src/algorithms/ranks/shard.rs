//! What the plans share: how rows are split among the ranks, and typed views of a call's memory.

use super::Group;
use super::exchange::Gather;
use crate::call::Call;
use crate::runtime::abi::Address;
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Error, Input, RawSlice, Result, Shaped, axis, strided_rows};

/// The most rows, and the most items of one rank's results: few enough that no size in bytes overflows.
const MAX_RESULTS: u64 = 1 << 32;
const MAX_COLUMNS: u64 = 1 << 48;

/// Tells the plans apart, so that ranks that make different kinds find out.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    TopK,
    Reduce,
    ArgReduce,
    Scan,
    Sort,
    Sample,
}

/// The agreed split of some rows.
#[derive(Debug)]
pub(super) struct Split {
    pub group: Group,
    pub rows: usize,
    /// The first column of each rank, and then the whole rows' length.
    pub starts: Vec<u64>,
}

/// A type as a term of a plan.
pub(super) fn type_term(item: Type) -> u64 {
    item.name.bytes().fold(0, |term, byte| term << 8 | u64::from(byte))
}

impl Split {
    /// Every rank must have the same `options`. This one holds `columns` of each row.
    pub fn agree(
        group: &Group,
        kind: Kind,
        item: Type,
        [rows, columns]: [usize; 2],
        options: &[(&'static str, u64)],
    ) -> Result<Self> {
        Error::check_limit("the number of rows", rows as u64, MAX_RESULTS)?;
        Error::check_limit("a shard's columns", columns as u64, MAX_COLUMNS)?;
        let common = [
            ("the kind of plan", kind as u64),
            ("the items' type", type_term(item)),
            ("the number of rows", rows as u64),
        ];
        let mut starts = vec![0];
        for columns in group.agree(&[&common, options].concat(), columns)? {
            starts.push(starts[starts.len() - 1] + columns);
        }
        Ok(Self { group: group.clone(), rows, starts })
    }

    /// Refuses so many results for each row, if they are too many in all.
    pub fn check_results(rows: usize, each: usize) -> Result<()> {
        Error::check_limit("the number of results", rows.saturating_mul(each) as u64, MAX_RESULTS)
    }

    pub fn first_column(&self) -> u64 {
        self.starts[self.group.rank()]
    }

    pub fn columns(&self) -> usize {
        (self.starts[self.group.rank() + 1] - self.first_column()) as usize
    }

    pub fn whole_columns(&self) -> u64 {
        self.starts[self.group.size()]
    }

    /// Holds this rank's shard for the call, if it has the plan's shape.
    pub fn read<'a, T>(&self, call: &mut Call<'a>, input: &'a impl Input<T>) -> Result<Shard<T>> {
        let (items, segmentation) = input.parts();
        segmentation.check_equal_rows("a shard")?;
        let (len, columns) = (items.items(), self.columns());
        let stride = if let Segmentation::Rows { stride, .. } = segmentation { stride } else { len };
        // An empty buffer cannot say how many rows it has.
        if len > 0 || self.rows.min(columns) > 0 {
            Error::check_length("a row of the shard", segmentation.longest(len), columns)?;
            Error::check_length("a column of the shard", segmentation.count(len)?, self.rows)?;
        }
        let len = if columns == 0 { 0 } else { len };
        // SAFETY: the call holds the buffer.
        Ok(Shard { items: unsafe { self.view(call.read(items)?, len) }, rows: self.rows, columns, stride })
    }

    /// Holds an output for the call, if it has `len` items.
    pub fn write<'a, T>(
        &self,
        call: &mut Call<'a>,
        what: &'static str,
        output: &'a mut dyn Write,
        len: usize,
    ) -> Result<RawSlice<T>> {
        Error::check_length(what, output.items(), len)?;
        // SAFETY: the call holds the buffer.
        Ok(unsafe { self.view(call.write(output)?, len) })
    }

    pub fn scratch<T>(&self, call: &mut Call, len: usize) -> Result<RawSlice<T>> {
        // SAFETY: the call holds its scratch.
        Ok(unsafe { self.view(call.scratch(len * size_of::<T>())?, len) })
    }

    /// Scratch for `len` items from each rank.
    pub fn gathered<T>(&self, call: &mut Call, len: usize) -> Result<Gathered<T>> {
        let all = self.scratch(call, self.group.size() * len)?;
        Ok(Gathered { own: all.part(self.group.rank() * len, len), all })
    }

    /// # Safety
    ///
    /// A call must hold the items for as long as the view is used.
    pub unsafe fn view<T>(&self, address: Address, len: usize) -> RawSlice<T> {
        // SAFETY: as the caller promised.
        unsafe { RawSlice::new(self.group.gpu().stream().context(), address, len) }
    }
}

/// This rank's columns of each row.
pub(super) struct Shard<T> {
    pub items: RawSlice<T>,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

impl<T> Shard<T> {
    /// Cuts the items, or a buffer that is laid out as they are, into the rows.
    pub fn cut<B>(&self, buffer: B) -> Shaped<'static, B> {
        match self.items.items() {
            0 => axis(buffer, self.rows, self.columns, 1),
            _ => strided_rows(buffer, self.columns, self.stride),
        }
    }
}

/// Room for as many items from each rank. This rank fills its own part, and an all-gather the rest.
pub(super) struct Gathered<T> {
    pub all: RawSlice<T>,
    pub own: RawSlice<T>,
}

impl<T> Gathered<T> {
    pub fn gather(&self) -> Gather {
        Gather { from: self.own.start(), to: self.all.start(), bytes: self.own.items() * size_of::<T>() }
    }
}
