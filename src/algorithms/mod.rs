//! One file for each algorithm: check the arguments, pick a policy, launch.

mod adjust;
mod columns;
mod custom;
mod expr;
mod fold;
mod history;
mod merge;
mod monoid;
mod reduce;
mod route;
mod sample;
mod scan;
mod shards;
mod sieve;
mod slots;
mod softmax;
mod sort;
mod sort_launch;
mod top_k;

pub use columns::{Bins, Groups, Keep, Selected};
pub use custom::{Comparator, Operator};
pub use expr::{Expr, ExprInput, Needs};
pub use history::History;
pub use route::{Routes, Routing};
pub use slots::{Batch, Sampling, Slots};
pub use sort::Sorted;
pub use top_k::{Top, TopK};
