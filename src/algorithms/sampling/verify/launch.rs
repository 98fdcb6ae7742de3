//! Checks a verification, and launches the three steps of `device/sampling/verify.cuh`.

use super::drafts::Drafts;
use crate::algorithms::sampling::history_tables::tables_of;
use crate::algorithms::sampling::launch::{check_logits, launch_sample};
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{
    HistorySummary, HistoryTables, MAX_DRAFT_NODES, SampleArguments, Slot, TokenRecord, VerifyArguments,
};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Batch, Error, Gpu, Result, kernels};

pub(super) fn verify(
    gpu: &Gpu,
    item: Type,
    (logits, segmentation): (&dyn Read, Segmentation),
    mut batch: Batch,
    drafts: Drafts,
    [tokens, accepted_rows, counts]: [&mut dyn Write; 3],
) -> Result<()> {
    segmentation.check_equal_rows("the logits to verify by")?;
    let rows = check_logits((logits, segmentation), &batch)?;
    let (requests, slot_count) = (drafts.requests(rows)?, batch.slots.len());
    batch.check_map(requests)?;
    Error::check_length("tokens", tokens.items(), rows)?;
    Error::check_length("the tokens' rows", accepted_rows.items(), rows)?;
    Error::check_length("counts", counts.items(), requests)?;
    if rows == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let histories = tables_of(batch.options.histories.take(), &mut call)?;
    let arguments = VerifyArguments {
        drafts: drafts.trees(&mut call)?,
        slots: call.write(batch.slots)?,
        histories,
        slot_of_request: batch.slot_of_row.map_or(Ok(0), |map| call.read(map))?,
        request_of_slot: batch.slot_of_row.map_or(Ok(0), |_| call.scratch(slot_count * size_of::<u32>()))?,
        slot_count: slot_count as u64,
        node_slots: call.scratch(rows * size_of::<Slot>())?,
        node_histories: node_histories(&mut call, histories, rows)?,
        slot_of_node: call.scratch(rows * size_of::<u32>())?,
        drawn: call.scratch(rows * size_of::<u32>())?,
        tokens: call.write(tokens)?,
        rows: call.write(accepted_rows)?,
        counts: call.write(counts)?,
    };
    let draws = SampleArguments {
        shape: call.shape(segmentation, logits.items())?,
        logits: call.read(logits)?,
        slots: arguments.node_slots,
        slot_of_row: arguments.slot_of_node,
        tokens: arguments.drawn,
        slot_count: rows as u64,
    };
    let (branch, accept) =
        (call.kernel(kernels::verify_branch_slots())?, call.kernel(kernels::verify_accept_drafts())?);
    let launch = |blocks: usize| Launch { pdl: true, ..Launch::new(blocks as u64, MAX_DRAFT_NODES) };
    // SAFETY: the lengths are checked above, and the first launch sets every node's slot that its map names.
    unsafe {
        call.launch(&branch, launch(rows), &arguments)?;
        launch_sample(&mut call, item, draws, arguments.node_histories, batch.options)?;
        call.launch(&accept, launch(requests), &arguments)
    }
}

/// Scratch for a copy of a history for each row. Nothing is looked up in those, so they have no places.
fn node_histories(call: &mut Call, of_slots: HistoryTables, rows: usize) -> Result<HistoryTables> {
    if of_slots.vocabulary == 0 {
        return Ok(of_slots);
    }
    let mut for_each_row = |bytes: usize| call.scratch(rows.saturating_mul(bytes));
    Ok(HistoryTables {
        summaries: for_each_row(size_of::<HistorySummary>())?,
        records: for_each_row(of_slots.capacity as usize * size_of::<TokenRecord>())?,
        marks: for_each_row(of_slots.words as usize * size_of::<u32>())?,
        places: 0,
        ..of_slots
    })
}
