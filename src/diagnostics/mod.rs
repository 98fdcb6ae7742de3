//! Switches that show what the library is doing, or change it for an experiment.

mod info;
mod switches;

pub use info::info;
pub(crate) use info::{describe_card, describe_versions};
pub use switches::Diagnostics;
