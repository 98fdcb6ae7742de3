//! Results, as `.npy` files or as text.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use npyz::{WriteOptions, WriterBuilder};
use tempfile::TempPath;

use crate::array::{Array, Item};

/// A command's output files. Each is written beside its place, and none takes its name until all are whole.
#[derive(Default)]
pub struct Files {
    staged: Vec<(TempPath, PathBuf)>,
    any_named: bool,
}

impl Files {
    pub fn add<T: Item>(self, path: Option<&Path>, array: &Array<T>) -> Result<Self> {
        let Some(path) = path else { return Ok(self) };
        self.add_with(path, |file| write(file, array))
    }

    pub fn add_with(mut self, path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> Result<Self> {
        self.stage(path, write).with_context(|| format!("cannot write {}", path.display()))?;
        self.any_named = true;
        Ok(self)
    }

    /// Puts the files in place.
    pub fn save(self) -> Result<()> {
        for (staged, path) in self.staged {
            staged.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// Puts the files in place. If the user named none, prints `lines`, each of which is a list of words.
    pub fn save_or_print(self, lines: impl Iterator<Item = impl IntoIterator<Item = String>>) -> Result<()> {
        if self.any_named {
            return self.save();
        }
        let mut out = BufWriter::new(io::stdout().lock());
        for line in lines {
            for (at, word) in line.into_iter().enumerate() {
                write!(out, "{}{word}", if at == 0 { "" } else { " " })?;
            }
            writeln!(out)?;
        }
        Ok(out.flush()?)
    }

    fn stage(&mut self, path: &Path, write: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        let existing = fs::metadata(path).ok();
        // A pipe or a device cannot be replaced, and has nothing to lose. A folder fails here.
        if existing.as_ref().is_some_and(|file| !file.is_file()) {
            return Ok(write(&File::create(path)?)?);
        }
        let place = resolve(path)?;
        ensure!(self.staged.iter().all(|(_, other)| *other != place), "two outputs name the same file");

        let folder = place.parent().expect("the path is absolute and names a file");
        let create = |path: &Path| File::create_new(path);
        let staged = tempfile::Builder::new().prefix(".warpkit-").make_in(folder, create)?;
        if let Some(existing) = existing {
            ensure!(!existing.permissions().readonly(), "the file is read-only");
            staged.as_file().set_permissions(existing.permissions())?;
        }
        write(staged.as_file())?;
        staged.as_file().sync_all()?;
        self.staged.push((staged.into_temp_path(), place));
        Ok(())
    }
}

/// The absolute path of a file that may not exist yet, with links followed.
fn resolve(path: &Path) -> Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).context("this names no file")?;
        Ok(fs::canonicalize(folder)?.join(name))
    })
}

fn write<T: Item>(file: &File, array: &Array<T>) -> io::Result<()> {
    let shape: Vec<u64> = array.shape.iter().map(|&axis| axis as u64).collect();
    let options = WriteOptions::new_header_only().dtype(T::dtype()).shape(&shape);
    options.writer(file).write_header_only()?.write_all(bytemuck::cast_slice(&array.items))
}

/// Numbers with the fewest digits that tell them apart.
pub fn words<T: Item>(items: &[T]) -> impl Iterator<Item = String> {
    items.iter().map(|item| format!("{item:?}"))
}

/// A line for each index, or "none".
pub fn index_lines(indices: &Array<u32>) -> impl Iterator<Item = [String; 1]> {
    let word = |&index: &u32| if index == u32::MAX { "none".to_owned() } else { index.to_string() };
    indices.items.iter().map(move |index| [word(index)])
}
