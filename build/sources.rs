//! The files under `cuda/`, and which of them an entry point depends on.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Result;

pub struct Sources {
    pub root: PathBuf,
    /// Text by path below the root, as an `#include` spells it.
    pub files: BTreeMap<String, String>,
}

impl Sources {
    pub fn read(root: &Path) -> Result<Self> {
        let mut files = BTreeMap::new();
        let mut folders = vec![String::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(root.join(&folder))? {
                let entry = entry?;
                let name = format!("{folder}{}", entry.file_name().to_string_lossy());
                if entry.file_type()?.is_dir() {
                    folders.push(name + "/");
                } else if name.ends_with(".cu") || name.ends_with(".cuh") {
                    files.insert(name, fs::read_to_string(entry.path())?);
                }
            }
        }
        Ok(Self { root: root.to_owned(), files })
    }

    /// The entry points' names: `top_k` for `kernels/top_k.cu`.
    pub fn modules(&self) -> impl Iterator<Item = &str> + Send {
        self.module_texts().map(|(module, _)| module)
    }

    /// Each entry point's name and text.
    pub fn module_texts(&self) -> impl Iterator<Item = (&str, &str)> + Send {
        self.files
            .iter()
            .filter_map(|(path, text)| Some((path.strip_prefix("kernels/")?.strip_suffix(".cu")?, &**text)))
    }

    /// The file at `path` and everything that it includes, directly or not.
    pub fn closure<'a>(&'a self, path: &'a str) -> BTreeMap<&'a str, &'a str> {
        let mut found = BTreeMap::new();
        let mut pending = vec![path];
        while let Some(path) = pending.pop() {
            if let Some(text) = self.files.get(path)
                && found.insert(path, text.as_str()).is_none()
            {
                pending.extend(text.lines().filter_map(|line| line.strip_prefix("#include <")?.split('>').next()));
            }
        }
        found
    }
}
