//! Sorts with values that the kernels cannot carry: it sorts their indices, and then moves each value once.

use cudarc::driver::result::memcpy_dtod_async;

use crate::algorithms::elementwise::launch::{Move, check_record_size, indexed, launch_move, launch_sequence};
use crate::call::Call;
use crate::runtime::abi::{ElementwiseArguments, SortArguments, SortBuffers};
use crate::types::shape::Segmentation;
use crate::{Gpu, Result};

/// `sort` gets the arguments with `len` indices as their values.
///
/// # Safety
///
/// The arguments' values must be `len` items of so many bytes, which `call` holds.
pub(super) unsafe fn sort_records(
    gpu: &Gpu,
    call: &mut Call,
    (len, item_bytes): (usize, usize),
    arguments: SortArguments,
    sort: impl FnOnce(&mut Call, SortArguments) -> Result<()>,
) -> Result<()> {
    check_record_size(item_bytes)?;
    let (SortBuffers { input, output, .. }, shape) = (arguments.values, call.shape(Segmentation::Whole, len)?);
    let (places, index_bytes) =
        if len < u32::MAX as usize { (indexed::<u32>(len), 4) } else { (indexed::<u64>(len), 8) };
    let (unsorted, sorted) = (call.scratch(len * index_bytes)?, call.scratch(len * index_bytes)?);
    let items = if input == output && len * item_bytes > 0 { call.scratch(len * item_bytes)? } else { input };
    let values = SortBuffers { input: unsorted, alternate: 0, output: sorted };
    // SAFETY: the scratch has an index, and any copy a value, for each of the caller's.
    unsafe {
        if items != input {
            memcpy_dtod_async(items, input, len * item_bytes, gpu.stream.cu_stream())?;
        }
        launch_sequence(call, shape, unsorted, index_bytes, (0, 1))?;
        // The places outside every segment stay "none" and so keep their values.
        launch_sequence(call, shape, sorted, index_bytes, (u64::MAX, 0))?;
        sort(call, SortArguments { values, value_bytes: index_bytes as u32, ..arguments })?;
        let moves = ElementwiseArguments { shape, items, indices: sorted, results: output, ..places };
        launch_move(call, Move::Permute { item_bytes }, moves)
    }
}
