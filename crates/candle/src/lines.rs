//! A tensor as the lines along one of its dimensions, and its results as tensors.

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

pub(crate) struct Lines {
    /// Contiguous: the caller's tensor, with dimensions `dim` and `axis` swapped.
    tensor: Tensor,
    /// The chosen dimension, in the caller's tensor.
    dim: usize,
    /// The same in `tensor`.
    axis: usize,
    device: CudaDevice,
    gpu: Gpu,
}

impl Lines {
    pub fn new(op: &'static str, tensor: &Tensor, dim: impl Dim) -> Result<Self> {
        let device = cuda(op, tensor.device())?.clone();
        let dim = dim.to_index(tensor.shape(), op)?;
        // If there has to be a copy, it may as well make rows, which need no transpose in warpkit.
        let axis = if tensor.is_contiguous() { dim } else { tensor.rank() - 1 };
        Ok(Self { tensor: tensor.transpose(dim, axis)?.contiguous()?, dim, axis, gpu: gpu_of(&device)?, device })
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
        let k = options.k.min(self.length());
        let (mut values, mut indices) = (self.output::<T>(k)?, self.output::<u32>(k)?);
        self.read::<T>(|lines| self.gpu.top_k_into(lines, options, &mut values, &mut indices))?;
        Ok((self.shaped(values, k)?, self.shaped(indices, k)?))
    }

    pub fn sort<T: Item>(&self, order: Order) -> Result<Tensor> {
        let mut sorted = self.output::<T>(self.length())?;
        self.read::<T>(|lines| self.gpu.sort_into(lines, order, &mut sorted))?;
        self.shaped(sorted, self.length())
    }

    pub fn argsort<T: Item>(&self, order: Order) -> Result<Tensor> {
        let (mut sorted, mut indices) = (self.output::<T>(self.length())?, self.output::<u32>(self.length())?);
        self.read::<T>(|lines| self.gpu.argsort_into(lines, order, &mut sorted, &mut indices))?;
        self.shaped(indices, self.length())
    }

    pub fn cumulative_sum<T: Item>(&self) -> Result<Tensor> {
        let mut sums = self.output::<T>(self.length())?;
        self.read::<T>(|lines| self.gpu.scan_into::<T, T>(lines, Op::Sum, &mut sums))?;
        self.shaped(sums, self.length())
    }

    /// The lines must be those of the last dimension.
    pub fn sample<T: Item + Float>(&self, batch: Batch) -> Result<Tensor> {
        let mut tokens = self.output::<u32>(1)?;
        self.read_items::<T>(|items| self.gpu.sample_into(warpkit::rows(items, self.length()), batch, &mut tokens))?;
        Ok(self.shaped(tokens, 1)?.squeeze(self.dim)?)
    }

    fn length(&self) -> usize {
        self.tensor.dims()[self.axis]
    }

    /// The products of the dimensions before the axis, and of those after it.
    fn outer_and_inner(&self) -> (usize, usize) {
        let dims = self.tensor.dims();
        (dims[..self.axis].iter().product(), dims[self.axis + 1..].iter().product())
    }

    fn read<T: Item>(&self, call: impl FnOnce(Shaped<&CudaView<T>>) -> warpkit::Result<()>) -> Result<()> {
        let (outer, inner) = self.outer_and_inner();
        self.read_items::<T>(|items| call(warpkit::axis(items, outer, self.length(), inner)))
    }

    /// Lends `call` the items where they lie in the tensor's storage, which may hold others before and after them.
    fn read_items<T: Item>(&self, call: impl FnOnce(&CudaView<T>) -> warpkit::Result<()>) -> Result<()> {
        let (storage, layout) = self.tensor.storage_and_layout();
        let Storage::Cuda(storage) = &*storage else { unreachable!("the tensor's device is a CUDA device") };
        // An empty view's offset may lie past the end of the storage.
        let len = self.tensor.elem_count();
        let start = if len == 0 { 0 } else { layout.start_offset() };
        let items = storage.as_cuda_slice::<T>()?.slice(start..start + len);
        Ok(call(&items)?)
    }

    /// Room for `length` results of each line. It is candle's memory, so that a tensor can own it.
    fn output<T: Item>(&self, length: usize) -> Result<CudaSlice<T>> {
        let (outer, inner) = self.outer_and_inner();
        // SAFETY: any bits are a valid element, and the memory becomes a tensor only once a call has filled it.
        Ok(unsafe { self.device.alloc(outer * length * inner) }?)
    }

    /// An output as a tensor, with the dimensions back in the caller's order.
    fn shaped<T: Item>(&self, output: CudaSlice<T>, length: usize) -> Result<Tensor> {
        let storage = Storage::Cuda(CudaStorage::wrap_cuda_slice(output, self.device.clone()));
        let mut dims = self.tensor.dims().to_vec();
        dims[self.axis] = length;
        let swapped = Tensor::from_storage(storage, dims, BackpropOp::none(), false);
        Ok(swapped.transpose(self.dim, self.axis)?)
    }
}
