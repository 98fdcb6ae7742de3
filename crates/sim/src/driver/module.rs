//! Modules and their kernels.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex};

use super::handles::{Handle, Table};
use super::status::{Error, Out, Status, require};
use crate::card::{DEFAULT_SHARED_PER_BLOCK, MAX_THREADS_PER_BLOCK, card};
use crate::parse::{self, Space};
use crate::program::Program;
use crate::{decode, memory};

static MODULES: Table<Arc<Module>> = Table::new();
pub(super) static KERNELS: Table<Kernel> = Table::new();

struct Module {
    source: parse::Module,
    /// The addresses of its variables in global memory.
    globals: HashMap<String, u64>,
    /// The kernels that have been decoded so far.
    kernels: Mutex<HashMap<String, Handle>>,
}

impl Drop for Module {
    fn drop(&mut self) {
        for &address in self.globals.values() {
            memory::free(address);
        }
        for &kernel in self.kernels.get_mut().unwrap().values() {
            let _ = KERNELS.remove(kernel);
        }
    }
}

#[derive(Clone)]
pub(super) struct Kernel {
    pub program: Arc<Program>,
    pub max_dynamic_shared: u32,
    pub allows_large_clusters: bool,
    target: u32,
}

impl Kernel {
    pub fn max_threads(&self) -> u32 {
        self.program.max_threads.unwrap_or(MAX_THREADS_PER_BLOCK).min(MAX_THREADS_PER_BLOCK)
    }
}

fn load(ptx: &str) -> Result<Handle, Error> {
    let mut module = Module { source: parse::Module::parse(ptx)?, globals: HashMap::new(), kernels: Mutex::default() };
    if module.source.target > card().arch {
        return Err(Error::NO_BINARY_FOR_GPU);
    }
    for variable in module.source.variables.iter().filter(|variable| variable.space == Space::Global) {
        let address = memory::allocate(variable.size as u64).ok_or(Error::OUT_OF_MEMORY)?;
        module.globals.insert(variable.name.clone(), address);
        memory::visit(address, variable.size as u64, |_, bytes| bytes.fill(0))?;
        memory::write(address, &variable.initial)?;
    }
    Ok(MODULES.add(Arc::new(module)))
}

/// # Safety
///
/// `text` must be a C string that outlives the result.
unsafe fn string<'a>(text: *const c_char) -> Result<&'a str, Error> {
    require(!text.is_null())?;
    // SAFETY: the caller promises so.
    unsafe { CStr::from_ptr(text) }.to_str().map_err(|_| Error::INVALID_VALUE)
}

pub unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, image: *const u8) -> Status {
    require(!image.is_null())?;
    // SAFETY: the API asks for a whole image.
    let ptx = unsafe { parse::image::ptx(image, card().arch) }?;
    module.set(load(&ptx.ok_or(Error::NO_BINARY_FOR_GPU)?)?)
}

pub unsafe extern "C" fn cuModuleLoad(module: Out<Handle>, path: *const c_char) -> Status {
    // SAFETY: the API asks for a C string, and for a file that holds a whole image.
    unsafe {
        let mut image = std::fs::read(string(path)?).map_err(|_| Error::FILE_NOT_FOUND)?;
        image.push(0);
        cuModuleLoadData(module, image.as_ptr())
    }
}

pub extern "C" fn cuModuleUnload(module: Handle) -> Status {
    MODULES.remove(module).map(drop)
}

pub unsafe extern "C" fn cuModuleGetFunction(kernel: Out<Handle>, module: Handle, name: *const c_char) -> Status {
    // SAFETY: the API asks for a C string.
    let (module, name) = (MODULES.get(module)?, unsafe { string(name) }?);
    module.source.functions.get(name).filter(|function| function.is_kernel).ok_or(Error::NOT_FOUND)?;
    let mut kernels = module.kernels.lock().unwrap();
    if !kernels.contains_key(name) {
        let program = Arc::new(decode::kernel(&module.source, name, &module.globals)?);
        let max_dynamic_shared = DEFAULT_SHARED_PER_BLOCK.saturating_sub(program.static_shared_bytes);
        let decoded =
            Kernel { program, max_dynamic_shared, allows_large_clusters: false, target: module.source.target };
        kernels.insert(name.into(), KERNELS.add(decoded));
    }
    kernel.set(kernels[name])
}

pub unsafe extern "C" fn cuModuleGetGlobal_v2(
    address: Out<u64>,
    len: Out<usize>,
    module: Handle,
    name: *const c_char,
) -> Status {
    // SAFETY: the API asks for a C string.
    let (module, name) = (MODULES.get(module)?, unsafe { string(name) }?);
    let variable = module.source.variables.iter().find(|variable| variable.name == name).ok_or(Error::NOT_FOUND)?;
    address.set_if_wanted(*module.globals.get(name).ok_or(Error::NOT_FOUND)?);
    len.set_if_wanted(variable.size);
    Ok(())
}

// Values of `CUfunction_attribute`.
const MAX_THREADS: u32 = 0;
const STATIC_SHARED: u32 = 1;
const LOCAL_BYTES: u32 = 3;
const REGISTERS: u32 = 4;
const PTX_VERSION: u32 = 5;
const BINARY_VERSION: u32 = 6;
const MAX_DYNAMIC_SHARED: u32 = 8;
const SHARED_CARVEOUT: u32 = 9;
const LARGE_CLUSTERS: u32 = 14;

pub extern "C" fn cuFuncGetAttribute(value: Out<u32>, attribute: u32, kernel: Handle) -> Status {
    let kernel = KERNELS.get(kernel)?;
    value.set(match attribute {
        MAX_THREADS => kernel.max_threads(),
        STATIC_SHARED => kernel.program.static_shared_bytes,
        LOCAL_BYTES => kernel.program.local_bytes as u32,
        // The most that never limits occupancy.
        REGISTERS => 32,
        PTX_VERSION => kernel.target,
        BINARY_VERSION => card().arch,
        MAX_DYNAMIC_SHARED => kernel.max_dynamic_shared,
        LARGE_CLUSTERS => kernel.allows_large_clusters.into(),
        _ => 0,
    })
}

pub extern "C" fn cuFuncSetAttribute(kernel: Handle, attribute: u32, value: u32) -> Status {
    KERNELS.with(kernel, |kernel| match attribute {
        MAX_DYNAMIC_SHARED => {
            let fits = value.saturating_add(kernel.program.static_shared_bytes) <= card().max_shared_per_block();
            require(fits).map(|()| kernel.max_dynamic_shared = value)
        }
        LARGE_CLUSTERS => require(card().largest_cluster > 1).map(|()| kernel.allows_large_clusters = value != 0),
        _ => require(attribute == SHARED_CARVEOUT),
    })?
}

pub extern "C" fn cuFuncSetCacheConfig(kernel: Handle, _preference: u32) -> Status {
    KERNELS.get(kernel).map(drop)
}
