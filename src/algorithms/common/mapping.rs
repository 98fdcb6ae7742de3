//! Calls that map each item to a result at the same index, as scans and softmax do.

use crate::call::Call;
use crate::runtime::abi::{Address, Shape};
use crate::types::buffer::{Read, Write};
use crate::types::shape::Segmentation;
use crate::{Error, Gpu, Result};

/// A call whose items and results have been checked against its shape. They may be the same buffer.
pub(crate) struct Mapping<'a> {
    pub call: Call<'a>,
    pub shape: Shape,
    pub items: Address,
    pub results: Address,
}

impl<'a> Mapping<'a> {
    /// The results go to another buffer, which must be as long.
    pub fn apart(
        gpu: &'a Gpu,
        (items, segmentation): (&'a dyn Read, Segmentation<'a>),
        results: &'a mut dyn Write,
    ) -> Result<Self> {
        Error::check_length("results", results.items(), items.items())?;
        let mut call = gpu.call()?;
        Ok(Self {
            shape: call.shape(segmentation, items.items())?,
            items: call.read(items)?,
            results: call.write(results)?,
            call,
        })
    }

    pub fn in_place(gpu: &'a Gpu, (items, segmentation): (&'a mut dyn Write, Segmentation<'a>)) -> Result<Self> {
        let mut call = gpu.call()?;
        let (shape, items) = (call.shape(segmentation, items.items())?, call.write(items)?);
        Ok(Self { call, shape, items, results: items })
    }
}
