//! One checked argument, as the library's buffers and shapes.

use std::sync::Arc;

use cudarc::driver::CudaContext;
use warpkit::{RawSlice, Shaped, axis, strided_rows};

use crate::axis::Axis;
use crate::dtype::Item;
use crate::error::{Error, Result};
use crate::layout::Layout;

/// Device memory that a [`Call`](crate::call::Call) has borrowed. It must be used only inside that call's `run`.
#[derive(Clone, Copy)]
pub struct Array {
    /// The argument's name in Python.
    pub name: &'static str,
    pub dtype: &'static str,
    pub layout: Layout,
    pub context: &'static Arc<CudaContext>,
    pub address: u64,
}

impl Array {
    pub fn items<T: Item>(&self) -> Result<RawSlice<T>> {
        self.items_as::<T, T>()
    }

    /// Items of type `T` as those of `U`. The library's indices are unsigned, and its "none" is Python's −1.
    pub fn items_as<T: Item, U: Item>(&self) -> Result<RawSlice<U>> {
        const { assert!(size_of::<T>() == size_of::<U>()) };
        if self.dtype != T::NAME {
            return Err(self.wrong_type(&[T::NAME]));
        }
        // SAFETY: the call has checked the memory's card and alignment, and that no result overlaps another array. Its
        // owner frees it in the stream's order, or else the call waits for the work.
        Ok(unsafe { RawSlice::new(self.context, self.address, self.layout.span) })
    }

    /// Cuts this array's `items` into rows along its last dimension.
    pub fn rows<B>(&self, items: B) -> Shaped<'static, B> {
        strided_rows(items, self.layout.columns, self.layout.stride)
    }

    /// Cuts this array's `items` into the lines along an axis.
    pub fn lines<B>(&self, items: B, along: &Axis) -> Result<Shaped<'static, B>> {
        let [outer, length, inner] = along.sizes();
        if self.layout.is_contiguous() {
            Ok(axis(items, outer, length, inner))
        } else if (length, inner) == (self.layout.columns, 1) {
            Ok(self.rows(items))
        } else {
            Err(Error::of_value(format!("{} must be contiguous, unless dim is its last dimension", self.name)))
        }
    }

    pub fn wrong_type(&self, choices: &[&str]) -> Error {
        Error::of_type(format!("{} must be {}, not {}", self.name, choices.join(" or "), self.dtype))
    }
}

/// [`Array::items_as`] of an optional argument.
pub fn optional<T: Item, U: Item>(array: Option<Array>) -> Result<Option<RawSlice<U>>> {
    array.map(|array| array.items_as::<T, U>()).transpose()
}
