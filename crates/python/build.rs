//! Refuses to make a wheel without kernels. The library would build, and leave them to NVRTC at run time.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("DEP_WARPKIT_TARGETS").unwrap_or_default().is_empty() {
        println!("cargo::error=the wheel needs a working nvcc to build: put one on PATH, or name it in NVCC");
    }
}
