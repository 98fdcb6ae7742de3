//! Calls into the libraries that `cargo xtask peers` builds.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use warpkit::cudarc::driver::DevicePtr;
use warpkit::cudarc::driver::sys::CUstream;
use warpkit::{Buffer, Gpu};

const SCRATCH_BYTES: usize = 6 << 30;
/// As in `peers/request.cuh`.
const NO_SUCH_MODE: i32 = 801;

/// What one call of a peer works on. Its file in `peers/` says what each field means to it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Problem {
    buffers: [u64; 6],
    pub rows: usize,
    pub length: usize,
    pub parameter: usize,
    pub variant: usize,
}

impl Problem {
    pub fn new(addresses: &[u64], rows: usize, length: usize) -> Self {
        let mut problem = Self { rows, length, ..Self::default() };
        problem.buffers[..addresses.len()].copy_from_slice(addresses);
        problem
    }

    pub fn parameter(self, parameter: usize) -> Self {
        Self { parameter, ..self }
    }

    pub fn variant(self, variant: usize) -> Self {
        Self { variant, ..self }
    }
}

/// `Problem` in `peers/problem.cuh`.
#[repr(C)]
struct Arguments(CUstream, u64, usize, Problem);

pub fn address<T>(buffer: &impl DevicePtr<T>) -> u64 {
    buffer.device_ptr(buffer.stream()).0
}

pub struct Peers {
    gpu: Gpu,
    folder: PathBuf,
    libraries: RefCell<HashMap<String, Library>>,
    pub scratch: Buffer<u8>,
}

impl Peers {
    pub fn new(gpu: &Gpu, folder: PathBuf) -> Result<Self> {
        Ok(Self { gpu: gpu.clone(), folder, libraries: RefCell::default(), scratch: gpu.zeros(SCRATCH_BYTES)? })
    }

    /// Queues `file::function`.
    pub fn call(&self, name: &str, problem: Problem) -> Result<()> {
        ensure!(self.call_mode(name, problem)?, "{name} has no such mode");
        Ok(())
    }

    /// The same, but says whether the peer has the mode that the problem's variant names.
    pub fn call_mode(&self, name: &str, problem: Problem) -> Result<bool> {
        let (file, function) = name.split_once("::").context("a peer is named file::function")?;
        let mut libraries = self.libraries.borrow_mut();
        let library = match libraries.entry(file.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let path = self.folder.join(file).with_extension("so");
                // SAFETY: these libraries' initialisers only register their kernels.
                new.insert(unsafe { Library::new(&path) }.with_context(|| format!("cannot load {}", path.display()))?)
            }
        };
        let mut arguments = Arguments(self.gpu.stream().cu_stream(), address(&self.scratch), SCRATCH_BYTES, problem);
        // SAFETY: `PEER` gives each export this signature, and the suites size the buffers as its file says.
        let status = unsafe { library.get::<unsafe extern "C" fn(&mut Arguments) -> i32>(function)?(&mut arguments) };
        ensure!(status == 0 || status == NO_SUCH_MODE, "{name} failed with CUDA error {status}");
        Ok(status == 0)
    }
}
