//! A kernel of your own, built from warpkit's headers: `rms_norm.cu`, compiled by NVRTC and launched through cudarc.

use std::error::Error;

use warpkit::Gpu;
use warpkit::cudarc::driver::{LaunchConfig, PushKernelArg};

const ROWS: usize = 8;
const COLUMNS: usize = 3001;
const EPSILON: f32 = 1e-6;

fn main() -> Result<(), Box<dyn Error>> {
    println!("running on {}", warpkit_sim::install_if_no_gpu());
    let gpu = Gpu::new(0)?;
    let kernel = gpu.compile(include_str!("rms_norm.cu"), &[])?.load_function("rms_norm")?;

    let items = Vec::from_iter((0..ROWS * COLUMNS).map(|i| (i as f32).sin() * (1 + i / COLUMNS) as f32));
    let gains = Vec::from_iter((0..COLUMNS).map(|column| 1.0 + column as f32 / COLUMNS as f32));
    let (input, weights, mut output) = (gpu.upload(&items)?, gpu.upload(&gains)?, gpu.zeros::<f32>(items.len())?);
    let config = LaunchConfig { grid_dim: (ROWS as u32, 1, 1), block_dim: (256, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: these are the kernel's parameters, and each block stays within its row.
    unsafe {
        (gpu.stream().launch_builder(&kernel))
            .arg(&input.as_view())
            .arg(&weights.as_view())
            .arg(&mut output.as_view_mut())
            .arg(&(COLUMNS as u32))
            .arg(&EPSILON)
            .launch(config)?
    };

    let expected = items.chunks(COLUMNS).flat_map(|row| {
        let scale = (row.iter().map(|item| item * item).sum::<f32>() / COLUMNS as f32 + EPSILON).sqrt().recip();
        row.iter().zip(&gains).map(move |(item, gain)| item * scale * gain)
    });
    let worst = gpu.download(&output)?.into_iter().zip(expected).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp);
    let worst = worst.unwrap_or_default();
    println!("{ROWS} rows of {COLUMNS}: the largest difference from the CPU is {worst:.1e}");
    assert!(worst < 1e-4);
    Ok(())
}
