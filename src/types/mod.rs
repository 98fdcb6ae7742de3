//! What algorithms take: elements, buffers, shapes, operators and orders.

pub(crate) mod buffer;
pub(crate) mod element;
pub(crate) mod op;
pub(crate) mod order;
pub(crate) mod scan;
pub(crate) mod shape;
