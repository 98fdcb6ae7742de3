//! Green contexts: parts of the card, whose streams hold smaller cooperative grids and clusters.

use super::device;
use super::handles::{Handle, Table};
use super::status::{Out, Status, require};
use super::stream::{self, STREAMS};
use crate::card::card;

const RESOURCE_TYPE_SM: u32 = 1;
/// The card is divided in groups of this many multiprocessors, and a cluster must fit one group.
pub(super) const COSCHEDULED: u32 = 2;

/// The multiprocessors of each descriptor, and of each green context.
static DESCRIPTORS: Table<u32> = Table::new();
static CONTEXTS: Table<u32> = Table::new();

/// `CUdevResource`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Resource {
    kind: u32,
    _padding: [u32; 23],
    multiprocessors: u32,
    least_partition: u32,
    coscheduled: u32,
    _rest: [u32; 9],
}

impl Resource {
    fn of(multiprocessors: u32) -> Self {
        let (least_partition, coscheduled) = (COSCHEDULED, COSCHEDULED);
        Self { kind: RESOURCE_TYPE_SM, multiprocessors, least_partition, coscheduled, ..Self::default() }
    }
}

/// The multiprocessors of a stream that has only a part of the card.
pub(super) fn partition_of(stream: Handle) -> Option<u32> {
    CONTEXTS.get(STREAMS.get(stream).ok()??).ok()
}

pub extern "C" fn cuDeviceGetDevResource(device: i32, resource: Out<Resource>, kind: u32) -> Status {
    device::check(device).and(require(kind == RESOURCE_TYPE_SM))?;
    resource.set(Resource::of(card().multiprocessors))
}

/// It makes one group, however many are asked for.
pub extern "C" fn cuDevSmResourceSplitByCount(
    group: Out<Resource>,
    groups: Out<u32>,
    input: &Resource,
    remaining: Out<Resource>,
    _flags: u32,
    least: u32,
) -> Status {
    require(input.kind == RESOURCE_TYPE_SM && least <= input.multiprocessors)?;
    let taken = least.max(1).next_multiple_of(COSCHEDULED).min(input.multiprocessors);
    group.set_if_wanted(Resource::of(taken));
    remaining.set_if_wanted(Resource::of(input.multiprocessors - taken));
    groups.set(1)
}

pub extern "C" fn cuDevResourceGenerateDesc(descriptor: Out<Handle>, resource: &Resource, count: u32) -> Status {
    require(count == 1 && resource.kind == RESOURCE_TYPE_SM && resource.multiprocessors > 0)?;
    descriptor.set(DESCRIPTORS.add(resource.multiprocessors))
}

pub extern "C" fn cuGreenCtxCreate(context: Out<Handle>, descriptor: Handle, device: i32, _flags: u32) -> Status {
    device::check(device)?;
    context.set(CONTEXTS.add(DESCRIPTORS.get(descriptor)?))
}

pub extern "C" fn cuGreenCtxDestroy(context: Handle) -> Status {
    CONTEXTS.remove(context).map(drop)
}

pub extern "C" fn cuGreenCtxGetDevResource(context: Handle, resource: Out<Resource>, kind: u32) -> Status {
    require(kind == RESOURCE_TYPE_SM)?;
    resource.set(Resource::of(CONTEXTS.get(context)?))
}

pub extern "C" fn cuGreenCtxStreamCreate(stream: Out<Handle>, context: Handle, _flags: u32, _priority: i32) -> Status {
    CONTEXTS.get(context)?;
    stream.set(STREAMS.add(Some(context)))
}

pub extern "C" fn cuStreamGetGreenCtx(stream: Handle, context: Out<Handle>) -> Status {
    context.set(STREAMS.get(stream::stream_id(stream)?).unwrap_or_default().unwrap_or(0))
}
