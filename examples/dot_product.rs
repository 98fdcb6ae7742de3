//! A dot product of half-precision vectors, as one kernel that NVRTC compiles from a Rust expression.

use warpkit::{Expr, Gpu, Op, Result, f16};

const LEN: usize = 100_003;

fn main() -> Result<()> {
    println!("running on {}", warpkit_sim::install_if_no_gpu());
    let gpu = Gpu::new(0)?;
    let wave = |phase: f32| Vec::from_iter((0..LEN).map(|i| f16::from_f32((i as f32 + phase).sin())));
    let (x, y) = (wave(0.0), wave(1.0));

    let on_device = (gpu.upload(&x)?, gpu.upload(&y)?);
    let products = Expr::of(&on_device.0).cast::<f32>() * Expr::of(&on_device.1).cast::<f32>();
    let dot = gpu.download(&gpu.transform_reduce(products, Op::Sum)?)?[0];

    let expected: f64 = x.iter().zip(&y).map(|(x, y)| x.to_f64() * y.to_f64()).sum();
    approx::assert_relative_eq!(f64::from(dot), expected, max_relative = 1e-5);
    println!("x · y = {dot}, and the CPU gives {expected:.3}");
    Ok(())
}
