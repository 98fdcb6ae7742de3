//! Stream compaction: selections, and runs of equal keys.

mod runs;
mod select;
