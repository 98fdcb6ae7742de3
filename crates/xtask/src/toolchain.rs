//! Finds the tools that the tasks need, and installs the missing ones into `.toolchain/`.

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs, io};

use crate::process::{Result, Run, root};

/// NVIDIA's own wheels. A 13.0 driver refuses the PTX of a newer nvcc.
pub const CUDA: &str = "cuda-toolkit[nvcc,nvrtc,cccl,cudart,crt,nvvm]==13.0.3";

/// For a driver that cannot run what [`CUDA`] compiles. CUDA 12's wheels lack nvcc, so kernels compile on first use.
/// Machine code from any CUDA 12 runs on any such driver.
const NVRTC_12: &str = "nvidia-cuda-nvrtc-cu12==12.9.86";

/// The first of NVIDIA's drivers for CUDA 13.
const FIRST_DRIVER_FOR_13: u32 = 580;

/// The older toolchain that a release is checked with.
pub const CUDA_12: &str = "12.4";

/// The newest CUDA that the locked cudarc knows. Its build panics if the nvcc on `PATH` is newer.
const NEWEST_FOR_CUDARC: Version = (13, 4);

/// A CUDA version's major and minor.
type Version = (u32, u32);

/// Cargo, set up to build and run the kernels.
pub fn cargo() -> Result<Command> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    let is_cuda_12 = has_driver_for_cuda_12();
    let (nvcc, libraries) = match installed_nvcc() {
        None if is_cuda_12 => ("none".into(), Some(install(NVRTC_12)?.join("nvidia/cuda_nvrtc/lib"))),
        installed => {
            let nvcc = installed.map_or_else(install_nvcc, Ok)?;
            let libraries = nvcc.ancestors().nth(2).map(|home| home.join("lib"));
            (nvcc, libraries.filter(|libraries| libraries.join("libnvrtc.so.13").exists()))
        }
    };
    cargo.env("NVCC", nvcc);
    // The wheels keep NVRTC where the loader does not look.
    if let Some(libraries) = libraries {
        let current = env::var_os("LD_LIBRARY_PATH");
        cargo.env("LD_LIBRARY_PATH", env::join_paths(current.iter().flat_map(env::split_paths).chain([libraries]))?);
    }
    if setting("CUDARC_CUDA_VERSION").is_none() {
        // With no nvcc to ask, cudarc takes the newest CUDA, and would call functions that an older driver lacks.
        let version = match version_on_path() {
            None => is_cuda_12.then_some((12, 9)),
            Some(version) => (version > NEWEST_FOR_CUDARC).then_some(NEWEST_FOR_CUDARC),
        };
        cargo.envs(version.map(|version| ("CUDARC_CUDA_VERSION", for_cudarc(version))));
    }
    if setting("WARPKIT_BUILD_CACHE").is_none() {
        cargo.env("WARPKIT_BUILD_CACHE", root().join("target/kernels"));
    }
    if setting("WARPKIT_CACHE").is_none() {
        cargo.env("WARPKIT_CACHE", root().join("target/nvrtc"));
    }
    // Beside a GPU the build script picks that card's target. The simulator needs only the one that it poses as.
    let has_gpu = || Command::new("nvidia-smi").arg("--list-gpus").works();
    if setting("WARPKIT_ARCHS").is_none()
        && let Some(target) = setting("WARPKIT_SIM_ARCH").or_else(|| (!has_gpu()).then(|| "90".into()))
    {
        cargo.env("WARPKIT_ARCHS", target);
    }
    Ok(cargo)
}

