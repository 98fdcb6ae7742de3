//! Lets a selection stand for its [`first`](crate::first) items.

use super::Selected;
use crate::types::buffer::{Of, Read, Write};
use crate::types::shape::{Bounds, Parts, PartsMut, Segmentation};
use crate::{InOut, Input};

impl<T> Of<T> for Selected<T> {}

impl<T> Input<T> for &Selected<T> {}
impl<T> Parts for &Selected<T> {
    fn parts(&self) -> (&dyn Read, Segmentation<'_>) {
        (&self.items, Segmentation::First(Bounds::new(&self.count)))
    }
}

impl<T> InOut<T> for &mut Selected<T> {}
impl<T> PartsMut for &mut Selected<T> {
    fn parts_mut(&mut self) -> (&mut dyn Write, Segmentation<'_>) {
        (&mut self.items, Segmentation::First(Bounds::new(&self.count)))
    }
}
