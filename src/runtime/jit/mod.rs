//! From source text to a loaded module, through the cache on disk.

mod cache;
mod nvrtc;

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::CudaModule;
use cudarc::nvrtc::Ptx;

pub(super) use cache::Cache;
pub(super) use nvrtc::Nvrtc;

use super::Topic;
use super::modules::{HEADERS, HEADERS_HASH};
use crate::{Gpu, Result};

/// The name by which a program includes the user's text, and by which errors point into it.
pub(crate) const USER_FILE: &str = "source.cu";

/// Everything that decides what NVRTC makes, beside the library's own headers.
#[derive(Debug)]
pub(crate) struct Program<'a> {
    pub name: &'a str,
    pub source: String,
    /// The text of [`USER_FILE`].
    pub user_source: &'a str,
    pub options: &'a [&'a str],
    pub target: u32,
}

#[derive(Debug, PartialEq)]
pub(super) struct Compiled {
    ptx: String,
    cubin: Vec<u8>,
}

impl Gpu {
    /// Compiles CUDA source with NVRTC for this card. It can `#include` any of warpkit's headers.
    ///
    /// `options` go to NVRTC after warpkit's own. The result is cached in memory and on disk, but files that the source
    /// includes from the disk are no part of the key. Nothing runs until a launch, which cudarc marks `unsafe`.
    ///
    /// ```no_run
    /// let source = r#"
    ///     #include <warpkit/warp/reduce.cuh>
    ///     extern "C" __global__ void total(float* x) { x[threadIdx.x] = warpkit::warp_reduce(x[threadIdx.x], OP{}); }
    /// "#;
    /// let kernel = warpkit::Gpu::new(0)?.compile(source, &["-DOP=warpkit::Sum"])?.load_function("total")?;
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Compile`](crate::Error::Compile) with the compiler's messages, or
    /// [`Error::NoCompiler`](crate::Error::NoCompiler).
    pub fn compile(&self, source: &str, options: &[&str]) -> Result<Arc<CudaModule>> {
        let target = self.device.compile_target;
        self.load_program(&Program { name: "kernel", source: source.into(), user_source: "", options, target })
    }

    pub(super) fn load_program(&self, program: &Program) -> Result<Arc<CudaModule>> {
        self.kernels.module(format!("{program:?}"), |key| {
            let Program { name, source, user_source, .. } = program;
            self.dump(Topic::Source, || format!("{name}\n{user_source}\n{source}"));
            let start = Instant::now();
            let (Compiled { ptx, cubin }, origin) = self.fetch_or_compile(program, key)?;
            self.dump(Topic::Ptx, || format!("{name}\n{ptx}"));

            // Machine code runs on one generation of cards. The driver compiles the PTX for any other.
            let context = self.stream.context();
            let machine_code = (!cubin.is_empty()).then(|| context.load_module(Ptx::from_binary(cubin)));
            let (module, form) = match machine_code {
                Some(Ok(module)) => (module, "cubin"),
                _ => (context.load_module(Ptx::from_src(ptx))?, "PTX, as the driver takes no cubin of it"),
            };
            let (target, time) = (program.target, start.elapsed());
            self.dump(Topic::Images, || format!("{name} for sm_{target}: {origin} in {time:.1?}; loaded its {form}"));
            Ok(module)
        })
    }

    /// Also says which of the two it did.
    fn fetch_or_compile(&self, program: &Program, key: &str) -> Result<(Compiled, String)> {
        let nvrtc = Nvrtc::get()?;
        let options = nvrtc.options(program.target, program.options);
        let key = format!("NVRTC {:?} {options:?} headers {HEADERS_HASH:x} {key}", nvrtc.version);
        let cache = self.diagnostics.cache();
        if let Some(compiled) = cache.as_ref().ok().and_then(|cache| cache.read(&key)) {
            return Ok((compiled, "read from the disk cache".into()));
        }

        self.dump(Topic::CompileParams, || format!("{}: {}", program.name, options.join(" ")));
        let headers = [HEADERS, &[(USER_FILE, program.user_source)]].concat();
        let compiled = nvrtc.compile(&format!("{}.cu", program.name), &program.source, &headers, &options)?;
        let origin = match cache.and_then(|cache| cache.write(&key, &compiled)) {
            Ok(()) => "compiled by NVRTC".into(),
            Err(error) => format!("compiled by NVRTC (not cached: {error})"),
        };
        Ok((compiled, origin))
    }
}
