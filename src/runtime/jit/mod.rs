//! From source text to a loaded module, through the cache on disk.

mod cache;
mod nvrtc;

use std::sync::Arc;
use std::time::Instant;

use cudarc::driver::{CudaContext, CudaModule};
use cudarc::nvrtc::Ptx;

pub(crate) use cache::DiskCache;
use nvrtc::Compiled;
pub(crate) use nvrtc::Nvrtc;

use super::modules::{HEADERS, HEADERS_HASH};
use super::{Settings, Topic};
use crate::Result;

/// The name by which a program includes the user's text, and by which errors point into it.
pub(crate) const USER_FILE: &str = "source.cu";

/// Everything that decides what NVRTC makes, beside the library's own headers.
#[derive(Debug)]
pub(super) struct Program<'a> {
    pub name: &'a str,
    pub source: String,
    /// The text of [`USER_FILE`].
    pub user_source: &'a str,
    pub options: &'a [&'a str],
    pub target: u32,
}

impl Program<'_> {
    /// A text that differs between any two programs.
    pub fn cache_key(&self) -> String {
        format!("{self:?}")
    }

    /// Compiles the program, unless the disk cache has it, and loads it into `context`.
    pub fn load(&self, context: &Arc<CudaContext>, settings: &Settings) -> Result<Arc<CudaModule>> {
        let (Self { name, source, user_source, target, .. }, dump) = (self, &settings.dump);
        dump.report(Topic::Source, || format!("{name}\n{user_source}\n{source}"));
        let start = Instant::now();
        let (Compiled { ptx, cubin }, origin) = self.fetch_or_compile(settings)?;
        dump.report(Topic::Ptx, || format!("{name}\n{ptx}"));

        // Machine code runs on one generation of cards. The driver compiles the PTX for any other.
        let machine_code = (!cubin.is_empty()).then(|| context.load_module(Ptx::from_binary(cubin)));
        let (module, form) = match machine_code {
            Some(Ok(module)) => (module, "cubin"),
            _ => (context.load_module(Ptx::from_src(ptx))?, "PTX, as the driver takes no cubin of it"),
        };
        let time = start.elapsed();
        dump.report(Topic::Images, || format!("{name} for sm_{target}: {origin} in {time:.1?}; loaded its {form}"));
        Ok(module)
    }

    /// The compiled program, and where it came from, for a report.
    fn fetch_or_compile(&self, settings: &Settings) -> Result<(Compiled, String)> {
        let nvrtc = Nvrtc::get()?;
        let options = nvrtc.options(self.target, self.options);
        let key = format!("NVRTC {:?} {options:?} headers {HEADERS_HASH:x} {}", nvrtc.version, self.cache_key());
        let cache = DiskCache::find(settings.cache_folder.as_deref());
        if let Some(compiled) = cache.as_ref().ok().and_then(|cache| cache.read(&key)) {
            return Ok((compiled, "read from the disk cache".into()));
        }

        settings.dump.report(Topic::CompileParams, || format!("{}: {}", self.name, options.join(" ")));
        let headers = [HEADERS, &[(USER_FILE, self.user_source)]].concat();
        let compiled = nvrtc.compile(&format!("{}.cu", self.name), &self.source, &headers, &options)?;
        let origin = match cache.and_then(|cache| cache.write(&key, &compiled)) {
            Ok(()) => "compiled by NVRTC".into(),
            Err(error) => format!("compiled by NVRTC (not cached: {error})"),
        };
        Ok((compiled, origin))
    }
}
