//! A batch's mask and histories, and the launch that applies those histories (`device/sampling/patches.cuh`).

use crate::call::Call;
use crate::runtime::abi::{
    Address, DraftPaths, HistoryTables, PATCH_THREADS, PatchArguments, Patches, Processors, QUAD, STRIP,
    SampleArguments, StripPatches,
};
use crate::runtime::{Kernel, Launch};
use crate::types::element::Type;
use crate::{Result, kernels};

/// Each block counts the whole row's marks.
const MOST_BLOCKS_PER_ROW: u32 = 32;

/// Each is null if the batch has none.
#[derive(Clone, Copy, Default)]
pub(crate) struct LogitsProcessors {
    pub mask: Address,
    pub histories: HistoryTables,
    pub paths: DraftPaths,
}

impl LogitsProcessors {
    pub fn is_empty(&self) -> bool {
        self.mask == 0 && !self.has_histories()
    }

    pub fn has_histories(&self) -> bool {
        self.histories.vocabulary > 0
    }

    /// Takes the memory for the patches of `rows`, of which there is at least one.
    pub(super) fn plan(self, call: &mut Call, item: Type, rows: SampleArguments) -> Result<Processing> {
        let Self { mask, histories, paths } = self;
        if !self.has_histories() {
            return Ok(Processing { processors: Processors { mask, ..Default::default() }, launch: None });
        }
        let (count, vocabulary) = (rows.shape.count as usize, histories.vocabulary);
        let capacity = histories.capacity.min(vocabulary.div_ceil(QUAD));
        let patches = Patches {
            strips: call.scratch(count * vocabulary.div_ceil(STRIP) as usize * size_of::<StripPatches>())?,
            logits: call.scratch(count.saturating_mul(capacity as usize * size_of::<[f32; QUAD as usize]>()))?,
            capacity,
        };

        let kernel = call.kernel(kernels::sample_patches(item))?;
        let block = Launch { pdl: true, ..Launch::new(1, PATCH_THREADS) };
        let useful = histories.capacity.div_ceil(PATCH_THREADS).min(MOST_BLOCKS_PER_ROW);
        let blocks_per_row = (u64::from(call.device().multiprocessors) / rows.shape.count).clamp(1, useful.into());
        let arguments = PatchArguments { rows, histories, paths, patches, blocks_per_row: blocks_per_row as u32 };
        let launch = Launch { blocks: rows.shape.count * blocks_per_row, ..block };
        Ok(Processing { processors: Processors { mask, patches }, launch: Some((kernel, launch, arguments)) })
    }
}

/// Kernels can read the rows through `processors` once this has started.
pub(super) struct Processing {
    pub processors: Processors,
    launch: Option<(Kernel<PatchArguments>, Launch, PatchArguments)>,
}

impl Processing {
    /// # Safety
    ///
    /// The shape must fit the logits and the histories' vocabulary, and the histories must be those of the rows' slots or
    /// paths.
    pub unsafe fn start(&self, call: &Call) -> Result<()> {
        // SAFETY: as the caller promised. A row that is not idle has no more patches than its history's capacity.
        self.launch
            .iter()
            .try_for_each(|(kernel, launch, arguments)| unsafe { call.launch(kernel, *launch, arguments) })
    }
}
