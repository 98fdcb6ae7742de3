//! A tensor as the rows that warpkit takes, and its results as tensors.

use candle_core::cuda::CudaDType;
use candle_core::op::BackpropOp;
use candle_core::shape::Dim;
use candle_core::{CudaDevice, CudaStorage, DType, Storage, Tensor};
use warpkit::cudarc::driver::{CudaSlice, CudaView};
use warpkit::{Batch, Element, Float, Gpu, Op, Order, Shaped, TopK};

use crate::device::{cuda, gpu_of};
use crate::{Error, Result};

/// A type that both libraries know.
pub(crate) trait Item: Element + CudaDType {}
impl<T: Element + CudaDType> Item for T {}

pub(crate) struct Rows {
    /// Contiguous, with the chosen dimension and the last one swapped.
    tensor: Tensor,
    dim: usize,
    device: CudaDevice,
    gpu: Gpu,
}

impl Rows {
    pub fn new(op: &'static str, tensor: &Tensor, dim: impl Dim) -> Result<Self> {
        let device = cuda(op, tensor.device())?.clone();
        let dim = dim.to_index(tensor.shape(), op)?;
        let swapped = tensor.transpose(dim, tensor.rank() - 1)?;
        Ok(Self { tensor: swapped.contiguous()?, dim, gpu: gpu_of(&device)?, device })
    }

    /// For a result that training would expect gradients from.
    pub fn for_values(op: &'static str, tensor: &Tensor, dim: impl Dim) -> Result<Self> {
        if tensor.track_op() { Err(Error::TracksGradients { op }) } else { Self::new(op, tensor, dim) }
    }

    pub fn dtype(&self) -> DType {
        self.tensor.dtype()
    }

    pub fn top_k<T: Item>(&self, options: TopK) -> Result<(Tensor, Tensor)> {
        // warpkit refuses too large a k, which must not first fail as too large an allocation.
        let k = options.k.min(self.columns());
        let (mut values, mut indices) = (self.output::<T>(k)?, self.output::<u32>(k)?);
        self.read::<T>(|rows| self.gpu.top_k_into(rows, options, &mut values, &mut indices))?;
        Ok((self.shaped(values, k)?, self.shaped(indices, k)?))
    }

    pub fn sort<T: Item>(&self, order: Order) -> Result<Tensor> {
        let mut sorted = self.output::<T>(self.columns())?;
        self.read::<T>(|rows| self.gpu.sort_into(rows, order, &mut sorted))?;
        self.shaped(sorted, self.columns())
    }

    pub fn argsort<T: Item>(&self, order: Order) -> Result<Tensor> {
        let (mut sorted, mut indices) = (self.output::<T>(self.columns())?, self.output::<u32>(self.columns())?);
        self.read::<T>(|rows| self.gpu.argsort_into(rows, order, &mut sorted, &mut indices))?;
        self.shaped(indices, self.columns())
    }

    pub fn cumulative_sum<T: Item>(&self) -> Result<Tensor> {
        let mut sums = self.output::<T>(self.columns())?;
        self.read::<T>(|rows| self.gpu.scan_into::<T, T>(rows, Op::Sum, &mut sums))?;
        self.shaped(sums, self.columns())
    }

    pub fn sample<T: Item + Float>(&self, batch: Batch) -> Result<Tensor> {
        let mut tokens = self.output::<u32>(1)?;
        self.read::<T>(|rows| self.gpu.sample_into(rows, batch, &mut tokens))?;
        Ok(self.shaped(tokens, 1)?.squeeze(self.dim)?)
    }

    fn columns(&self) -> usize {
        self.tensor.dims()[self.outer_dims().len()]
    }

    fn outer_dims(&self) -> &[usize] {
        &self.tensor.dims()[..self.tensor.rank() - 1]
    }

    /// Lends `call` the items where they lie in the tensor's storage, which may hold others before and after them.
    fn read<T: Item>(&self, call: impl FnOnce(Shaped<&CudaView<T>>) -> warpkit::Result<()>) -> Result<()> {
        let (storage, layout) = self.tensor.storage_and_layout();
        let Storage::Cuda(storage) = &*storage else { unreachable!("the tensor's device is a CUDA device") };
        // An empty view's offset may lie past the end of the storage.
        let len = self.tensor.elem_count();
        let start = if len == 0 { 0 } else { layout.start_offset() };
        let items = storage.as_cuda_slice::<T>()?.slice(start..start + len);
        Ok(call(warpkit::rows(&items, self.columns()))?)
    }

    /// Room for `columns` results of each row. It is candle's memory, so that a tensor can own it.
    fn output<T: Item>(&self, columns: usize) -> Result<CudaSlice<T>> {
        let rows: usize = self.outer_dims().iter().product();
        // SAFETY: any bits are a valid element, and the memory becomes a tensor only once a call has filled it.
        Ok(unsafe { self.device.alloc(rows * columns) }?)
    }

    /// An output as a tensor, with the dimensions back in the caller's order.
    fn shaped<T: Item>(&self, output: CudaSlice<T>, columns: usize) -> Result<Tensor> {
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(output, self.device.clone()));
        let dims = [self.outer_dims(), &[columns]].concat();
        let swapped = Tensor::from_storage(storage, dims, BackpropOp::none(), false);
        Ok(swapped.transpose(self.dim, swapped.rank() - 1)?)
    }
}
