//! Holds each method to candle's results on the CPU. With a GPU, run `cargo test -- --include-ignored`.

use candle_core::{D, DType, Device, Tensor, Var};
use candle_transformers::generation::LogitsProcessor;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use warpkit_candle::warpkit::{self, History};
use warpkit_candle::{Error, Order, Sampling, TensorExt, TopK, gpu};

type Result<T = ()> = anyhow::Result<T>;

const FLOATS: [DType; 3] = [DType::F16, DType::BF16, DType::F32];
const OTHERS: [DType; 6] = [DType::U8, DType::U32, DType::I16, DType::I32, DType::I64, DType::F64];

/// Whole numbers below `end` on the CPU: every type holds them exactly, and there are many ties.
fn random(dims: &[usize], end: u8, dtype: DType) -> Result<Tensor> {
    let mut rng = StdRng::seed_from_u64(1);
    let items: Vec<u8> = (0..dims.iter().product()).map(|_| rng.random_range(0..end)).collect();
    Ok(Tensor::from_vec(items, dims, &Device::Cpu)?.to_dtype(dtype)?)
}

#[track_caller]
fn assert_same(ours: &Tensor, expected: &Tensor) -> Result {
    let items = |tensor: &Tensor| tensor.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()?.to_vec1::<f64>();
    assert_eq!((ours.dims(), ours.dtype()), (expected.dims(), expected.dtype()));
    assert!(items(ours)? == items(expected)?, "{ours:?} differs from candle's result");
    Ok(())
}

/// candle's sort on the CPU is stable, as ours is.
fn candle_argsort(cpu: &Tensor, dim: usize, ascending: bool) -> Result<Tensor> {
    let last = cpu.rank() - 1;
    Ok(cpu.transpose(dim, last)?.contiguous()?.arg_sort_last_dim(ascending)?.transpose(dim, last)?.contiguous()?)
}

fn check_orders(cpu: &Tensor, cuda: &Tensor, dim: usize) -> Result {
    let k = cpu.dim(dim)?.min(40);
    for (order, best) in [(Order::ASCENDING, TopK::smallest(k)), (Order::DESCENDING, TopK::largest(k))] {
        let indices = candle_argsort(cpu, dim, !order.descending)?;
        let sorted = cpu.contiguous()?.gather(&indices, dim)?;
        assert_same(&cuda.argsort(dim, order.clone())?, &indices)?;
        assert_same(&cuda.sort(dim, order)?, &sorted)?;
        let (values, places) = cuda.top_k(best, dim)?;
        assert_same(&values, &sorted.narrow(dim, 0, k)?)?;
        assert_same(&places, &indices.narrow(dim, 0, k)?)?;
    }
    Ok(())
}

/// candle's matrix product takes no integers. The sums must be small enough to be exact in the tensor's type.
fn check_sums(cpu: &Tensor, cuda: &Tensor, dim: usize) -> Result {
    let sums = cpu.to_dtype(DType::F64)?.contiguous()?.cumsum(dim)?;
    assert_same(&cuda.cumulative_sum(dim)?, &sums.to_dtype(cpu.dtype())?)
}

