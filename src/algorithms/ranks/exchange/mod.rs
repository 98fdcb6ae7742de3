//! How ranks hand each other device memory. Everything above this is the same for every transport.

pub(super) mod in_process;
#[cfg(feature = "nccl")]
pub(super) mod nccl;

use crate::runtime::abi::Address;
use crate::{Gpu, Result};

/// `bytes` from each rank, which arrive one after another, in the ranks' order. It may be of none.
#[derive(Clone, Copy, Default)]
pub(super) struct Gather {
    pub from: Address,
    pub to: Address,
    pub bytes: usize,
}

/// Bytes that go to one rank, or come from it. Between two ranks, the n-th that is sent is the n-th that is received.
#[derive(Clone, Copy)]
pub(super) struct Message {
    pub peer: usize,
    pub address: Address,
    pub bytes: usize,
}

/// One rank's end of a transport. Each collective is queued on the `Gpu`'s stream.
///
/// The caller of a collective vouches that its addresses are device memory of those sizes, until the stream has run it.
pub(super) trait Exchange: Send {
    unsafe fn all_gather(&mut self, gpu: &Gpu, gathers: &[Gather]) -> Result<()>;

    /// Replaces each of so many `u64` with its sum over the ranks.
    unsafe fn all_sum(&mut self, gpu: &Gpu, numbers: Address, count: usize) -> Result<()>;

    unsafe fn all_to_all(&mut self, gpu: &Gpu, sent: &[Message], received: &[Message]) -> Result<()>;

    /// Reports a failure that has happened in the background.
    fn poll(&mut self) -> Result<()>;

    /// Ends the collectives that are queued, whatever the other ranks do.
    fn abort(self: Box<Self>);
}
