//! Sampling from a split vocabulary (`device/ranks/sampling`).

mod api;
mod chunks;
mod launch;
mod options;

pub use api::SamplePlan;
pub use options::SampleOptions;
