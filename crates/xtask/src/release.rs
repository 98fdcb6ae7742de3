//! Uses warpkit in each of the ways that a user would get and build it, from a folder outside the checkout.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::process::{Result, Run, project_files, root};
use crate::toolchain::{self, CUDA_12};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PUBLISHED: [&str; 3] = ["warpkit", "warpkit-sim", "warpkit-cli"];
/// The place of the largest logit in each row of the demo's file.
const BEST_TOKENS: &str = "1829\n1643\n779\n6891\n";

pub fn check() -> Result {
    // `cargo install --git` would take an earlier run's build of another commit for fresh.
    on_published("clean")?.run()?;
    let folder = tempfile::tempdir()?;
    let scratch = folder.path();
    let registry = package(scratch)?;
    let url = commit_to_a_new_repository()?;

    step("the README's example, from the packages");
    let packaged = Project::new(scratch.join("packaged"), &format!("version = {VERSION:?}"), &registry)?;
    run_example(&mut packaged.cargo("run")?)?;

    step("the README's example, from a git URL");
    run_example(&mut Project::new(scratch.join("git"), &format!("git = {url:?}"), "")?.cargo("run")?)?;

    step("the tool, installed from the packages and from a git URL");
    let (tool, patches) = (unpacked(scratch, "warpkit-cli"), scratch.join("registry.toml"));
    fs::write(&patches, &registry)?;
    install_and_run(cargo("install")?.arg("--path").arg(tool).arg("--config").arg(patches), &scratch.join("tool"))?;
    install_and_run(cargo("install")?.args(["--locked", "--git", &url, "warpkit-cli"]), &scratch.join("git-tool"))?;

    step("with an nvcc from the future on PATH: the README's example with its setting, and the demo");
    let path = env::var_os("PATH").unwrap_or_default();
    let path =
        env::join_paths([root().join("crates/xtask/stand-in/future")].into_iter().chain(env::split_paths(&path)))?;
    run_example(packaged.cargo("run")?.env("PATH", &path).envs([readme_setting()?]))?;
    // cudarc's build does not notice a change of PATH.
    cargo("clean")?.current_dir(root()).args(["-p", "cudarc"]).run()?;
    xtask("demo")?.env("PATH", &path).read()?;

    step("without nvcc: the documentation, as docs.rs builds it, and the example, through NVRTC");
    let mut documentation = packaged.cargo("doc")?;
    documentation.args(["--no-deps", "-p", "warpkit", "-p", "warpkit-sim"]).env("RUSTDOCFLAGS", "-D warnings");
    documentation.env("NVCC", "none").run()?;
    run_example(packaged.cargo("run")?.env("NVCC", "none").env("WARPKIT_CACHE", scratch.join("nvrtc")))?;

    step("with an nvcc that has no host compiler: a warning, and the example through NVRTC");
    let mut loud = packaged.cargo("run")?;
    loud.env("CARGO_TERM_QUIET", "false");
    loud.env("NVCC_CCBIN", scratch.join("no-such-compiler")).env("WARPKIT_CACHE", scratch.join("nvrtc"));
    let messages = String::from_utf8(loud.output()?.stderr)?;
    if !messages.contains("nvcc cannot compile") {
        return Err(format!("expected a warning about nvcc, but got {messages:?}").into());
    }
    run_example(&mut loud)?;

    if toolchain::installed_nvcc().is_none() {
        step("the demo, with a driver for CUDA 12 and no toolkit");
        xtask("demo")?.env_remove("NVCC").env("WARPKIT_SIM_CUDA", "12").read()?;
    } else {
        eprintln!("ignored: the demo with no toolkit needs a machine that has none");
    }

    let Some(home) = toolchain::cuda_12()? else {
        eprintln!("ignored: the builds with CUDA {CUDA_12} need micromamba");
        return Ok(());
    };
    let with_cuda_12 = |command: &str| -> Result<Command> {
        let mut cargo = packaged.cargo(command)?;
        cargo.env("NVCC", home.join("bin/nvcc")).env("CUDA_HOME", &home);
        // cudarc writes 12.4 as 12040.
        cargo.env("CUDARC_CUDA_VERSION", CUDA_12.replace('.', "0") + "0");
        Ok(cargo)
    };
    step(&format!("the example with CUDA {CUDA_12}, loaded at run time"));
    run_example(&mut with_cuda_12("run")?)?;

    // The simulator cannot stand in for a driver that is linked.
    step(&format!("the example with CUDA {CUDA_12}, linked: built but not run"));
    with_cuda_12("build")?.args(["--features", "cudarc/dynamic-linking"]).run()
}

fn step(what: &str) {
    eprintln!("checking {what}");
}

/// What lasts from run to run: the builds of other people's crates, mostly.
fn kept(name: &str) -> PathBuf {
    root().join("target/test-release").join(name)
}

