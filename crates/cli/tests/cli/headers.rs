//! This crate stands in for any that compiles its own CUDA against the library's headers.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

#[test]
#[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
fn a_dependent_finds_the_headers_and_compiles_them_beside_host_code() {
    let mut source = String::new();
    for level in ["core", "warp", "block"] {
        for header in fs::read_dir(Path::new(env!("HEADERS")).join("warpkit").join(level)).unwrap() {
            source += &format!("#include <warpkit/{level}/{}>\n", header.unwrap().file_name().display());
        }
    }
    source += "__global__ void sum(float* x) { *x = warpkit::warp_reduce(*x, warpkit::Sum{}); }
               int main() { sum<<<1, 32>>>(nullptr); }";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("user.cu"), source).unwrap();

    let mut nvcc = Command::new(env::var_os("NVCC").unwrap_or("nvcc".into()));
    let output =
        nvcc.current_dir(&folder).args(["-std=c++17", "-c", "user.cu", "-I", env!("HEADERS")]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
