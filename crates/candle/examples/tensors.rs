//! Top-k, argsort and sampling on a tensor of logits.

use candle_core::{D, Device, Tensor};
use warpkit_candle::{Order, Sampling, TensorExt};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::new_cuda(0)?;
    let logits = Tensor::new(&[[0.1f32, 0.7, 0.2], [0.9, 0.0, 0.8]], &device)?;

    let (_values, indices) = logits.top_k(2, D::Minus1)?;
    assert_eq!(indices.to_vec2::<u32>()?, [[1, 2], [0, 2]]);
    assert_eq!(logits.argsort(0, Order::DESCENDING)?.to_vec2::<u32>()?, [[1, 0, 1], [0, 1, 0]]);

    let requests = [Sampling::greedy(), Sampling::seeded(7).top_k(2).top_p(0.9)];
    let mut slots = warpkit_candle::gpu(&device)?.slots(&requests)?;
    println!("{}", logits.sample(&mut slots)?);
    Ok(())
}
