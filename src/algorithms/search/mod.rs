//! Binary searches of a sorted column.

mod api;
mod launch;
