//! Finds nvcc, chooses the SM targets, and turns an entry point into a fatbin.

use std::env::consts::EXE_SUFFIX;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use crate::sources::Sources;
use crate::{Result, setting};

const TARGETS: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];
const FLAGS: [&str; 2] = ["-std=c++17", "-Werror=all-warnings"];

#[derive(Clone, Copy, Hash)]
pub struct Target {
    pub sm: u32,
    /// Without a cubin the driver compiles the PTX on first use.
    cubin: bool,
}

pub struct Nvcc {
    path: PathBuf,
    version: String,
}

impl Nvcc {
    /// `NVCC` must work if it is set. Finding none elsewhere is no error.
    pub fn find() -> Result<Option<Self>> {
        if let Some(path) = setting("NVCC") {
            return Self::at(path.into()).map(Some);
        }
        let homes = [setting("CUDA_HOME"), setting("CUDA_PATH")].into_iter().flatten();
        let path = env::var_os("PATH").unwrap_or_default();
        let mut folders = homes
            .map(|home| Path::new(&home).join("bin"))
            .chain(env::split_paths(&path))
            .chain(["/usr/local/cuda/bin", "/opt/cuda/bin"].map(PathBuf::from));
        Ok(folders.find_map(|folder| Self::at(folder.join(format!("nvcc{EXE_SUFFIX}"))).ok()))
    }

    fn at(path: PathBuf) -> Result<Self> {
        Ok(Self { version: run(Command::new(&path).arg("--version"))?, path })
    }

    pub fn targets(&self) -> Result<Vec<Target>> {
        let listed = run(Command::new(&self.path).arg("--list-gpu-code"))?;
        let mut known = TARGETS.to_vec();
        known.retain(|sm| listed.lines().any(|line| line.trim() == format!("sm_{sm}")));

        let Some(list) = setting("WARPKIT_ARCHS") else { return Ok(for_local_cards(&known)) };
        let words: Vec<_> = list.split([',', ';', ' ']).filter(|word| !word.is_empty()).collect();
        let names = |word: &str, sm: u32| word == "all" || word.trim_start_matches("sm_").parse() == Ok(sm);
        if let Some(word) = words.iter().find(|word| !known.iter().any(|&sm| names(word, sm))) {
            return Err(
                format!("WARPKIT_ARCHS names `{word}`; with this nvcc it takes `all` or some of {known:?}").into()
            );
        }
        known.retain(|&sm| words.iter().any(|word| names(word, sm)));
        Ok(known.into_iter().map(|sm| Target { sm, cubin: true }).collect())
    }

    /// Returns the fatbin's path in `cache`. Its name holds a hash of all that went into it, so only what changed is
    /// compiled.
    pub fn compile(&self, sources: &Sources, module: &str, target: Target, cache: &Path) -> Result<PathBuf> {
        let entry = format!("kernels/{module}.cu");
        let mut hasher = DefaultHasher::new();
        (&self.version, FLAGS, target, sources.closure(&entry)).hash(&mut hasher);
        let Target { sm, cubin } = target;
        let fatbin = std::path::absolute(cache)?.join(format!("{module}-sm_{sm}-{:016x}.fatbin", hasher.finish()));
        if !fatbin.exists() {
            fs::create_dir_all(cache)?;
            // Builds may share the cache, so a file gets its name only once it is whole.
            let partial = fatbin.with_extension(process::id().to_string());
            let code = if cubin { format!("[sm_{sm},compute_{sm}]") } else { format!("compute_{sm}") };
            run(Command::new(&self.path)
                .args(FLAGS)
                .args(["--fatbin", "-Xfatbin=--compress-all"])
                .arg(format!("-gencode=arch=compute_{sm},code={code}"))
                .arg("-I")
                .arg(&sources.root)
                .arg(sources.root.join(&entry))
                .arg("-o")
                .arg(&partial))?;
            fs::rename(partial, &fatbin)?;
        }
        Ok(fatbin)
    }
}

/// The local cards' targets and the oldest target's PTX, which runs on any other card; or every target without a card.
fn for_local_cards(known: &[u32]) -> Vec<Target> {
    let query = run(Command::new("nvidia-smi").args(["--query-gpu=compute_cap", "--format=csv,noheader"]));
    let local: Vec<u32> = (query.unwrap_or_default().lines())
        .filter_map(|line| line.trim().replace('.', "").parse().ok())
        .filter_map(|card: u32| known.iter().copied().rfind(|&sm| sm <= card))
        .collect();
    let all = known.iter().map(|&sm| Target { sm, cubin: local.is_empty() || local.contains(&sm) });
    all.filter(|target| target.cubin || target.sm == known[0]).collect()
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if output.status.success() {
        Ok(stdout.into())
    } else {
        Err(format!("{command:?} failed:\n{stdout}{stderr}").into())
    }
}
