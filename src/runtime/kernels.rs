//! Loads each module on first use, and finds kernels by name.

use std::collections::HashMap;
use std::fmt;
use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};

use cudarc::driver::{CudaContext, CudaModule};
use cudarc::nvrtc::Ptx;

use super::modules::TARGETS;
use super::{Device, Kernel};
use crate::{Error, Result};

/// One file of `cuda/kernels`, as `build.rs` compiled it.
pub(crate) struct Module {
    pub name: &'static str,
    pub images: &'static [Image],
}

pub(crate) struct Image {
    pub target: u32,
    pub fatbin: &'static [u8],
}

/// The kernels that one context has loaded, shared by all its streams.
pub(crate) struct Kernels {
    pub device: Device,
    context: Arc<CudaContext>,
    modules: Mutex<HashMap<&'static str, Arc<CudaModule>>>,
    by_name: RwLock<HashMap<Box<[u8]>, Kernel>>,
}

impl Kernels {
    pub fn of(context: &Arc<CudaContext>) -> Result<Arc<Self>> {
        static ALL: Mutex<Vec<Weak<Kernels>>> = Mutex::new(Vec::new());
        let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|kernels| kernels.strong_count() > 0);
        if let Some(kernels) = all.iter().filter_map(Weak::upgrade).find(|kernels| kernels.context == *context) {
            return Ok(kernels);
        }
        let kernels = Arc::new(Self {
            device: Device::query(context)?,
            context: context.clone(),
            modules: Mutex::default(),
            by_name: RwLock::default(),
        });
        all.push(Arc::downgrade(&kernels));
        Ok(kernels)
    }

    /// Names are unique across modules. Finding one again does not allocate.
    pub fn get(&self, module: &'static Module, name: fmt::Arguments) -> Result<Kernel> {
        let mut text = Cursor::new([0; 64]);
        text.write_fmt(name).expect("kernel names are short");
        let key = &text.get_ref()[..text.position() as usize];
        if let Some(kernel) = self.by_name.read().unwrap_or_else(PoisonError::into_inner).get(key) {
            return Ok(kernel.clone());
        }
        let kernel = Kernel::new(self.load(module)?.load_function(&name.to_string())?, &self.device)?;
        self.by_name.write().unwrap_or_else(PoisonError::into_inner).insert(key.into(), kernel.clone());
        Ok(kernel)
    }

    fn load(&self, module: &'static Module) -> Result<Arc<CudaModule>> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(loaded) = modules.get(module.name) {
            return Ok(loaded.clone());
        }
        let image = module.images.iter().find(|image| image.target == self.device.target);
        let image = image.ok_or(Error::NoKernels { card: self.device.card, built: TARGETS })?;
        let loaded = self.context.load_module(Ptx::from_binary(image.fatbin.to_vec()))?;
        modules.insert(module.name, loaded.clone());
        Ok(loaded)
    }
}
