//! The switches that decide how kernels are found and loaded.

use std::path::PathBuf;

use super::Dump;

/// The runtime's part of the [`Diagnostics`](crate::Diagnostics).
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub dump: Dump,
    /// An SM target to use in place of the card's own.
    pub forced_target: Option<u32>,
    /// Whether NVRTC compiles the built-in kernels even if their images are embedded.
    pub ignores_images: bool,
    /// Where NVRTC's results are kept, if that was set in code.
    pub cache_folder: Option<PathBuf>,
}
