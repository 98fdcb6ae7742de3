//! Stream compaction: algorithms whose number of results is known only on the device.

mod plan;
mod runs;
mod select;

pub use runs::Groups;
pub use select::{Keep, Selected};
