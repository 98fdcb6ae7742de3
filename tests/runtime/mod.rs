//! Diagnostics, parts of a card, start-up, SM targets and tuning files.

mod diagnostics;
mod green_context;
mod start_up;
mod targets;
mod tuning_format;
