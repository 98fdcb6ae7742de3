//! Finds a model's files.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};

/// Where downloads are kept.
const CACHE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/models");

pub struct Files {
    pub config: PathBuf,
    pub tokenizer: PathBuf,
    pub weights: PathBuf,
}

impl Files {
    /// In the folder of this name if there is one, and otherwise from the hub.
    pub fn find(model: &str) -> Result<Self> {
        let find = |file| {
            let folder = Path::new(model);
            let path =
                if folder.is_dir() { folder.join(file).canonicalize().map_err(Into::into) } else { fetch(model, file) };
            path.with_context(|| format!("cannot get {file} of {model}"))
        };
        Ok(Self {
            config: find("config.json")?,
            tokenizer: find("tokenizer.json")?,
            weights: find("model.safetensors")?,
        })
    }
}

fn fetch(model: &str, file: &str) -> Result<PathBuf> {
    let folder = Path::new(CACHE).join(model.replace('/', "--"));
    let path = folder.join(file);
    if !path.exists() {
        let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        eprintln!("downloading {}", path.display());
        let mut body = ureq::get(&format!("{hub}/{model}/resolve/main/{file}")).call()?.into_reader();
        // The file gets its name only once it is whole.
        let partial = path.with_added_extension("partial");
        fs::create_dir_all(folder)?;
        io::copy(&mut body, &mut fs::File::create(&partial)?)?;
        fs::rename(partial, &path)?;
    }
    Ok(path)
}
