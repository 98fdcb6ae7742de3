//! Builds each file of `crates/race/peers` into a library, against the headers in the peers' own packages.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::process::{Result, Run, root};
use crate::toolchain::{CUDA, install, install_alone};

const CUB: &str = "cuda-cccl==1.2.1";
const FLASHINFER: &str = "flashinfer-python==0.7.8";
const SGLANG: &str = "sglang==1.0.1";
/// Those two's headers include these packages'.
const CURAND: &str = "nvidia-curand==10.4.0.35";
const TVM: &str = "apache-tvm-ffi==0.1.16";

/// Returns the libraries' folder. One that is newer than its sources is kept, unless it includes our headers.
pub fn build() -> Result<PathBuf> {
    let (sources, folder) = (root().join("crates/race/peers"), root().join("target/peers"));
    fs::create_dir_all(&folder)?;
    let changed = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    for entry in fs::read_dir(&sources)? {
        let source = entry?.path();
        let library = folder.join(source.file_name().expect("an entry has a name")).with_extension("so");
        let uses_our_headers = fs::read_to_string(&source)?.contains("<warpkit/");
        let headers = ["problem.cuh", "request.cuh", "sglang.cuh"].map(|header| sources.join(header));
        let is_stale =
            uses_our_headers || headers.iter().chain([&source]).any(|input| changed(&library) < changed(input));
        if source.extension() == Some("cu".as_ref()) && is_stale {
            eprintln!("compiling {}", source.display());
            compile(&source, &library)?;
        }
    }
    Ok(folder)
}

fn compile(source: &Path, library: &Path) -> Result {
    let cuda = install(CUDA)?.join("nvidia/cu13");
    let mut nvcc = Command::new(cuda.join("bin/nvcc"));
    let target = env::var("WARPKIT_ARCHS").ok().and_then(|sm| sm.parse::<u32>().ok());
    let text = fs::read_to_string(source)?;
    let is_sglang = source.file_name().is_some_and(|name| name.to_string_lossy().starts_with("sglang"));
    let is_cake = source.ends_with("cake.cu");
    if is_sglang || is_cake {
        // The race has them only for Hopper.
        nvcc.args(["-gencode=arch=compute_90a,code=sm_90a", "-DSGL_CUDA_ARCH=900", "-std=c++20"]);
    } else {
        nvcc.arg(target.map_or("-arch=native".into(), |sm| format!("-arch=sm_{sm}"))).arg("-std=c++17");
    }
    nvcc.args(["-O3", "-DNDEBUG", "-shared", "-Xcompiler=-fPIC,-fvisibility=hidden", "-Xlinker=-s"]);
    nvcc.args(["-Xfatbin=--compress-all", "-L"]).arg(cuda.join("lib")).arg("-I").arg(root().join("cuda"));

    // FlashInfer is built with its own flags, against the CUB that it bundles.
    let includes = if text.contains("<flashinfer/") {
        nvcc.args([
            "--expt-relaxed-constexpr",
            "-use_fast_math",
            "-DFLASHINFER_ENABLE_BF16",
            "-DFLASHINFER_ENABLE_F16",
        ]);
        let data = install_alone(FLASHINFER)?.join("flashinfer/data");
        let bundled = ["cccl/cub", "cccl/libcudacxx/include", "cccl/thrust", "include"].map(|path| data.join(path));
        let needed = [install_alone(CURAND)?.join("nvidia/cu13/include"), install_alone(TVM)?.join("tvm_ffi/include")];
        [&bundled[..], &needed].concat()
    } else if is_cake {
        nvcc.arg("-w");
        fs::write(library.with_file_name("cake_kernels.cuh"), cake_kernels(&text)?)?;
        vec![library.with_file_name("")]
    } else if is_sglang {
        nvcc.args(["-w", "--expt-relaxed-constexpr", "--extended-lambda"]);
        let kernels = install_alone(SGLANG)?.join("sglang/kernels/jit");
        vec![kernels.join("include"), kernels.join("csrc"), install_alone(TVM)?.join("tvm_ffi/include")]
    } else {
        vec![install_alone(CUB)?.join("cuda/cccl/headers/include")]
    };
    for folder in includes {
        nvcc.arg("-I").arg(folder);
    }
    nvcc.arg(source).arg("-o").arg(library).run()
}

/// The generated source of FlashInfer's `cake`, less the kernels that `source` does not name. All of them would take
/// far too long to compile.
fn cake_kernels(source: &str) -> Result<String> {
    const OPENING: &str = "extern \"C\" {";
    const CLOSING: &str = "} // extern \"C\"";
    let folder = install_alone(FLASHINFER)?.join("flashinfer/data/csrc/cake_sampling/generated");
    let parts = fs::read_to_string(folder.join("cake_sampling_kernels.cu"))?;
    let mut kept = String::new();
    for part in parts.lines().filter_map(|line| line.strip_prefix("#include \"")?.strip_suffix('"')) {
        for piece in fs::read_to_string(folder.join(part))?.split_inclusive(CLOSING) {
            let (macros, kernel) = piece.split_once(OPENING).unwrap_or((piece, ""));
            let name = kernel.lines().find(|line| line.starts_with("kernel_")).and_then(|line| line.split('(').next());
            let is_named = name.is_some_and(|name| source.contains(&format!("{name},")));
            kept += if is_named { piece } else { macros };
        }
    }
    Ok(kept)
}
