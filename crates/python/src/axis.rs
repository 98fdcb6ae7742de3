//! The dimensions that a call works along, from its `dim`.

use std::ops::{Range, RangeInclusive};

use pyo3::prelude::*;
use pyo3::types::PySequence;

use crate::call::Object;
use crate::error::{Error, Result};

/// An array as `[outer][length][inner]`, where `length` is one dimension or several neighbours.
pub struct Axis {
    pub shape: Vec<usize>,
    /// Empty for a scalar.
    pub along: Range<usize>,
}

impl Axis {
    pub fn one(shape: Vec<usize>, dim: Object) -> Result<Self> {
        let dim = dimension(&shape, dim)?;
        Ok(Self::of(shape, dim, dim))
    }

    /// As in PyTorch, no dimensions at all stand for every one.
    pub fn several(shape: Vec<usize>, dim: Object) -> Result<Self> {
        let mut dims = match dim.cast::<PySequence>() {
            Ok(listed) => listed.try_iter()?.map(|each| dimension(&shape, &each?)).collect::<Result<_>>()?,
            Err(_) if dim.is_none() => Vec::new(),
            Err(_) => vec![dimension(&shape, dim)?],
        };
        dims.sort_unstable();
        if !dims.is_sorted_by(|a, b| a + 1 == *b) {
            return Err(Error::of_value(format!("dim must name neighbouring dimensions, each once, not {dim}")));
        }
        let (first, last) = (dims.first().map_or(0, |&it| it), dims.last().map_or(shape.len(), |&it| it));
        Ok(Self::of(shape, first, last))
    }

    fn of(shape: Vec<usize>, first: usize, last: usize) -> Self {
        Self { along: first..shape.len().min(last + 1), shape }
    }

    /// `outer`, `length` and `inner`. Beside a dimension of 0, the others' product may be past any limit.
    pub fn sizes(&self) -> [usize; 3] {
        let Range { start, end } = self.along;
        let product = |dimensions: &[usize]| dimensions.iter().fold(1usize, |all, &each| all.saturating_mul(each));
        [&self.shape[..start], &self.shape[start..end], &self.shape[end..]].map(product)
    }

    pub fn length(&self) -> usize {
        self.sizes()[1]
    }

    pub fn resized(&self, length: usize) -> Vec<usize> {
        let mut shape = self.shape.clone();
        shape[self.along.clone()].fill(length);
        shape
    }

    pub fn reduced(&self, keepdim: bool) -> Vec<usize> {
        let mut shape = self.resized(1);
        if !keepdim {
            shape.drain(self.along.clone());
        }
        shape
    }
}

/// As in PyTorch, a scalar counts as having one dimension.
fn dimension(shape: &[usize], dim: Object) -> Result<usize> {
    let rank = shape.len().max(1) as i64;
    Ok(integer("dim", dim, -rank..=rank - 1)?.rem_euclid(rank) as usize)
}

/// `value`, if it is an integer in that range.
pub fn integer(name: &str, value: Object, range: RangeInclusive<i64>) -> Result<i64> {
    match value.extract() {
        Ok(number) if range.contains(&number) => Ok(number),
        // Python's half has the messages, and raises the right exception.
        _ => Ok(value
            .py()
            .import("warpkit._arguments")?
            .call_method1("integer", (name, value, range.start(), range.end()))?
            .extract()?),
    }
}
