//! Finds nvcc, chooses the SM targets, and turns an entry point into a fatbin.

use std::env::consts::EXE_SUFFIX;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use crate::sources::Sources;
use crate::{Result, setting};

const TARGETS: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];
const FLAGS: [&str; 3] = ["-std=c++17", "-Werror=all-warnings", "-DWARPKIT_ONE_DIMENSIONAL"];

#[derive(Clone, Copy, Hash)]
pub struct Target {
    pub sm: u32,
    /// Without a cubin the driver compiles the PTX on first use.
    cubin: bool,
}

pub struct Nvcc {
    pub path: PathBuf,
    version: String,
    extra_flags: Vec<String>,
    /// Where intermediate files are kept.
    keep: Option<PathBuf>,
    verbose: bool,
}

impl Nvcc {
    /// `NVCC` must work if it is set, unless it is `none`. Finding none elsewhere is no error.
    pub fn find() -> Result<Option<Self>> {
        if let Some(path) = setting("NVCC") {
            return (path != "none").then(|| Self::at(path.into())).transpose();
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
        Ok(Self {
            version: run(Command::new(&path).arg("--version"))?,
            path,
            extra_flags: setting("WARPKIT_NVCC_FLAGS")
                .unwrap_or_default()
                .split_whitespace()
                .map(String::from)
                .collect(),
            keep: setting("WARPKIT_BUILD_KEEP").map(PathBuf::from),
            verbose: setting("WARPKIT_BUILD_VERBOSE").is_some_and(|value| value != "0"),
        })
    }

    /// Such as 13.0.88.
    pub fn release(&self) -> &str {
        self.version.split(", V").nth(1).and_then(|rest| rest.lines().next()).unwrap_or("unknown")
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
        (&self.version, FLAGS, &self.extra_flags, target, sources.closure(&entry)).hash(&mut hasher);
        let sm = target.sm;
        let fatbin = std::path::absolute(cache)?.join(format!("{module}-sm_{sm}-{:016x}.fatbin", hasher.finish()));
        // Builds may share the cache, so a file gets its name only once it is whole.
        let partial = fatbin.with_extension(process::id().to_string());
        let mut command = self.command(sources, &sources.root.join(&entry), target, &partial);
        if let Some(keep) = &self.keep {
            let folder = keep.join(format!("sm_{sm}"));
            fs::create_dir_all(&folder)?;
            command.args(["--keep", "--keep-dir"]).arg(folder);
        } else if fatbin.exists() {
            self.show(&format!("cached: {command:?}"));
            return Ok(fatbin);
        }
        fs::create_dir_all(cache)?;
        self.show(&format!("{command:?}"));
        self.show(&run(&mut command)?);
        fs::rename(partial, &fatbin)?;
        Ok(fatbin)
    }

    /// Fails if nvcc works neither with the user's flags, which may name a host compiler, nor without them. So a mistake
    /// in those flags is left for a real compile to report.
    pub fn compile_nothing(&self, folder: &Path) -> Result<()> {
        // This is how nvcc itself is told of a host compiler.
        println!("cargo::rerun-if-env-changed=NVCC_CCBIN");
        let empty = folder.join("empty.cu");
        fs::write(&empty, "")?;
        let with = |flags: &[String]| {
            run(Command::new(&self.path)
                .args(flags)
                .arg("--ptx")
                .arg(&empty)
                .arg("-o")
                .arg(empty.with_extension("ptx")))
        };
        with(&self.extra_flags).or_else(|_| with(&[])).map(drop)
    }

    /// Compiles a file that has no kernels, for the sake of its assertions.
    pub fn check(&self, sources: &Sources, file: &Path, target: Target) -> Result<()> {
        let mut command = self.command(sources, file, target, &file.with_extension("fatbin"));
        self.show(&format!("{command:?}"));
        run(&mut command).map(drop)
    }

    fn command(&self, sources: &Sources, file: &Path, Target { sm, cubin }: Target, fatbin: &Path) -> Command {
        let code = if cubin { format!("[sm_{sm},compute_{sm}]") } else { format!("compute_{sm}") };
        let mut command = Command::new(&self.path);
        command.args(FLAGS).args(&self.extra_flags).args(["--fatbin", "-Xfatbin=--compress-all"]);
        command.arg(format!("-gencode=arch=compute_{sm},code={code}"));
        command.arg("-I").arg(&sources.root).arg(file).arg("-o").arg(fatbin);
        command
    }

    /// A warning is the only output of a build script that Cargo shows.
    fn show(&self, text: &str) {
        text.lines().filter(|_| self.verbose).for_each(|line| println!("cargo::warning={line}"));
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
        Ok(format!("{stdout}{stderr}"))
    } else {
        Err(format!("{command:?} failed:\n{stdout}{stderr}").into())
    }
}
