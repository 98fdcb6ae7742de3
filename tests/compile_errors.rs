//! A wrong argument's compile error says what to pass.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Each mistake, and a part of its error. `floats` and `signed` are buffers of `f32` and of `i32`.
const MISTAKES: [(&str, &str); 11] = [
    ("gpu.argmax(&vec![1f32])", "gpu.upload(&items)"),
    ("gpu.argmax(floats)", "pass `&buffer`"),
    ("gpu.sort(&floats, Order::ASCENDING)", "pass `&mut buffer`"),
    ("gpu.argmax(&gpu.upload(&[1usize]).unwrap())", "for `usize` use `u64`"),
    ("gpu.softmax(&signed)", "not `f16`, `bf16` or `f32`"),
    ("gpu.argmax(first(&floats, &signed))", "use a buffer of `u32` or `u64`"),
    ("gpu.argmax(ragged_rows(&signed, 1, &floats))", "`u32`, `u64`, `i32` or `i64`"),
    ("gpu.reduce_into(&floats, Op::Sum, &mut vec![0f32])", "is not a writable buffer"),
    ("gpu.reduce_into(&floats, Op::Sum, &mut signed)", "cannot take the results for items of `f32`"),
    ("gpu.unique(floats)", "pass `&buffer`, an `Expr` by value"),
    ("gpu.transform(&floats)", "pass an `Expr` by value"),
];

/// The latest build of the library, which lies beside this program.
fn library(folder: &Path) -> PathBuf {
    let is_library = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy();
        name.starts_with("libwarpkit-") && name.ends_with(".rlib")
    };
    let builds = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(is_library);
    builds.max_by_key(|path| path.metadata().unwrap().modified().unwrap()).expect("Cargo has built the library")
}

#[test]
fn compile_errors_say_what_to_pass() {
    let (program, scratch) = (env::current_exe().unwrap(), tempfile::tempdir().unwrap());
    let (folder, source) = (program.parent().unwrap(), scratch.path().join("mistake.rs"));
    for (mistake, advice) in MISTAKES {
        let parameters = "gpu: Gpu, floats: Buffer<f32>, mut signed: Buffer<i32>";
        fs::write(&source, format!("use warpkit::*; pub fn wrong({parameters}) {{ let _ = {mistake}; }}")).unwrap();
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--out-dir"]).arg(scratch.path());
        rustc.arg("-L").arg(folder).arg(format!("--extern=warpkit={}", library(folder).display())).arg(&source);
        let errors = String::from_utf8(rustc.output().unwrap().stderr).unwrap();
        assert!(errors.contains(advice), "{mistake} gives no {advice:?}:\n{errors}");
    }
}