#[test]
#[ignore = "needs a GPU"]
fn every_dtype_matches_candle() -> Result {
    let device = Device::new_cuda(0)?;
    for dtype in FLOATS.into_iter().chain(OTHERS) {
        // The longer rows are past what candle can sort on a GPU.
        for dims in [&[5][..], &[2, 3, 700], &[3, 20_011]] {
            let cpu = random(dims, 250, dtype)?;
            check_orders(&cpu, &cpu.to_device(&device)?, dims.len() - 1)?;
        }
        let cpu = random(&[3, 200], 2, dtype)?;
        check_sums(&cpu, &cpu.to_device(&device)?, 1)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn every_view_and_dimension_matches_candle() -> Result {
    let views: [fn(&Tensor) -> candle_core::Result<Tensor>; 6] = [
        |whole| Ok(whole.clone()),
        |whole| whole.narrow(0, 1, 2),
        |whole| whole.flatten_all()?.narrow(0, 3, 101),
        |whole| whole.narrow(2, 5, 20),
        |whole| whole.permute((2, 0, 1)),
        |whole| whole.narrow(1, 2, 1)?.broadcast_as((4, 6, 33)),
    ];
    let device = Device::new_cuda(0)?;
    for dtype in [DType::U8, DType::BF16, DType::F32, DType::I64] {
        let whole = random(&[4, 7, 33], 3, dtype)?;
        for view in views {
            let (cpu, cuda) = (view(&whole)?, view(&whole.to_device(&device)?)?);
            // The reference reads a copy, so that it does not depend on how candle treats an offset.
            let cpu = cpu.force_contiguous()?;
            for dim in 0..cpu.rank() {
                check_orders(&cpu, &cuda, dim)?;
                check_sums(&cpu, &cuda, dim)?;
            }
            assert_same(&cuda, &cpu)?;
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_middle_dimension_needs_no_copy_by_candle() -> Result {
    // candle cannot copy I32 on the device.
    let cpu = random(&[4, 7, 33], 3, DType::I32)?;
    let cuda = cpu.to_device(&Device::new_cuda(0)?)?;
    assert!(cuda.cumulative_sum(1)?.is_contiguous());
    check_sums(&cpu, &cuda, 1)?;
    check_orders(&cpu, &cuda, 1)
}

#[test]
#[ignore = "needs a GPU"]
fn empty_tensors_keep_their_shape() -> Result {
    let whole = random(&[4, 3], 9, DType::F32)?.to_device(&Device::new_cuda(0)?)?;
    for empty in [whole.narrow(0, 4, 0)?, whole.narrow(1, 3, 0)?, whole.narrow(0, 4, 0)?.narrow(1, 2, 1)?] {
        for dim in 0..2 {
            assert_eq!(empty.sort(dim, Order::ASCENDING)?.dims(), empty.dims());
            assert_eq!(empty.argsort(dim, Order::ASCENDING)?.dims(), empty.dims());
            assert_eq!(empty.cumulative_sum(dim)?.dims(), empty.dims());
        }
    }
    assert_eq!(whole.top_k(0, 1)?.1.dims(), [4, 0]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn greedy_tokens_are_candles_and_drawn_ones_are_among_its_best() -> Result {
    let device = Device::new_cuda(0)?;
    for dtype in FLOATS {
        let whole = random(&[3, 2, 50_257], 250, dtype)?;
        let (cpu, cuda) = (whole.narrow(0, 1, 2)?.force_contiguous()?, whole.to_device(&device)?.narrow(0, 1, 2)?);
        let greedy = cuda.sample(&mut gpu(&device)?.slots(&[Sampling::greedy(); 4])?)?;
        assert_same(&greedy, &cpu.argmax(D::Minus1)?)?;

        let (cpu, cuda) = (cpu.get(1)?.get(1)?.force_contiguous()?, cuda.get(1)?.get(1)?);
        assert_eq!(greedy.to_vec2::<u32>()?[1][1], LogitsProcessor::new(0, None, None).sample(&cpu)?);
        let mut slots = gpu(&device)?.slots(&[Sampling::seeded(3).top_k(4)])?;
        let mut drawn = (0..100).map(|_| Ok(cuda.sample(&mut slots)?.to_scalar()?)).collect::<Result<Vec<u32>>>()?;
        drawn.sort();
        drawn.dedup();
        // The best are tied, so they are equally likely and stand in the order of their indices.
        assert_eq!(drawn, candle_argsort(&cpu, 0, false)?.to_vec1::<u32>()?[..4]);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_repetition_penalty_is_candles() -> Result {
    let device = Device::new_cuda(0)?;
    let (gpu, logits) = (gpu(&device)?, random(&[100], 250, DType::F32)?);
    let mut history = vec![logits.argmax(0)?.to_scalar::<u32>()?];
    let mut slots = gpu.slots_with_history(&[Sampling::greedy().repetition_penalty(2.0)], 100)?;
    gpu.set_history(&mut slots, 0, &History::of_prompt(&history))?;
    for _ in 0..20 {
        let penalized = candle_transformers::utils::apply_repeat_penalty(&logits, 2.0, &history)?;
        let token = logits.to_device(&device)?.sample(&mut slots)?;
        assert_same(&token, &penalized.argmax(0)?)?;
        history.push(token.to_scalar()?);
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn work_is_in_order_with_candles_on_either_kind_of_stream() -> Result {
    for device in [Device::new_cuda(0)?, Device::new_cuda_with_stream(0)?] {
        assert_eq!(*gpu(&device)?.stream(), device.as_cuda_device()?.cuda_stream());
        // The product takes long enough for a sort on another stream to overtake it.
        let ones = Tensor::ones((4096, 4096), DType::F32, &device)?;
        for _ in 0..3 {
            let largest = ones.matmul(&ones)?.cumulative_sum(1)?.neg()?.sort(1, Order::ASCENDING)?.min_all()?;
            assert_eq!(largest.to_scalar::<f32>()?, -4096.0 * 4096.0);
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn bad_arguments_get_typed_errors() -> Result {
    use candle_core::Error::{DimOutOfRange, WithBacktrace};

    let device = Device::new_cuda(0)?;
    let tensor = random(&[2, 3], 9, DType::F64)?.to_device(&device)?;
    let mut slots = gpu(&device)?.slots(&[Sampling::greedy()])?;
    for missing in [tensor.sort(2, Order::ASCENDING), tensor.sum_all()?.cumulative_sum(D::Minus1)] {
        let Err(Error::Candle(error)) = missing else { panic!("{missing:?}") };
        let cause = if let WithBacktrace { inner, .. } = error { *inner } else { error };
        assert!(matches!(cause, DimOutOfRange { .. }), "{cause}");
    }
    for too_large in [tensor.top_k(usize::MAX, 1).err(), tensor.to_dtype(DType::F32)?.sample(&mut slots).err()] {
        assert!(matches!(too_large, Some(Error::Warpkit(warpkit::Error::TooLarge { .. }))), "{too_large:?}");
    }
    assert!(matches!(tensor.sample(&mut slots), Err(Error::UnsupportedDType { dtype: DType::F64, .. })));
    let bytes = Tensor::zeros(4, DType::F8E4M3, &device)?;
    assert!(matches!(bytes.top_k(1, 0), Err(Error::UnsupportedDType { op: "top_k", .. })));

    let weights = Var::from_tensor(&tensor)?;
    assert!(matches!(weights.cumulative_sum(0), Err(Error::TracksGradients { .. })));
    assert_same(&weights.argsort(1, Order::ASCENDING)?, &tensor.argsort(1, Order::ASCENDING)?)
}

#[test]
fn a_cpu_tensor_is_refused_with_an_error_that_candle_can_carry() -> Result {
    assert!(matches!(gpu(&Device::Cpu), Err(Error::NotCuda { .. })));
    let error = random(&[3], 9, DType::F32)?.top_k(1, 0).expect_err("the tensor is on the CPU");
    assert_eq!(error.to_string(), "top_k needs a CUDA device, not Cpu");
    let candle_core::Error::Cuda(carried) = error.into() else { panic!("it is carried as another variant") };
    assert!(matches!(carried.downcast_ref(), Some(Error::NotCuda { .. })));
    Ok(())
}