fn setting(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// cudarc writes 12.4 as 12040.
fn for_cudarc((major, minor): Version) -> String {
    format!("{major}0{minor}0")
}

/// That of the nvcc which cudarc asks, and which need not be the one that builds the kernels.
fn version_on_path() -> Option<Version> {
    let text = Command::new("nvcc").arg("--version").read().ok()?;
    let (major, minor) = text.split_once("release ")?.1.split_once(',')?.0.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// Whether the driver, or the simulator in its place, is too old for CUDA 13.
fn has_driver_for_cuda_12() -> bool {
    if let Some(major) = setting("WARPKIT_SIM_CUDA") {
        return major == "12";
    }
    let query = Command::new("nvidia-smi").args(["--query-gpu=driver_version", "--format=csv,noheader"]).read();
    let branch = query.ok().and_then(|version| version.split('.').next()?.parse::<u32>().ok());
    branch.is_some_and(|branch| branch < FIRST_DRIVER_FOR_13)
}

pub fn installed_nvcc() -> Option<PathBuf> {
    if let Some(path) = setting("NVCC") {
        return Some(path.into());
    }
    let homes = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(setting).map(|home| Path::new(&home).join("bin"));
    let path = env::var_os("PATH").unwrap_or_default();
    let folders =
        homes.chain(env::split_paths(&path)).chain(["/usr/local/cuda/bin", "/opt/cuda/bin"].map(PathBuf::from));
    folders.map(|folder| nvcc_in(&folder)).find(|nvcc| nvcc.is_file())
}

fn install_nvcc() -> Result<PathBuf> {
    Ok(nvcc_in(&install(CUDA)?.join("nvidia/cu13/bin")))
}

fn nvcc_in(folder: &Path) -> PathBuf {
    folder.join("nvcc").with_extension(env::consts::EXE_EXTENSION)
}

/// The home of [`CUDA_12`], or `None` without micromamba. It comes from conda-forge, as CUDA 12's wheels lack nvcc.
pub fn cuda_12() -> Result<Option<PathBuf>> {
    let parts = ["nvcc-impl", "cudart-dev", "driver-dev", "nvrtc-dev"].map(|part| format!("cuda-{part}={CUDA_12}"));
    conda_environment(&format!("cuda-{CUDA_12}"), &parts)
}

/// Installs pinned packages from conda-forge, unless they are there already. It gives `None` without micromamba.
pub fn conda_environment(name: &str, packages: &[String]) -> Result<Option<PathBuf>> {
    let home = root().join(format!(".toolchain/conda-{name}"));
    // An environment cannot be renamed once it is whole, so a file says that it is.
    let whole = home.join("installed");
    if !whole.exists() {
        if !Command::new("micromamba").arg("--version").works() {
            return Ok(None);
        }
        eprintln!("installing {name} into {}", home.display());
        let _ = fs::remove_dir_all(&home);
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]).arg(&home);
        micromamba.args(packages).stdout(io::stderr()).run()?;
        fs::write(whole, "")?;
    }
    Ok(Some(home))
}

/// The program of a package from PyPI, such as `ruff==0.17.8`.
pub fn python_tool(requirement: &str) -> Result<Command> {
    let folder = install(requirement)?;
    let mut command = Command::new(folder.join("bin").join(name_and_version(requirement).0));
    command.env("PYTHONPATH", folder);
    Ok(command)
}

fn name_and_version(requirement: &str) -> (&str, &str) {
    let (package, version) = requirement.split_once("==").expect("every requirement is pinned");
    (package.split_once('[').map_or(package, |(name, _extras)| name), version)
}

/// Installs a pinned package into a folder of its own, unless it is there already.
pub fn install(requirement: &str) -> Result<PathBuf> {
    pip_install(requirement, &[])
}

/// Does the same for a package whose headers are all that is needed.
pub fn install_alone(requirement: &str) -> Result<PathBuf> {
    pip_install(requirement, &["--no-deps"])
}

fn pip_install(requirement: &str, options: &[&str]) -> Result<PathBuf> {
    let (name, version) = name_and_version(requirement);
    let folder = root().join(format!(".toolchain/{name}-{version}"));
    if folder.exists() {
        return Ok(folder);
    }
    eprintln!("installing {requirement} into {}", folder.display());
    // The folder gets its name only once it is whole, so an interrupted download is tried again.
    let partial = folder.with_added_extension(format!("partial-{}", process::id()));
    let mut pip = Command::new("python3");
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", requirement, "--target"]).arg(&partial);
    let installed = pip.args(options).env("PIP_ROOT_USER_ACTION", "ignore").stdout(io::stderr()).run();
    let outcome = installed.and_then(|()| Ok(fs::rename(&partial, &folder)?));
    let _ = fs::remove_dir_all(&partial);
    match outcome {
        // Another task may have installed it meanwhile.
        Err(error) if !folder.exists() => {
            Err(format!("cannot install {requirement} with python3 and pip: {error}").into())
        }
        _ => Ok(folder),
    }
}
