//! The order that sort and merge put keys in.

use std::ops::Range;

use crate::runtime::abi::SortArguments;
use crate::types::element::{Kind, Type};
use crate::{Error, Result};

/// A direction, and optionally the bits of the key that count. Equal keys keep their order in either direction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Order {
    /// Whether the largest key comes first.
    pub descending: bool,
    /// The bits that count, or `None` for all.
    pub(crate) bits: Option<Range<u32>>,
}

impl Order {
    /// Smallest first, and so NaNs last.
    pub const ASCENDING: Self = Self { descending: false, bits: None };
    /// Largest first, and so NaNs first.
    pub const DESCENDING: Self = Self { descending: true, bits: None };

    /// Compares only these bits of each key, as it is ordered: an unsigned integer as it is, a signed one with its sign
    /// bit flipped, a float as the sign bit's value plus or minus its magnitude's bits, and NaN as all ones.
    #[must_use]
    pub fn bits(self, bits: Range<u32>) -> Self {
        Self { bits: Some(bits), ..self }
    }

    /// A kernel's arguments, with those set that say how to compare keys.
    pub(crate) fn arguments(&self, key: Type) -> Result<SortArguments> {
        let Range { start, end } = self.bits.clone().unwrap_or(0..key.bits());
        Error::check(start <= end, "a bit range's start", "no more than its end")?;
        Error::check_limit("a bit range's end", end.into(), key.bits().into())?;
        let is_whole_key = end - start == key.bits();
        Ok(SortArguments {
            order: key.order(self.descending),
            lowest_bit: start % key.bits(),
            key_mask: u64::MAX.checked_shr(64 - (end - start)).map_or(0, |ones| ones << start),
            is_whole_key: is_whole_key.into(),
            by_value: (is_whole_key && key.bytes >= 4 && matches!(key.kind, Kind::Float { .. })).into(),
            ..Default::default()
        })
    }
}
