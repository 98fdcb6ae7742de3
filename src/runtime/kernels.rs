//! Loads each module on first use, and finds its kernels again without allocating.

use std::collections::HashMap;
use std::fmt;
use std::io::{Cursor, Write};
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};

use cudarc::driver::{CudaContext, CudaModule};
use cudarc::nvrtc::Ptx;

use super::jit::Program;
use super::launch::Loaded;
use super::modules::{ALL, TARGETS};
use super::{Device, Kernel, Settings, Topic};
use crate::{Error, Result};

/// The most bytes that tell one generated kernel from another of its name. A kernel holds up to two expressions.
pub(crate) const MAX_CACHE_KEY: usize = 2816;

/// Tells the headers that a kernel's blocks and grid extend only along x, as in all of the library's launches.
const ONE_DIMENSIONAL: &str = "-DWARPKIT_ONE_DIMENSIONAL";

/// One file of `cuda/kernels`, and what `build.rs` made of it.
pub(crate) struct Module {
    pub name: &'static str,
    pub source: &'static str,
    pub images: &'static [Image],
}

pub(crate) struct Image {
    pub target: u32,
    pub fatbin: &'static [u8],
}

/// A built-in kernel whose one parameter is the struct `A`. The functions of `crate::kernels` give them.
pub(crate) struct Entry<A> {
    module: &'static Module,
    /// It is unique across modules.
    pub name: &'static str,
    arguments: PhantomData<fn(A)>,
}

impl<A> Entry<A> {
    pub fn new(module: &'static Module, name: &'static str) -> Self {
        Self { module, name, arguments: PhantomData }
    }
}

/// What one context has loaded, shared by all its streams.
pub(crate) struct Kernels {
    context: Arc<CudaContext>,
    /// Each has a lock of its own, so that a compile holds up only those who need its result.
    modules: Mutex<HashMap<String, Arc<ModuleSlot>>>,
    by_key: RwLock<HashMap<Box<[u8]>, Arc<Loaded>>>,
}

type ModuleSlot = Mutex<Option<Arc<CudaModule>>>;

impl Kernels {
    pub fn of(context: &Arc<CudaContext>) -> Arc<Self> {
        static CONTEXTS: Mutex<Vec<Weak<Kernels>>> = Mutex::new(Vec::new());
        let mut all = CONTEXTS.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|kernels| kernels.strong_count() > 0);
        if let Some(kernels) = all.iter().filter_map(Weak::upgrade).find(|kernels| kernels.context == *context) {
            return kernels;
        }
        let kernels = Arc::new(Self { context: context.clone(), modules: Mutex::default(), by_key: RwLock::default() });
        all.push(Arc::downgrade(&kernels));
        kernels
    }

    fn module(&self, key: String, load: impl FnOnce() -> Result<Arc<CudaModule>>) -> Result<Arc<CudaModule>> {
        let slot = self.modules.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some(module) => Ok(module.clone()),
            None => Ok(slot.insert(load()?).clone()),
        }
    }
}

/// Finds kernels for one device under one set of settings, and loads those that its context does not have yet.
pub(crate) struct Loader<'a> {
    pub context: &'a Arc<CudaContext>,
    pub kernels: &'a Kernels,
    pub device: &'a Device,
    pub settings: &'a Settings,
}

