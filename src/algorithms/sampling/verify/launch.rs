//! Checks a verification, and launches the three steps of `device/sampling/verify.cuh`.

use super::drafts::Drafts;
use super::rejection::Rejection;
use crate::algorithms::sampling::launch::{bind, check_logits, launch_sample};
use crate::algorithms::sampling::processors::LogitsProcessors;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{DraftPaths, MAX_DRAFT_NODES, SampleArguments, Slot, VerifyArguments};
use crate::types::buffer::{Read, Write};
use crate::types::element::Type;
use crate::types::shape::Segmentation;
use crate::{Batch, Error, Gpu, Result, kernels};

pub(super) fn verify(
    gpu: &Gpu,
    item: Type,
    (logits, segmentation): (&dyn Read, Segmentation),
    batch: Batch,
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
    let stride = drafts.distribution_stride(item, segmentation.longest(logits.items()))?;
    let has_both = drafts.distribution.is_some() && batch.options.has_log_probs();
    Error::check(!has_both, "a batch that is verified by rejection sampling", "without log-probabilities")?;
    if rows == 0 {
        return Ok(());
    }

    let mut call = gpu.call()?;
    let (plain, processors, options) = bind(&mut call, (logits, segmentation), batch)?;
    let mut arguments = VerifyArguments {
        drafts: drafts.trees(&mut call)?,
        slots: plain.slots,
        histories: processors.histories,
        slot_of_request: plain.slot_of_row,
        slot_count: plain.slot_count,
        node_slots: call.scratch(rows * size_of::<Slot>())?,
        slot_of_node: call.scratch(rows * size_of::<u32>())?,
        drawn: call.scratch(rows * size_of::<u32>())?,
        tokens: call.write(tokens)?,
        rows: call.write(accepted_rows)?,
        counts: call.write(counts)?,
        ..Default::default()
    };
    if plain.slot_of_row != 0 {
        arguments.request_of_slot = call.scratch(slot_count * size_of::<u32>())?;
    }
    if processors.has_histories() {
        arguments.paths = draft_paths(&mut call, rows, arguments.drafts.nodes)?;
    }
    let processors = LogitsProcessors { paths: arguments.paths, ..processors };
    let nodes = SampleArguments {
        slots: arguments.node_slots,
        slot_of_row: arguments.slot_of_node,
        tokens: arguments.drawn,
        slot_count: rows as u64,
        ..plain
    };
    let (branch, accept) =
        (call.kernel(kernels::verify_branch_slots())?, call.kernel(kernels::verify_accept_drafts())?);
    let rejection = drafts
        .distribution
        .map(|distribution| {
            Rejection::plan(&mut call, item, (nodes, processors), arguments.drafts, (distribution, stride))
        })
        .transpose()?;
    arguments.slot_of_draft = rejection.as_ref().map_or(0, Rejection::slot_of_draft);

    let launch = |blocks: usize| Launch { pdl: true, ..Launch::new(blocks as u64, MAX_DRAFT_NODES) };
    // SAFETY: the lengths are checked above, and the first launch sets every node's slot that its map names.
    unsafe {
        call.launch(&branch, launch(rows), &arguments)?;
        match rejection {
            Some(rejection) => rejection.start(&call)?,
            None => launch_sample(&mut call, item, nodes, processors, options)?,
        }
        call.launch(&accept, launch(requests), &arguments)
    }
}

fn draft_paths(call: &mut Call, rows: usize, nodes: u32) -> Result<DraftPaths> {
    let mut for_each_row = |words: usize| call.scratch(rows * words * size_of::<u32>());
    Ok(DraftPaths {
        slots: for_each_row(1)?,
        depths: for_each_row(1)?,
        tokens: for_each_row(nodes as usize)?,
        stride: nodes,
    })
}
