//! Gathering whole rows, and summing them by weight.

mod api;
mod launch;
