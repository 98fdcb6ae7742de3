//! A paged cache of attention's keys and values, in which sequences that begin alike share blocks.
//!
//! This is what LLM servers call a paged KV cache with automatic prefix caching. It comes in two forms:
//!
//! - [`BlockManager`] decides which block holds which tokens. It needs no GPU, and suits an engine that owns its
//!   tensors.
//! - [`PrefixCache`] is a block manager, with the blocks and a table of them for each sequence on the device.
//!
//! # A sequence's three lengths
//!
//! | Length | Counts the positions | Grows by |
//! |---|---|---|
//! | Tokens | whose token is known | [`extend`](BlockManager::extend) |
//! | Reserved | that have a slot in a block | [`reserve`](BlockManager::reserve), and `extend` when it must |
//! | Committed | whose keys and values are written, or queued to be | [`commit`](BlockManager::commit) |
//!
//! The tokens run ahead during a chunked prefill, and the reserved positions do while a draft is on the device. Only a
//! position that has both can be committed, and only committed positions are shared.
//!
//! ```
//! use warpkit::kv_cache::{BlockManager, PrefixLayout, Prompt};
//!
//! let mut manager = BlockManager::new(PrefixLayout::new(32, 8, 128, 1000))?;
//! let prompt = Prompt::new(b"tenant", Vec::from_iter(0..100));
//! let sequence = manager.open(&prompt)?;
//! let never_forked = |_from, _to| unreachable!("only a fork or a truncation leads to a copy");
//!
//! // The prefill, in chunks of at most 64 tokens.
//! while let done @ ..100 = manager.rematch(sequence)? {
//!     let chunk = manager.reserve(sequence, (100 - done).min(64), never_forked)?;
//!     let slots = Vec::from_iter(manager.slot_mapping(sequence, chunk.clone())?);
//!     // Launch the model on `prompt.tokens()[chunk]` here. It writes their keys and values to `slots`.
//!     manager.commit(sequence, chunk.end)?;
//! }
//!
//! // A step that drafts four tokens on the device, of which two turn out to be good.
//! manager.reserve(sequence, 4, never_forked)?;
//! manager.extend(sequence, &[7, 8], never_forked)?;
//! manager.truncate(sequence, 102)?;
//! manager.commit(sequence, 102)?;
//!
//! manager.release(sequence)?;
//! assert_eq!(manager.lookup(&prompt), 96);
//! # Ok::<(), warpkit::Error>(())
//! ```

// On the host, `manager` is built on `sequence` and `blocks`, and those on `tree`. On the device, `storage` and `tables`
// are built on `copy`. `cache` joins the two sides.
mod blocks;
mod cache;
mod copy;
mod edges;
mod interned_salts;
mod layout;
mod manager;
mod prefetch;
mod prompt;
mod sequence;
mod stats;
mod storage;
mod tables;
#[cfg(test)]
mod tests;
mod tree;

pub use blocks::Eviction;
pub use cache::PrefixCache;
pub use layout::{NO_BLOCK, PrefixLayout};
pub use manager::BlockManager;
pub use prompt::Prompt;
pub use sequence::Sequence;
pub use stats::PrefixStats;
pub use tables::Tables;

pub use crate::error::PrefixError;
