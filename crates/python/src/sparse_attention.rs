//! The top-k of sparse attention.

use pyo3::prelude::*;
use warpkit::{PageTable, TopIndices, TopK, ragged_rows, ragged_rows_from};

use crate::array::optional;
use crate::call::{Call, Object};
use crate::dtype::dispatch;
use crate::error::Result;
use crate::queue::Queue;

#[pyfunction]
pub fn topk_indices(
    queue: &Bound<Queue>,
    input: Object,
    k: usize,
    ragged: (Option<Bound<PyAny>>, Option<Bound<PyAny>>),
    paged: (Option<Bound<PyAny>>, usize, Option<Bound<PyAny>>),
    out: Object,
) -> Result {
    let ((lengths, starts), (pages, page_size, table_rows)) = (ragged, paged);
    let mut call = Call::new(queue);
    let input = if lengths.is_some() { call.input("input", input) } else { call.padded_input("input", input) }?;
    let lengths = call.optional_input("lengths", lengths.as_ref())?;
    let starts = call.optional_input("starts", starts.as_ref())?;
    let pages = call.optional_input("page_table", pages.as_ref())?;
    let table_rows = call.optional_input("table_rows", table_rows.as_ref())?;
    let out = call.output(out)?;
    call.run(|gpu| {
        let (page_numbers, table_rows) = (optional::<i32, i32>(pages)?, optional::<i32, i32>(table_rows)?);
        let options = pages.zip(page_numbers.as_ref()).map_or(TopIndices::from(k), |(pages, numbers)| {
            let table = PageTable::new(numbers, pages.layout.columns, page_size);
            TopK::largest(k).paged(table_rows.as_ref().map_or(table, |rows| table.shared(rows)))
        });
        let (columns, indices) = (input.layout.columns, &mut out.items::<i32>()?);
        dispatch!(input as T: Element => {
            let items = &input.items::<T>()?;
            match lengths {
                None => Ok(gpu.top_k_indices_into(input.rows(items), options, indices)?),
                Some(lengths) => dispatch!(lengths as I: Index => {
                    let (lengths, starts) = (&lengths.items::<I>()?, optional::<I, I>(starts)?);
                    let rows = match &starts {
                        Some(starts) => ragged_rows_from(items, columns, starts, lengths),
                        None => ragged_rows(items, columns, lengths),
                    };
                    gpu.top_k_indices_into(rows, options, indices)
                }),
            }
        })
    })
}
