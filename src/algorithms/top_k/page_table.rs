//! The page table of a sparse attention's top-k.

use crate::call::Call;
use crate::runtime::abi::{self, MAX_RANKED_ROW};
use crate::types::shape::{Bounds, Segmentation};
use crate::{AnyIndex, Error, Readable, Result};

/// Maps a position in a segment to a slot of a paged cache, as paged attention's block table does.
///
/// Position `p` becomes `row[p / page_size] * page_size + p % page_size`, where `row` is the segment's row of the table.
/// A position past the row's end gets its last page. A page with its top bit set, such as −1 or
/// [`NO_BLOCK`](crate::memory::NO_BLOCK), gives "none", and so does a slot that the result's type cannot hold.
#[derive(Clone, Copy)]
pub struct PageTable<'a> {
    pages: Bounds<'a>,
    columns: usize,
    page_size: usize,
    row_of_segment: Option<Bounds<'a>>,
}

impl<'a> PageTable<'a> {
    /// A table with a row of `columns` pages for each segment. The pages are `i32` or `u32`.
    pub fn new<I: AnyIndex>(pages: &'a impl Readable<I>, columns: usize, page_size: usize) -> Self {
        Self { pages: Bounds::new(pages), columns, page_size, row_of_segment: None }
    }

    /// Lets segments share the table's rows, as the queries of one request do: segment `i` uses `row_of_segment[i]`.
    ///
    /// The numbers are `i32` or `u32`, and are read as `i32`. The device clamps them to the table.
    #[must_use]
    pub fn shared<I: AnyIndex>(self, row_of_segment: &'a impl Readable<I>) -> Self {
        Self { row_of_segment: Some(Bounds::new(row_of_segment)), ..self }
    }

    /// Checks the table against `segments` of up to `longest` items.
    pub(super) fn check(&self, segments: usize, longest: usize) -> Result<()> {
        let is_narrow = [Some(self.pages), self.row_of_segment].into_iter().flatten().all(|numbers| !numbers.wide);
        Error::check(is_narrow, "a page table's numbers", "i32 or u32")?;
        Error::check(self.page_size > 0, "a page's size", "at least 1")?;
        Error::check_limit("a page's size", self.page_size as u64, MAX_RANKED_ROW)?;
        Error::check_limit("a segment's length, with a page table,", longest as u64, MAX_RANKED_ROW)?;
        Error::check(self.columns > 0, "a page table's columns", "at least 1")?;
        let rows = self.rows()?;
        Error::check_limit("a page table's rows or columns", rows.max(self.columns) as u64, u32::MAX.into())?;
        match self.row_of_segment {
            Some(map) => {
                Error::check(rows > 0 || segments == 0, "a shared page table", "at least one row")?;
                Error::check_length("the map from segments to a page table's rows", map.buffer.items(), segments)
            }
            None => {
                Error::check_length("a page table", self.pages.buffer.items(), segments.saturating_mul(self.columns))
            }
        }
    }

    /// [`check`](Self::check) must have passed.
    pub(super) fn arguments(&self, call: &mut Call<'a>) -> Result<abi::PageTable> {
        Ok(abi::PageTable {
            pages: call.read(self.pages.buffer)?,
            row_of_segment: self.row_of_segment.map_or(Ok(0), |map| call.read(map.buffer))?,
            rows: self.rows()? as u32,
            columns: self.columns as u32,
            page_size: self.page_size as u32,
            reciprocal: (1 << 63) / self.page_size as u64 + 1,
        })
    }

    fn rows(&self) -> Result<usize> {
        Segmentation::Rows { columns: self.columns, stride: self.columns }.count(self.pages.buffer.items())
    }
}
