//! Tells the tests whether the library was built with its kernels, and where its headers are.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(has_kernels)");
    println!("cargo::rustc-env=HEADERS={}", std::env::var("DEP_WARPKIT_INCLUDE").unwrap_or_default());
    if std::env::var("DEP_WARPKIT_TARGETS").is_ok_and(|targets| !targets.is_empty()) {
        println!("cargo::rustc-cfg=has_kernels");
    }
}
