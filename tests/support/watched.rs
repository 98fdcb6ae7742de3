//! Reads what the diagnostics report.

use std::sync::{Arc, Mutex};

use warpkit::{Diagnostics, Gpu};

use super::gpu;

/// A `Gpu` whose reports are kept.
pub struct Watched {
    pub gpu: Gpu,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Watched {
    pub fn new(topics: &str, diagnostics: Diagnostics) -> Self {
        let lines = Arc::<Mutex<Vec<String>>>::default();
        let sink = lines.clone();
        let diagnostics = diagnostics.dump(topics).unwrap().sink(move |line| sink.lock().unwrap().push(line.into()));
        Self { gpu: gpu().with_diagnostics(diagnostics).unwrap(), lines }
    }

    /// The reports since the last time.
    pub fn take(&self) -> String {
        std::mem::take(&mut *self.lines.lock().unwrap()).join("\n")
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
