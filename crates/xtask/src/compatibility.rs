//! Holds today's library to each release: that release's own examples, tests and tuning file must still work.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::process::{Result, Run, root};
use crate::toolchain;

/// The released commits. Add a line for each release.
const RELEASES: &[&str] = &[
    "573f367e8d1e73bce3a05a24b5fbf72742ec0101", // 0.1.0
];

/// What is taken from a release. Its tests include the demo's logits.
const RELEASED_PATHS: [&str; 4] = ["examples", "tests", "tuning", "crates/cli/data"];

pub fn check() -> Result {
    eprintln!("checking the tokens that released seeds draw");
    // Naming the whole workspace gives the binary that `test` builds.
    run_tests(|| cargo(root(), &["test", "--workspace", "--test", "kernels"]), "released_tokens")?;
    for commit in RELEASES {
        if git().args(["cat-file", "-e", commit]).works() {
            check_release(commit)?;
        } else {
            eprintln!("ignored: release {commit} was NOT CHECKED, as this copy of the project lacks that commit");
        }
    }
    Ok(())
}

fn check_release(commit: &str) -> Result {
    eprintln!("checking the examples, smoke tests and tuning file of release {commit}");
    let project = unpack(commit)?;
    // Every `Gpu` loads this file, and fails if it cannot.
    let tuning = project.join("tuning/sm_90.toml");
    let in_project = |arguments: &[&str]| -> Result<Command> {
        let mut cargo = cargo(&project, arguments)?;
        cargo.env("WARPKIT_TUNING", &tuning);
        Ok(cargo)
    };
    run_tests(|| in_project(&["test", "--tests"]), "smoke")?;
    in_project(&["build", "--examples"])?.run()?;
    for example in files_in(&project.join("examples"), "rs")? {
        let name = example.file_stem().expect("a file with an extension has a stem");
        in_project(&["run", "--example"])?.arg(name).read()?;
    }
    Ok(())
}

fn git() -> Command {
    let mut git = Command::new("git");
    git.current_dir(root());
    git
}

fn target_folder() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Cargo in `folder`. It shares the workspace's build, and runs programs on the simulator as sm_90.
fn cargo(folder: &Path, arguments: &[&str]) -> Result<Command> {
    let mut cargo = toolchain::cargo()?;
    cargo.current_dir(folder).arg("--quiet").args(arguments);
    cargo.env("CARGO_TARGET_DIR", target_folder()).env("WARPKIT_SIM_ARCH", "90");
    // Beside a GPU, the build would otherwise hold only that card's kernels.
    if env::var_os("WARPKIT_ARCHS").is_none() {
        cargo.env("WARPKIT_ARCHS", "90");
    }
    Ok(cargo)
}

/// Runs the tests whose names hold `filter`. Cargo would pass if there were none, so that is an error here.
fn run_tests(cargo_test: impl Fn() -> Result<Command>, filter: &str) -> Result {
    if !cargo_test()?.args(["--", "--list", filter]).read()?.contains(": test") {
        return Err(format!("no test is named *{filter}*").into());
    }
    cargo_test()?.args(["--", filter]).run()
}

/// Makes a project of a release's examples and tests that depends on today's library, and returns its folder.
fn unpack(commit: &str) -> Result<PathBuf> {
    let project = target_folder().join("test-compatibility").join(commit);
    if project.exists() {
        fs::remove_dir_all(&project)?;
    }
    fs::create_dir_all(&project)?;
    let archive = project.join("release.tar");
    git().args(["archive", "--output"]).arg(&archive).arg(commit).args(RELEASED_PATHS).run()?;
    Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(&project).run()?;
    for source in files_in(&project.join("tests"), "cu")? {
        fs::write(&source, without_unstable_includes(&fs::read_to_string(&source)?))?;
    }

    fs::write(project.join("Cargo.toml"), manifest())?;
    fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock"))?;
    // The tests are ignored without this flag, which they got from the library's own build script.
    let build_script =
        r#"fn main() { println!("cargo::rustc-check-cfg=cfg(has_kernels)\ncargo::rustc-cfg=has_kernels") }"#;
    fs::write(project.join("build.rs"), build_script)?;
    Ok(project)
}

/// Drops the headers that a release may move or change. No smoke test uses what they declare.
fn without_unstable_includes(source: &str) -> String {
    let is_unstable = |line: &&str| {
        ["device", "detail"].iter().any(|folder| line.starts_with(&format!("#include <warpkit/{folder}/")))
    };
    source.split_inclusive('\n').filter(|line| !is_unstable(line)).collect()
}

/// The lock file picks the versions. The profiles are the workspace's, so that its builds of other crates are reused.
fn manifest() -> String {
    let (library, simulator) = (root(), root().join("crates/sim"));
    format!(
        r#"
        package = {{ name = "released", version = "0.0.0", edition = "2024" }}
        workspace = {{}}

        [dependencies]
        approx = "*"
        bytemuck = {{ version = "*", features = ["derive", "extern_crate_alloc"] }}
        num-traits = "*"
        rand = "*"
        rand_distr = "*"
        tempfile = {{ version = "*", default-features = false }}
        warpkit = {{ path = {library:?} }}
        warpkit-sim = {{ path = {simulator:?} }}

        [profile.dev]
        debug = "line-tables-only"
        package.ruzstd = {{ opt-level = 3 }}
        package.warpkit-sim = {{ opt-level = 3, debug-assertions = false, overflow-checks = false }}"#
    )
}

/// The files with this extension in `folder` and below it.
fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(files_in(&path, extension)?);
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    Ok(files)
}
