//! `warpkit._native`: borrows Python's arrays through DLPack, and passes them to the library.
//!
//! The Python half knows each library of arrays, and works out the shapes of the serving calls' results. This half trusts
//! none of that: it checks every array's device, type, layout and overlap, and the library checks the lengths.

mod array;
mod axis;
mod call;
mod caller;
mod context;
mod device_array;
mod dtype;
mod error;
mod layout;
mod memory;
mod moe;
mod primitives;
mod queue;
mod sampler;
mod simulator;
mod sparse_attention;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        caller::Caller,
        device_array::DeviceArray,
        moe::{combine_rows, gather_rows, moe_align, moe_route},
        primitives::{argmax, cumsum, kthvalue, logsumexp, searchsorted, softmax, sort, sum, topk},
        queue::Queue,
        sampler::Slots,
        simulator::{is_simulated, use_simulator},
        sparse_attention::topk_indices,
    };
}