/// Builds for one SM target, and runs on the simulator as that.
fn cargo(command: &str) -> Result<Command> {
    let mut cargo = toolchain::cargo()?;
    cargo
        .arg(command)
        .env("CARGO_TERM_QUIET", "true")
        .env("CARGO_TARGET_DIR", kept("target"))
        .env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo.env("WARPKIT_ARCHS", "90").env("WARPKIT_SIM_ARCH", "90");
    Ok(cargo)
}

/// A task of this program, with the settings of [`cargo`].
fn xtask(task: &str) -> Result<Command> {
    let (mut xtask, cargo) = (Command::new(env::current_exe()?), cargo("")?);
    xtask.arg(task).current_dir(root()).envs(cargo.get_envs().filter_map(|(name, value)| Some((name, value?))));
    xtask.env_remove("CUDARC_CUDA_VERSION");
    Ok(xtask)
}

/// The variable that the README exports, and its value.
fn readme_setting() -> Result<(String, String)> {
    let readme = fs::read_to_string(root().join("README.md"))?;
    let setting = readme.lines().find_map(|line| line.strip_prefix("export ")?.split(' ').next()?.split_once('='));
    let (name, value) = setting.ok_or("the README exports no variable")?;
    Ok((name.into(), value.into()))
}

fn on_published(command: &str) -> Result<Command> {
    let mut cargo = cargo(command)?;
    cargo.current_dir(root()).args(PUBLISHED.into_iter().flat_map(|name| ["-p", name]));
    Ok(cargo)
}

/// Unpacks what `cargo publish` would upload into `folder`, and returns the table that puts it in the registry's place.
fn package(folder: &Path) -> Result<String> {
    on_published("package")?.args(["--no-verify", "--allow-dirty"]).run()?;
    for name in PUBLISHED {
        let archive = kept(&format!("target/package/{name}-{VERSION}.crate"));
        Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(folder).run()?;
    }
    let patch = |name| format!("{name} = {{ path = {:?} }}\n", unpacked(folder, name));
    Ok(format!("[patch.crates-io]\n{}{}", patch("warpkit"), patch("warpkit-sim")))
}

fn unpacked(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}-{VERSION}"))
}

/// Returns its URL. The checkout's own history may be shallow, and lacks what is not committed yet.
pub fn commit_to_a_new_repository() -> Result<String> {
    let repository = kept("repository");
    let _ = fs::remove_dir_all(&repository);
    for file in project_files(&[])? {
        let copy = repository.join(file.strip_prefix(root())?);
        fs::create_dir_all(copy.parent().expect("a file is in a folder"))?;
        fs::copy(file, copy)?;
    }
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        // Neither the user's hooks nor a hook's variables may reach this repository.
        git.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).current_dir(&repository);
        git.args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"]).args(arguments).run()
    };
    git(&["init", "--quiet", "--initial-branch=main"])?;
    git(&["add", "--all"])?;
    git(&["commit", "--quiet", "--message=The working tree"])?;
    Ok(format!("file://{}", repository.display()))
}

/// A new project whose program is the README's example, on the simulator.
struct Project(PathBuf);

impl Project {
    fn new(folder: PathBuf, source: &str, patches: &str) -> Result<Self> {
        let readme = fs::read_to_string(root().join("README.md"))?;
        let example = readme.split("```").find_map(|block| block.strip_prefix("rust,no_run"));
        let example = example.ok_or("the README has no example")?.replace("fn main()", "fn example()");
        let main = "fn main() -> warpkit::Result<()> { warpkit_sim::install(); example() }";
        let manifest = format!(
            r#"
            package = {{ name = "newcomer", edition = "2024" }}
            workspace = {{}}
            [dependencies]
            cudarc = {{ version = "*", default-features = false }}
            warpkit = {{ {source} }}
            warpkit-sim = {{ {source} }}
            {patches}"#
        );
        fs::create_dir_all(folder.join("src"))?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(folder.join("src/main.rs"), example + main)?;
        Ok(Self(folder))
    }

    fn cargo(&self, command: &str) -> Result<Command> {
        let mut cargo = cargo(command)?;
        cargo.current_dir(&self.0);
        Ok(cargo)
    }
}

/// The example asserts its top-k, and prints its tokens, of which the first is greedy.
fn run_example(cargo: &mut Command) -> Result {
    expect_start(cargo, "[1, ")
}

fn install_and_run(install: &mut Command, folder: &Path) -> Result {
    install.arg("--debug").arg("--root").arg(folder).run()?;
    let mut tool = Command::new(folder.join("bin/warpkit"));
    tool.env_clear().env("WARPKIT_SIM_ARCH", "90").current_dir(folder);
    expect_start(tool.args(["reduce", "--op", "argmax"]).arg(root().join("crates/cli/data/logits.npy")), BEST_TOKENS)
}

fn expect_start(command: &mut Command, start: &str) -> Result {
    let output = command.read()?;
    if output.starts_with(start) { Ok(()) } else { Err(format!("expected {start:?}, but got {output:?}").into()) }
}
