//! The public reductions and scans by an [`Operator`].

use bytemuck::Pod;

use super::operator::Operator;
use crate::algorithms::common::mapping::Mapping;
use crate::{Buffer, Gpu, InOut, Input, Result, Scan, Writable};

impl Gpu {
    /// [`reduce`](Self::reduce) by an [`Operator`].
    pub fn reduce_with<T: Pod>(&self, input: impl Input<T>, op: &Operator<T>) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_segment(input.parts())?;
        self.reduce_with_into(input, op, &mut results)?;
        Ok(results)
    }

    /// [`reduce_with`](Self::reduce_with) into a buffer of one item for each segment.
    pub fn reduce_with_into<T: Pod>(
        &self,
        input: impl Input<T>,
        op: &Operator<T>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        op.reduce(self, input.parts(), results)
    }

    /// [`scan`](Self::scan) by an [`Operator`]: `&op` for an inclusive one, or `Scan::exclusive(&op)`.
    pub fn scan_with<'a, T: Pod>(
        &self,
        input: impl Input<T>,
        scan: impl Into<Scan<T, &'a Operator<T>>>,
    ) -> Result<Buffer<T>> {
        let mut results = self.one_for_each_item(input.parts())?;
        self.scan_with_into(input, scan, &mut results)?;
        Ok(results)
    }

    /// [`scan_with`](Self::scan_with) into a buffer as long as the input's.
    pub fn scan_with_into<'a, T: Pod>(
        &self,
        input: impl Input<T>,
        scan: impl Into<Scan<T, &'a Operator<T>>>,
        results: &mut impl Writable<T>,
    ) -> Result<()> {
        let Scan { op, exclusive, initial } = scan.into();
        op.scan(Mapping::apart(self, input.parts(), results)?, exclusive, initial)
    }

    /// [`scan_with`](Self::scan_with), with each result in the place of its item.
    pub fn scan_with_in_place<'a, T: Pod>(
        &self,
        mut items: impl InOut<T>,
        scan: impl Into<Scan<T, &'a Operator<T>>>,
    ) -> Result<()> {
        let Scan { op, exclusive, initial } = scan.into();
        op.scan(Mapping::in_place(self, items.parts_mut())?, exclusive, initial)
    }
}
