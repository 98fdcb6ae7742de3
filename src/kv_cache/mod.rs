//! A paged cache of attention's keys and values, in which sequences that begin alike share blocks.
//!
//! This is what LLM servers call a paged KV cache with automatic prefix caching. The host decides which block holds
//! which tokens, and the device holds the blocks and a table of them for each sequence. From the bottom up:
//!
//! - `tree` counts each block's holders, finds a block by its parent and its tokens, and evicts in LRU order.
//! - `index` keeps each sequence's tokens and blocks, and copies a shared block before it is written.
//! - `copy` launches the batched block copy.
//! - `cache` joins the index to the memory on the device, as [`PrefixCache`].
//!
//! Users reach all of it through [`crate::memory`].

mod cache;
mod copy;
mod index;
mod layout;
#[cfg(test)]
mod tests;
mod tree;

pub use cache::{PrefixCache, Tables};
pub use index::{PrefixStats, Sequence};
pub use layout::{NO_BLOCK, PrefixLayout};
