//! Calls that map each item to a result at the same index, as scans and softmax do.

use crate::call::Call;
use crate::runtime::abi::{Address, Shape};
use crate::types::buffer::{Read, Write};
use crate::types::shape::{Axis, Segmentation};
use crate::{Error, Gpu, Result};

/// A call whose items and results have been checked against its shape. They may be the same buffer.
pub(crate) struct Mapping<'a> {
    pub call: Call<'a>,
    pub shape: Shape,
    pub items: Address,
    pub results: Address,
}

impl<'a> Mapping<'a> {
    pub fn in_place(gpu: &'a Gpu, input: (&'a mut dyn Write, Segmentation<'a>)) -> Result<Self> {
        input.1.check_not_axis()?;
        Ok(Self::in_place_or_axis(gpu, input)?.0)
    }

    /// The results go to another buffer, which must be as long. The shape and the axis are those of
    /// [`Call::shape_or_axis`].
    pub fn apart_or_axis(
        gpu: &'a Gpu,
        (items, segmentation): (&'a dyn Read, Segmentation<'a>),
        results: &'a mut dyn Write,
    ) -> Result<(Self, Option<Axis>)> {
        Error::check_length("results", results.items(), items.items())?;
        let mut call = gpu.call()?;
        let (shape, axis) = call.shape_or_axis(segmentation, items.items())?;
        Ok((Self { shape, items: call.read(items)?, results: call.write(results)?, call }, axis))
    }

    pub fn in_place_or_axis(
        gpu: &'a Gpu,
        (items, segmentation): (&'a mut dyn Write, Segmentation<'a>),
    ) -> Result<(Self, Option<Axis>)> {
        let mut call = gpu.call()?;
        let ((shape, axis), items) = (call.shape_or_axis(segmentation, items.items())?, call.write(items)?);
        Ok((Self { call, shape, items, results: items }, axis))
    }
}
