//! Streams that own only a part of the card, as when a server splits prefill from decode.

use std::mem::MaybeUninit;
use std::ptr::null_mut;

use warpkit::cudarc::driver::sys::{self, CUdevResourceType, CUgreenCtxCreate_flags, CUstream_flags};
use warpkit::{Gpu, Op, Order, Result, Sampling, axis, reference, rows, segments};

use crate::support::inputs::{Pattern, assert_same_bits};
use crate::support::{gpu, on_simulator};

/// A `Gpu` on some multiprocessors of `whole`'s card. Its green context and its stream last as long as the process.
fn partition(whole: &Gpu, multiprocessors: u32) -> Result<Gpu> {
    let context = whole.stream().context();
    let (mut all, mut part, mut groups) = (MaybeUninit::zeroed(), MaybeUninit::zeroed(), 1);
    let (all, part, device) = (all.as_mut_ptr(), part.as_mut_ptr(), context.cu_device());
    let (mut descriptor, mut green, mut stream) = (null_mut(), null_mut(), null_mut());
    // SAFETY: each call fills in what the next one reads.
    unsafe {
        sys::cuDeviceGetDevResource(device, all, CUdevResourceType::CU_DEV_RESOURCE_TYPE_SM).result()?;
        sys::cuDevSmResourceSplitByCount(part, &mut groups, all, null_mut(), 0, multiprocessors).result()?;
        sys::cuDevResourceGenerateDesc(&mut descriptor, part, 1).result()?;
        let flags = CUgreenCtxCreate_flags::CU_GREEN_CTX_DEFAULT_STREAM as u32;
        sys::cuGreenCtxCreate(&mut green, descriptor, device, flags).result()?;
        sys::cuGreenCtxStreamCreate(&mut stream, green, CUstream_flags::CU_STREAM_NON_BLOCKING as u32, 0).result()?;
        Gpu::on(context.wrap_borrowed_stream(stream))
    }
}

/// The algorithms whose launches are cooperative or in clusters.
fn check(gpu: &Gpu, len: usize) -> Result<()> {
    let host = Pattern::Bits.items::<u32>(len, 1);
    let items = gpu.upload(&host)?;
    assert_same_bits(&gpu.download(&gpu.scan(&items, Op::Sum)?)?, &reference::scan(&host, Op::Sum), len);
    assert_same_bits(&gpu.download(&gpu.scan(&items, Op::Xor)?)?, &reference::scan(&host, Op::Xor), len);
    let sum = gpu.reduce(segments(&items, &gpu.upload(&[0, len as u32])?), Op::Sum)?;
    assert_eq!(gpu.download(&sum)?, [reference::reduce::<u32, u32>(&host, Op::Sum)]);
    assert_eq!(gpu.download(&gpu.run_lengths(&items)?.count)?, [host.chunk_by(u32::eq).count() as u32]);
    let columns = gpu.transpose(rows(&items, 4))?;
    let by_columns = gpu.transpose(rows(&gpu.scan(axis(&items, 1, len / 4, 4), Op::Sum)?, 4))?;
    assert_eq!(gpu.download(&by_columns)?, gpu.download(&gpu.scan(rows(&columns, len / 4), Op::Sum)?)?);
    let steps = gpu.upload(&Vec::from_iter((0..len as u32).map(|at| at << 12)))?;
    let bounds = Vec::from_iter(host.iter().map(|query| query.div_ceil(1 << 12).min(len as u32)));
    assert_eq!(gpu.download(&gpu.lower_bound(&steps, &items, Order::ASCENDING)?)?, bounds);

    // So few bits get the LSD sort.
    let low_bits = Order::ASCENDING.bits(0..16);
    let order = Vec::from_iter(reference::argsort(&host, &low_bits).into_iter().map(|at| at as u32));
    assert_same_bits(&gpu.download(&gpu.argsort(&items, low_bits)?.indices)?, &order, len);
    let order = Vec::from_iter(reference::argsort(&host, &Order::DESCENDING).into_iter().map(|at| at as u32));
    assert_same_bits(&gpu.download(&gpu.argsort(&items, Order::DESCENDING)?.indices)?, &order, len);
    for k in [50, len / 8] {
        assert_same_bits(&gpu.download(&gpu.top_k(&items, k)?.indices)?, &order[..k], (len, k));
    }

    let (host, request) = (Pattern::Bell.items::<f32>(len, 2), Sampling::seeded(7).top_p(0.9));
    let logits = gpu.upload(&host)?;
    let token = gpu.download(&gpu.sample(&logits, &mut gpu.slots(&[request])?)?)?[0];
    assert_eq!(Some(token as usize), reference::sample(&host, &request)?);
    let total: f64 = gpu.download(&gpu.softmax(rows(&logits, len / 2))?)?.into_iter().map(f64::from).sum();
    assert!((total - 2.0).abs() < 1e-4, "{total}");
    Ok(())
}

kernel_tests! {
    fn smoke_a_green_context_runs_every_kind_of_launch() {
        let whole = gpu();
        let (sizes, lengths): (&[_], &[_]) = if on_simulator() { (&[2], &[1 << 16]) } else { (&[8, 16], &[1 << 16, 1 << 20]) };
        for &len in lengths {
            // The streams share their kernels, and must not share what those have learnt of the whole card.
            check(&whole, len).unwrap();
            sizes.iter().for_each(|&size| check(&partition(&whole, size).unwrap(), len).unwrap());
        }
    }

    fn asking_for_a_streams_green_context_does_not_break_its_capture() {
        let whole = gpu();
        for gpu in [partition(&whole, if on_simulator() { 2 } else { 16 }).unwrap(), whole] {
            let mut keys = gpu.upload(&Vec::from_iter((0..20_000u32).rev())).unwrap();
            // SAFETY: the keys outlive the graph.
            let graph = unsafe { gpu.capture(|gpu| Gpu::on(gpu.stream().clone())?.sort(&mut keys, Order::ASCENDING)) }.unwrap();
            graph.launch().unwrap();
            assert!(gpu.download(&keys).unwrap().into_iter().eq(0..20_000));
        }
    }
}
