//! Checks and launches the kernel that puts requests and histories in slots.

use super::history::History;
use super::history_tables::tables_of;
use super::request::Sampling;
use super::slots::Slots;
use crate::runtime::Launch;
use crate::runtime::abi::{HistorySummary, SET_SLOTS_THREADS, SetSlotsArguments, Slot, SlotContents, TokenRecord};
use crate::{Error, Gpu, Result, kernels};

// SAFETY: its 64-bit fields come first and its 32-bit ones are even in number, so it has no padding. Any bits are valid.
unsafe impl bytemuck::Pod for SlotContents {}
// SAFETY: as above.
unsafe impl bytemuck::Zeroable for SlotContents {}

impl Slots {
    fn check_index(&self, index: usize) -> Result<u64> {
        Error::check(index < self.len(), "a slot's index", "less than the number of slots").map(|()| index as u64)
    }

    /// Checks what a slot is to hold, and appends its records. Without a request, it keeps the one that it has.
    fn contents(
        &mut self,
        (index, request, history): (usize, Option<&Sampling>, &History),
        records: &mut Vec<TokenRecord>,
    ) -> Result<SlotContents> {
        let (index, first_record) = (self.check_index(index)?, records.len() as u64);
        let mut contents =
            SlotContents { index, first_record, keeps_request: request.is_none().into(), ..Default::default() };
        let Some(histories) = &mut self.histories else {
            let lacking = Error::InvalidArgument { what: "the slots", expected: "from `slots_with_history`" };
            let request = request.filter(|_| *history == History::default()).ok_or(lacking)?;
            return Ok(SlotContents { request: request.slot_without_history()?, ..contents });
        };
        if let Some(request) = request {
            (contents.request, contents.summary.penalties) = (request.slot()?, request.penalties()?);
        }
        history.check(histories.vocabulary)?;
        histories.index.append(history, records);
        let count = records.len() as u64 - first_record;
        Error::check_limit("the number of distinct tokens in a history", count, histories.capacity as u64)?;
        contents.summary = HistorySummary { records: count as u32, owed: history.owed() as i32, ..contents.summary };
        Ok(contents)
    }
}

/// One slot's contents travel as the kernel's arguments, so with an empty history this can be captured.
pub(super) fn set_one(gpu: &Gpu, slots: &mut Slots, contents: (usize, Option<&Sampling>, &History)) -> Result<()> {
    let mut records = Vec::new();
    let one = slots.contents(contents, &mut records)?;
    // SAFETY: the contents are checked.
    unsafe { launch(gpu, slots, SetSlotsArguments { one, ..Default::default() }, &[], &records) }
}

pub(super) fn set_many(gpu: &Gpu, slots: &mut Slots, requests: &[(usize, Sampling, History)]) -> Result<()> {
    let mut records = Vec::new();
    let contents =
        |(index, request, history): &(_, _, _)| slots.contents((*index, Some(request), history), &mut records);
    let mut list = requests.iter().map(contents).collect::<Result<Vec<_>>>()?;
    list.sort_unstable_by_key(|contents| contents.index);
    Error::check(list.is_sorted_by(|a, b| a.index < b.index), "the slots to set", "all different")?;
    if list.is_empty() {
        return Ok(());
    }
    // SAFETY: the contents are checked, and no two are for one slot.
    unsafe { launch(gpu, slots, SetSlotsArguments::default(), &list, &records) }
}

pub(super) fn fork(gpu: &Gpu, slots: &mut Slots, parent: usize, child: usize, seed: u64) -> Result<()> {
    let (parent, index) = (slots.check_index(parent)?, slots.check_index(child)?);
    Error::check(parent != index, "the slot to fork into", "another than its parent")?;
    let one = SlotContents { index, request: Slot { seed, ..Default::default() }, ..Default::default() };
    // SAFETY: both slots exist, and they differ.
    unsafe { launch(gpu, slots, SetSlotsArguments { one, parent, forks: 1, ..Default::default() }, &[], &[]) }
}

/// Sets the slots of `list` or, if that is empty, the one of `arguments`.
///
/// # Safety
///
/// Those must be different slots. Their records must be among `records`, in the vocabulary and within the capacity.
unsafe fn launch(
    gpu: &Gpu,
    slots: &mut Slots,
    mut arguments: SetSlotsArguments,
    list: &[SlotContents],
    records: &[TokenRecord],
) -> Result<()> {
    let blocks = list.len().max(1) as u64;
    let threads = if slots.histories.is_some() { SET_SLOTS_THREADS } else { 1 };
    let list = (!list.is_empty()).then(|| gpu.upload(list)).transpose()?;
    let records = (!records.is_empty()).then(|| gpu.upload(records)).transpose()?;
    let mut call = gpu.call()?;
    arguments.slots = call.write(&mut slots.slots)?;
    arguments.histories = tables_of(slots.histories.as_mut(), &mut call)?;
    arguments.list = list.as_ref().map_or(Ok(0), |list| call.read(list))?;
    arguments.records = records.as_ref().map_or(Ok(0), |records| call.read(records))?;
    // SAFETY: as the caller promised.
    unsafe { call.launch(&call.kernel(kernels::sample_set_slots())?, Launch::new(blocks, threads), &arguments) }
}
