//! Diagnostics, SM targets and tuning files.

mod diagnostics;
mod targets;
mod tuning_format;
