//! Compiles and runs the test kernels, after the text of `harness.cu`.

use std::sync::Arc;

use bytemuck::Pod;
use rand::Rng;
use warpkit::Gpu;
use warpkit::cudarc::driver::{CudaModule, LaunchConfig, PushKernelArg};

use crate::support::gpu;
use crate::support::inputs::rng;

pub type Matrix = [u32; 4];
pub const IDENTITY: Matrix = [1, 0, 0, 1];
const ITEMS: usize = 4;

pub struct Kernels {
    pub gpu: Gpu,
    pub module: Arc<CudaModule>,
    pub threads: usize,
    pub block_dim: (u32, u32, u32),
    pub grid_dim: (u32, u32, u32),
    pub shared: u32,
}

impl Kernels {
    pub fn compile(source: &str, threads: usize) -> Self {
        let (gpu, source) = (gpu(), [include_str!("harness.cu"), source].concat());
        let module = gpu.compile(&source, &[&format!("-DBLOCK_SIZE={threads}")]).unwrap();
        Self { gpu, module, threads, block_dim: (threads as u32, 1, 1), grid_dim: (1, 1, 1), shared: 0 }
    }

    pub fn tile(&self) -> usize {
        self.threads * ITEMS
    }

    /// The rows that a kernel writes, which start as zeros.
    pub fn run<T: Pod>(&self, name: &str, items: &[T], count: usize) -> Vec<Vec<T>> {
        let (stream, kernel) = (self.gpu.stream(), self.module.load_function(name).unwrap());
        let input = stream.clone_htod(bytemuck::cast_slice::<T, u8>(items)).unwrap();
        let mut output = stream.alloc_zeros::<u8>(16 * self.tile() * size_of::<T>()).unwrap();
        let Self { grid_dim, block_dim, .. } = *self;
        let (config, count) = (LaunchConfig { grid_dim, block_dim, shared_mem_bytes: self.shared }, count as u32);
        // SAFETY: every kernel takes these parameters, reads only the items, and writes at most sixteen rows.
        unsafe { stream.launch_builder(&kernel).arg(&input).arg(&mut output).arg(&count).launch_cooperative(config) }
            .unwrap();
        let bytes = stream.clone_dtoh(&output).unwrap();
        let all = Vec::from_iter(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
        all.chunks(self.tile()).map(Vec::from).collect()
    }
}

/// Their determinants are odd, so no product forgets a factor.
pub fn matrices(len: usize) -> Vec<Matrix> {
    let mut rng = rng(len as u64);
    (0..len).map(|_| rng.random::<Matrix>()).map(|[a, b, c, d]| [a | 1, b, c & !1, d | 1]).collect()
}

/// `initial`, and then the product after each item.
pub fn products(initial: Matrix, items: &[Matrix]) -> Vec<Matrix> {
    let mut all = vec![initial];
    for y in items {
        let x = all[all.len() - 1];
        let entry = |row: usize, column: usize| {
            x[row].wrapping_mul(y[column]).wrapping_add(x[row + 1].wrapping_mul(y[column + 2]))
        };
        all.push([entry(0, 0), entry(0, 1), entry(2, 0), entry(2, 1)]);
    }
    all
}
