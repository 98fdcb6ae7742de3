//! Plans and launches `device/sampling/rejection.cuh`, and the searches for the cuts that it needs.

use super::drafts::Distribution;
use crate::algorithms::sampling::launch::ProcessedLaunch;
use crate::algorithms::sampling::processors::{LogitsProcessors, Processing};
use crate::call::Call;
use crate::runtime::abi::{
    Address, CHUNK_TOKENS, DraftTrees, HistoryTables, MAX_DRAFT_NODES, Processors, REJECTION_WARPS, RejectionArguments,
    SampleArguments, Shape, TileSums,
};
use crate::runtime::{Kernel, Launch};
use crate::types::element::Type;
use crate::{Result, kernels};

/// The launches between a verification's first and its last, with all their memory.
pub(super) struct Rejection {
    processing: Processing,
    target_cuts: ProcessedLaunch,
    draft_cuts: Option<ProcessedLaunch>,
    slot_of_draft: Address,
    kernel: Kernel<RejectionArguments>,
    launch: Launch,
    arguments: RejectionArguments,
}

impl Rejection {
    /// The distribution's rows are `stride` apart.
    pub fn plan<'a>(
        call: &mut Call<'a>,
        item: Type,
        (nodes, processors): (SampleArguments, LogitsProcessors),
        drafts: DraftTrees,
        (distribution, stride): (Distribution<'a>, usize),
    ) -> Result<Self> {
        let requests = nodes.shape.count / u64::from(drafts.nodes);
        let processing = processors.plan(call, item, nodes)?;
        let processors = processing.processors;
        let target_cuts = ProcessedLaunch::for_cuts(call, item, nodes, processors, HistoryTables::default())?;
        let draft_rows = call.read(distribution.rows)?;

        // Each draft's logits go by the slot of the node before it.
        let (mut draft_cuts, mut slot_of_draft) = (None, 0);
        let shape = Shape { count: nodes.shape.count - requests, stride: stride as u64, ..nodes.shape };
        if distribution.logits.is_some() && shape.count > 0 {
            slot_of_draft = call.scratch(shape.count as usize * size_of::<u32>())?;
            let plain = SampleArguments { shape, logits: draft_rows, slot_of_row: slot_of_draft, ..nodes };
            draft_cuts =
                Some(ProcessedLaunch::for_cuts(call, item, plain, Processors::default(), HistoryTables::default())?);
        }

        let kernel = call.kernel(kernels::verify_reject_drafts(item))?;
        let block = Launch { pdl: true, ..Launch::new(1, MAX_DRAFT_NODES) };
        let tiles = shape.longest.div_ceil(CHUNK_TOKENS.into()).max(1);
        let blocks =
            (u64::from(kernel.resident_blocks(block)?) / requests).clamp(1, tiles.div_ceil(REJECTION_WARPS.into()));
        let arguments = RejectionArguments {
            nodes,
            processors,
            drafts,
            cuts: target_cuts.cuts(),
            draft_rows,
            draft_cuts: draft_cuts.as_ref().map_or(0, ProcessedLaunch::cuts),
            draft_stride: shape.stride,
            sums: call.scratch((requests * tiles) as usize * size_of::<TileSums>())?,
            finished: call.state("rejection sampling", requests as usize * size_of::<u32>())?,
            blocks_per_request: blocks as u32,
        };
        let launch = Launch { blocks: requests * blocks, ..block };
        Ok(Self { processing, target_cuts, draft_cuts, slot_of_draft, kernel, launch, arguments })
    }

    /// The map that the verification's first launch must fill, or null.
    pub fn slot_of_draft(&self) -> Address {
        self.slot_of_draft
    }

    /// # Safety
    ///
    /// The buffers must fit the shape, and a launch before these must set the nodes' slots, their paths and both maps.
    pub unsafe fn start(&self, call: &Call) -> Result<()> {
        // SAFETY: as the caller promised. The cuts are written before they are read.
        unsafe {
            self.processing.start(call)?;
            self.draft_cuts.iter().chain([&self.target_cuts]).try_for_each(|cuts| cuts.start(call))?;
            call.launch(&self.kernel, self.launch, &self.arguments)
        }
    }
}