impl Loader<'_> {
    pub fn built_in_kernel<A>(&self, Entry { module, name, .. }: Entry<A>) -> Result<Kernel<A>> {
        self.kernel(format_args!("{name}"), &[], |name| {
            let embedded = self.load_embedded(module);
            embedded.or_else(|unusable| self.compile_built_in(module, name, &unusable))
        })
    }

    pub fn load_built_in_kernels(&self) -> Result<()> {
        for module in ALL {
            for name in module.source.lines().filter_map(kernel_defined_by) {
                self.built_in_kernel(Entry::<()>::new(module, name))?;
            }
        }
        Ok(())
    }

    /// A kernel of a program that NVRTC compiles. Together, its name and `cache_key` must determine the program.
    pub fn generated_kernel<A>(
        &self,
        name: fmt::Arguments,
        cache_key: &[u8],
        user_source: &str,
        source: impl FnOnce(&str) -> String,
    ) -> Result<Kernel<A>> {
        self.kernel(name, cache_key, |name| {
            // Unfused, each operation rounds as it does on the CPU, and the same in every place that it is inlined.
            let (options, target) = (&["--fmad=false", ONE_DIMENSIONAL], self.device.compile_target);
            self.load_program(&Program { name, source: source(name), user_source, options, target })
        })
    }

    /// A whole program of the user's, compiled with `options` after warpkit's own.
    pub fn compile(&self, source: &str, options: &[&str]) -> Result<Arc<CudaModule>> {
        let target = self.device.compile_target;
        self.load_program(&Program { name: "kernel", source: source.into(), user_source: "", options, target })
    }

    fn load_program(&self, program: &Program) -> Result<Arc<CudaModule>> {
        self.kernels.module(program.cache_key(), || program.load(self.context, self.settings))
    }

    fn kernel<A>(
        &self,
        name: fmt::Arguments,
        cache_key: &[u8],
        load: impl FnOnce(&str) -> Result<Arc<CudaModule>>,
    ) -> Result<Kernel<A>> {
        let origin = [self.device.target as u8, self.device.compile_target as u8, self.settings.ignores_images.into()];
        let mut text = Cursor::new([0; 64 + MAX_CACHE_KEY]);
        let written = text
            .write_fmt(name)
            .and_then(|()| [&[0], &origin[..], cache_key].iter().try_for_each(|part| text.write_all(part)));
        written.expect("names and cache keys are short");
        let key = &text.get_ref()[..text.position() as usize];
        if let Some(loaded) = self.kernels.by_key.read().unwrap_or_else(PoisonError::into_inner).get(key) {
            return Ok(Kernel::new(loaded.clone(), self.device));
        }
        let name = name.to_string();
        let loaded = Arc::new(Loaded::new(load(&name)?.load_function(&name)?, name, self.device)?);
        self.kernels.by_key.write().unwrap_or_else(PoisonError::into_inner).insert(key.into(), loaded.clone());
        Ok(Kernel::new(loaded, self.device))
    }

    /// Fails with the reason why NVRTC is needed.
    fn load_embedded(&self, module: &Module) -> Result<Arc<CudaModule>, String> {
        let (name, card, target) = (module.name, self.device.card, self.device.target);
        if self.settings.ignores_images {
            return Err("the embedded images are ignored on request".into());
        }
        let Some(image) = module.images.iter().find(|image| image.target == target) else {
            return Err(match TARGETS {
                [] => "warpkit was built without a working nvcc".into(),
                _ => format!("warpkit was built for {TARGETS:?}, not sm_{target} (see WARPKIT_ARCHS)"),
            });
        };
        let loaded = self.kernels.module(format!("{name} {target}"), || {
            let loaded = self.context.load_module(Ptx::from_binary(image.fatbin.to_vec()))?;
            self.settings.dump.report(Topic::Images, || match self.settings.forced_target {
                Some(_) => format!("{name}: embedded image for sm_{target}, the forced target"),
                None => {
                    format!("{name}: embedded image for sm_{target}, the newest of {TARGETS:?} that sm_{card} runs")
                }
            });
            Ok(loaded)
        });
        loaded.map_err(|error| format!("the driver refused the image for sm_{target} ({error})"))
    }

    fn compile_built_in(&self, module: &Module, name: &str, why: &str) -> Result<Arc<CudaModule>> {
        self.settings.dump.report(Topic::Images, || format!("{name} needs NVRTC: {why}"));
        let source = with_one_kernel(module.source, name);
        let program =
            Program { name, source, user_source: "", options: &[ONE_DIMENSIONAL], target: self.device.target };
        self.load_program(&program).map_err(|error| match error {
            Error::NoCompiler { reason } => Error::NoCompiler { reason: format!("{why}, and {reason}") },
            other => other,
        })
    }
}

/// The name of the kernel whose definition starts on this line of an entry point.
fn kernel_defined_by(line: &str) -> Option<&str> {
    line.strip_prefix("WARPKIT_KERNEL(")?.split(',').next()
}

/// An entry point's source without its other kernels, which would take many times as long to compile.
fn with_one_kernel(source: &str, name: &str) -> String {
    let mut open_parentheses = 0;
    let is_wanted = |line: &&str| {
        let is_other = kernel_defined_by(line).is_some_and(|other| other != name);
        let is_dropped = is_other || open_parentheses > 0;
        if is_dropped {
            open_parentheses = open_parentheses + line.matches('(').count() - line.matches(')').count();
        }
        !is_dropped
    };
    source.split_inclusive('\n').filter(is_wanted).collect()
}

#[cfg(test)]
mod tests;
