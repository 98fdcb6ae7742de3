//! One entry of a tuning, and the sizes that it covers.

use std::ops::RangeInclusive;

use super::policies::Family;
use crate::runtime::abi::{SHAPE_SEGMENTS, Shape};

/// What a policy is looked up by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Size {
    /// Bytes in an element.
    pub width: usize,
    /// Rows or segments.
    pub rows: u64,
    /// Items in one of them, on average.
    pub length: u64,
}

impl Size {
    pub fn of(shape: &Shape, width: usize) -> Self {
        let segments = if shape.kind == SHAPE_SEGMENTS { shape.count.max(1) } else { 1 };
        Self { width, rows: shape.count, length: shape.longest / segments }
    }
}

/// One `[[policy]]` of a file.
#[derive(Debug)]
pub(super) struct Entry {
    pub family: &'static Family,
    pub width: RangeInclusive<u64>,
    pub rows: RangeInclusive<u64>,
    pub length: RangeInclusive<u64>,
    pub knobs: Vec<(&'static str, u32)>,
}

impl Entry {
    /// Why this entry does not cover `size`, if it does not.
    pub fn misses(&self, size: Size) -> Option<&'static str> {
        let tests = [
            (&self.width, size.width as u64, "it is for another width"),
            (&self.rows, size.rows, "it is for another number of rows"),
            (&self.length, size.length, "it is for another length"),
        ];
        tests.into_iter().find(|(range, value, _)| !range.contains(value)).map(|(.., reason)| reason)
    }
}
