//! Diagnostics, parts of a card, SM targets and tuning files.

mod diagnostics;
mod green_context;
mod targets;
mod tuning_format;
