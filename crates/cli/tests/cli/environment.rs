//! What the library does once in a process, or is told by the environment.

use std::fs;
use std::process::{Command, Stdio};

use crate::common::Folder;

fn folder() -> Folder {
    Folder::with_floats("(2,)", &[1.0, 2.0])
}

/// A command that launches one small kernel.
fn sum(folder: &Folder, variables: &[(&str, &str)]) -> Command {
    let mut command = folder.command("reduce in.npy --op sum");
    command.envs(variables.iter().copied()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
fn assert_says(mut command: Command, prints: &str, reports: &[&str]) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(String::from_utf8_lossy(&output.stdout), prints, "{stderr}");
    assert!(reports.iter().all(|report| stderr.contains(report)), "{reports:?} are not all in:\n{stderr}");
}

#[test]
fn a_bad_variable_is_named() {
    for name in
        ["DUMP", "FORCE_POLICY", "EXCLUDE_POLICY", "FORCE_TARGET", "IGNORE_IMAGES", "SKIP_LAUNCHES", "SYNCHRONIZE"]
    {
        let name = format!("WARPKIT_{name}");
        assert_says(sum(&folder(), &[(&name, "nonsense")]), "", &[&format!("error: {name}: ")]);
    }
}

#[test]
fn info_says_what_to_do_about_what_is_missing() {
    let folder = folder();
    let variables = [("WARPKIT_SIM_ARCH", "120"), ("WARPKIT_NVRTC", "missing.so"), ("WARPKIT_TUNING", "missing.toml")];
    let report = String::from_utf8(folder.command("info").envs(variables).output().unwrap().stdout).unwrap();
    for part in ["driver: for CUDA 13.0", "Simulated sm_120", "pip install", "unset WARPKIT_TUNING", "simulator"] {
        assert!(report.contains(part), "{part:?} is not in:\n{report}");
    }
    assert_eq!(report.contains("embedded images: sm_"), cfg!(has_kernels));
}

kernel_tests! {
    fn an_embedded_image_needs_no_compiler() {
        let variables = [("WARPKIT_DUMP", "images"), ("WARPKIT_NVRTC", "missing.so"), ("WARPKIT_SIM_ARCH", "120")];
        assert_says(sum(&folder(), &variables), "3.0\n", &["embedded image for sm_", "that sm_120 runs"]);
        let variables = [("WARPKIT_IGNORE_IMAGES", "1"), ("WARPKIT_NVRTC", "missing.so")];
        assert_says(sum(&folder(), &variables), "", &["no run-time compiler", "missing.so", "pip install"]);
    }

    fn processes_share_the_disk_cache_and_a_bad_one_costs_only_a_compile() {
        let folder = folder();
        let command =
            |cache| sum(&folder, &[("WARPKIT_CACHE", cache), ("WARPKIT_IGNORE_IMAGES", "1"), ("WARPKIT_DUMP", "images")]);
        for racer in [command("cache").spawn(), command("cache").spawn()] {
            assert_eq!(racer.unwrap().wait_with_output().unwrap().stdout, b"3.0\n");
        }
        assert_says(command("cache"), "3.0\n", &["read from the disk cache"]);

        let [entry] = Vec::from_iter(fs::read_dir(folder.path("cache/kernels-v1")).unwrap()).try_into().unwrap();
        fs::File::options().write(true).open(entry.unwrap().path()).unwrap().set_len(1000).unwrap();
        assert_says(command("cache"), "3.0\n", &["compiled by NVRTC in"]);
        // Nobody, not even root, can make a folder in a file.
        assert_says(command("in.npy"), "3.0\n", &["compiled by NVRTC (not cached"]);
    }

    fn a_profiler_sees_a_range_around_the_call() {
        let folder = folder();
        let (source, library) = (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/profiler.c"), folder.path("profiler.so"));
        assert!(Command::new("cc").args(["-shared", "-fPIC", source, "-o"]).arg(&library).status().unwrap().success());
        let variables = [("NVTX_INJECTION64_PATH", library.to_str().unwrap()), ("WARPKIT_DUMP", "launch")];
        let stderr = String::from_utf8(sum(&folder, &variables).output().unwrap().stderr).unwrap();
        let events = Vec::from_iter(stderr.lines().skip_while(|line| !line.starts_with("push warpkit::reduce")));
        assert!(matches!(events[..], [_, launch, "pop"] if launch.starts_with("warpkit launch:")), "{stderr}");
    }
}
