//! Compiles `cuda/kernels` for each SM target, and generates what Rust needs to launch those kernels.

#[path = "build/entries.rs"]
mod entries;
#[path = "build/mirror/mod.rs"]
mod mirror;
#[path = "build/nvcc.rs"]
mod nvcc;
#[path = "build/sources.rs"]
mod sources;

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, thread};

use nvcc::{Nvcc, Target};
use sources::Sources;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Reads an environment variable, and has Cargo run this script again when it changes.
fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn main() {
    if let Err(error) = build() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn build() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("cuda");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed=cuda");
    println!("cargo::metadata=include={}", root.display());
    println!("cargo::rustc-check-cfg=cfg(has_kernels)");

    let sources = Sources::read(&root)?;
    let mirror = mirror::generate(sources.files.iter().map(|(path, text)| (&**path, &**text)))?;
    fs::write(out.join("abi.rs"), mirror.rust)?;
    fs::write(out.join("abi.cu"), mirror.cuda)?;
    fs::write(out.join("kernels.rs"), entries::generate(sources.module_texts())?)?;

    let mut images = Vec::new();
    let nvcc = Nvcc::find()?;
    if let Some(nvcc) = nvcc.as_ref().filter(|nvcc| can_compile(nvcc, &out)) {
        let cache = setting("WARPKIT_BUILD_CACHE").map_or(out.join("kernels"), PathBuf::from);
        let targets = nvcc.targets()?;
        if let Some(&target) = targets.first() {
            nvcc.check(&sources, &out.join("abi.cu"), target)?;
        }
        images = compile_all(nvcc, &sources, &targets, cache)?;
        println!("cargo::rustc-cfg=has_kernels");
    }
    let tables = module_table(&sources, &images)? + &compiler_table(&sources, nvcc.as_ref())?;
    Ok(fs::write(out.join("modules.rs"), tables)?)
}

/// Warns if nvcc fails even on an empty file, as it does without a host compiler.
fn can_compile(nvcc: &Nvcc, folder: &Path) -> bool {
    let Err(error) = nvcc.compile_nothing(folder) else { return true };
    let warning = format!(
        "nvcc cannot compile, so NVRTC will compile each kernel on first use. nvcc needs a host compiler that it \
         supports, such as g++ or cl.exe. Once it has one, run `cargo clean -p warpkit`.\n{error}"
    );
    warning.lines().for_each(|line| println!("cargo::warning={line}"));
    false
}

struct Image<'a> {
    module: &'a str,
    target: Target,
    fatbin: PathBuf,
}

fn compile_all<'a>(nvcc: &Nvcc, sources: &'a Sources, targets: &[Target], cache: PathBuf) -> Result<Vec<Image<'a>>> {
    let jobs = Mutex::new(sources.modules().flat_map(|module| targets.iter().map(move |&target| (module, target))));
    let next = || jobs.lock().expect("taking a job cannot panic").next();
    let work = || -> Result<Vec<Image>> {
        std::iter::from_fn(next)
            .map(|(module, target)| {
                Ok(Image { module, target, fatbin: nvcc.compile(sources, module, target, &cache)? })
            })
            .collect()
    };
    let workers = env::var("NUM_JOBS")?.parse()?;
    let mut images = Vec::new();
    for done in thread::scope(|scope| {
        let workers: Vec<_> = (0..workers).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).collect::<Vec<_>>()
    }) {
        images.extend(done?);
    }
    images.sort_by_key(|image| image.target.sm);
    Ok(images)
}

/// One `static Module` for each entry point, named after its file.
fn module_table(sources: &Sources, images: &[Image]) -> Result<String> {
    let mut table = String::new();
    for module in sources.modules() {
        let source = sources.root.join(format!("kernels/{module}.cu"));
        writeln!(table, "pub(crate) static {}: Module = Module {{", module.to_uppercase())?;
        writeln!(table, "    name: {module:?}, source: include_str!({source:?}), images: &[")?;
        for Image { target, fatbin, .. } in images.iter().filter(|image| image.module == module) {
            writeln!(table, "    Image {{ target: {}, fatbin: include_bytes!({fatbin:?}) }},", target.sm)?;
        }
        writeln!(table, "] }};")?;
    }
    let all: String = sources.modules().map(|module| format!("&{}, ", module.to_uppercase())).collect();
    writeln!(table, "pub(crate) static ALL: &[&Module] = &[{all}];")?;
    let mut targets: Vec<u32> = images.iter().map(|image| image.target.sm).collect();
    targets.dedup();
    println!("cargo::metadata=targets={}", Vec::from_iter(targets.iter().map(u32::to_string)).join(","));
    writeln!(table, "pub(crate) const TARGETS: &[u32] = &{targets:?};")?;
    Ok(table)
}

/// The headers for NVRTC, with a hash of them for its cache, and the path and version of nvcc.
fn compiler_table(sources: &Sources, nvcc: Option<&Nvcc>) -> Result<String> {
    let mut table = String::from("pub(crate) static HEADERS: &[(&str, &str)] = &[\n");
    let mut hasher = DefaultHasher::new();
    for (name, text) in sources.files.iter().filter(|(name, _)| name.ends_with(".cuh")) {
        writeln!(table, "    ({name:?}, include_str!({:?})),", sources.root.join(name))?;
        (name, text).hash(&mut hasher);
    }
    writeln!(table, "];\npub(crate) const HEADERS_HASH: u64 = {};", hasher.finish())?;
    let nvcc = nvcc.map(|nvcc| (nvcc.path.to_string_lossy(), nvcc.release()));
    writeln!(table, "pub(crate) const NVCC: Option<(&str, &str)> = {nvcc:?};")?;
    Ok(table)
}
