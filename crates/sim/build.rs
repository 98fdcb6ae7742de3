//! Builds the stand-in for `libcuda.so`: a library whose every export jumps through a table that `install` fills.
//!
//! The exports are the `pub extern "C" fn cu…` of `src/driver`, so writing such a function is all it takes to add one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The functions that a driver for CUDA 12.0 lacks, besides those of green contexts.
const AFTER_12_0: [&str; 3] = ["cuCtxSetFlags", "cuEventElapsedTime_v2", "cuStreamGetCaptureInfo_v3"];

fn main() {
    println!("cargo::rerun-if-changed=src/driver");
    let out = PathBuf::from(variable("OUT_DIR"));
    let functions = driver_functions();

    let table: String = functions.iter().map(|(module, name)| format!("{module}::{name} as *const (),\n")).collect();
    fs::write(out.join("table.rs"), format!("vec![{table}]")).expect("OUT_DIR is writable");
    let is_in_12 = |module: &str, name: &str| module != "green_context" && !AFTER_12_0.contains(&name);
    compile_stub(&out.join("stub_12"), &stub_source(&functions, is_in_12));
    compile_stub(&out.join("stub_13"), &stub_source(&functions, |_, _| true));
}

/// The module and name of each driver function.
fn driver_functions() -> Vec<(String, String)> {
    let mut functions = Vec::new();
    for entry in fs::read_dir("src/driver").expect("src/driver exists") {
        let path = entry.expect("src/driver is readable").path();
        let module = path.file_stem().expect("a source file has a name").to_string_lossy();
        for line in fs::read_to_string(&path).expect("sources are text").lines() {
            let signature = line.strip_prefix("pub ").and_then(|line| line.split_once("extern \"C\" fn "));
            if let Some((name, _)) = signature.and_then(|(_, rest)| rest.split_once('(')) {
                functions.push((module.to_string(), name.to_string()));
            }
        }
    }
    functions.sort();
    functions
}

fn stub_source(functions: &[(String, String)], is_exported: impl Fn(&str, &str) -> bool) -> String {
    // A bare jump leaves the arguments where the caller put them, whatever the signature.
    let jump = match (variable("CARGO_CFG_TARGET_OS").as_str(), variable("CARGO_CFG_TARGET_ARCH").as_str()) {
        ("linux", "x86_64") => "jmp qword ptr [rip + {table} + {at}]",
        ("linux", "aarch64") => "adrp x16, {table} + {at}; ldr x16, [x16, :lo12:{table} + {at}]; br x16",
        _ => panic!("warpkit-sim runs on Linux, on x86-64 or AArch64"),
    };
    let count = functions.len();
    let mut source = format!(
        "#![no_std]
        #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! {{ loop {{}} }}
        static mut TABLE: [usize; {count}] = [0; {count}];
        #[unsafe(no_mangle)] extern \"C\" fn warpkit_sim_table() -> *mut usize {{ (&raw mut TABLE).cast() }}\n"
    );
    for (index, (_, name)) in functions.iter().enumerate().filter(|(_, (module, name))| is_exported(module, name)) {
        source += &format!(
            "#[unsafe(no_mangle)] #[unsafe(naked)] extern \"C\" fn {name}() {{
                core::arch::naked_asm!({jump:?}, table = sym TABLE, at = const {index} * 8)
            }}\n"
        );
    }
    source
}

/// `stem` is the path of both files, without their extensions.
fn compile_stub(stem: &Path, source: &str) {
    fs::write(stem.with_extension("rs"), source).expect("OUT_DIR is writable");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-O", "-Cpanic=abort", "-Cstrip=symbols"]);
    rustc.args(["-Clink-arg=-Wl,-soname,libcuda.so", "--target", &variable("TARGET")]);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let status =
        rustc.arg(stem.with_extension("rs")).arg("-o").arg(stem.with_extension("so")).status().expect("rustc runs");
    assert!(status.success(), "rustc could not build the stand-in for libcuda.so");
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}
