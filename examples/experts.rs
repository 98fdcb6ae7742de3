//! A whole mixture-of-experts layer in one CUDA graph: route, align, permute, the experts, and combine.
//!
//! The graph is captured for the largest batch, and a count on the device says how many of its tokens are live. Each
//! step's output is checked against the CPU's.

use rand::prelude::*;
use warpkit::moe::{Aligned, Alignment, Router, Routing};
use warpkit::{Buffer, Gpu, Result, bf16, first, reference, rows};

const TOKENS: usize = 48;
const HIDDEN: usize = 64;
const EXPERTS: usize = 32;
const K: usize = 4;
/// The rows in a tile of the experts' grouped matrix product.
const BLOCK: usize = 8;

fn main() -> Result<()> {
    println!("running on {}", warpkit_sim::install_if_no_gpu());
    let (gpu, mut rng) = (Gpu::new(0)?, StdRng::seed_from_u64(0));
    let mut random = |len, spread: f32| Vec::from_iter((0..len).map(|_| rng.random_range(-spread..spread)));
    let routing = Routing::sigmoid(K).groups(4, 2).group_by_best_two().renormalized().scale(2.5);
    let model = Model { routing, bias: random(EXPERTS, 0.1), gains: random(EXPERTS, 2.0) };

    let (bias, gains) = (gpu.upload(&model.bias)?, gpu.upload(&model.gains)?);
    let (mut tokens, mut logits) = (gpu.zeros::<bf16>(TOKENS * HIDDEN)?, gpu.zeros::<f32>(TOKENS * EXPERTS)?);
    let mut live = gpu.zeros::<u32>(1)?;
    let mut layer = Layer::new(&gpu)?;

    // SAFETY: this context has only the one stream.
    unsafe { gpu.stream().context().disable_event_tracking() };
    let router = Router::new(routing).bias(&bias).live_tokens(&live);
    // SAFETY: the buffers outlive the graph's last launch.
    let graph = unsafe { gpu.capture(|gpu| layer.run(gpu, &tokens, &logits, router, &gains))? };

    for count in [TOKENS, 1, 19] {
        let new_tokens = Vec::from_iter(random(TOKENS * HIDDEN, 1.0).into_iter().map(bf16::from_f32));
        let new_logits = random(TOKENS * EXPERTS, 3.0);
        gpu.stream().memcpy_htod(&new_tokens, &mut tokens)?;
        gpu.stream().memcpy_htod(&new_logits, &mut logits)?;
        gpu.stream().memcpy_htod(&[count as u32], &mut live)?;
        graph.launch()?;

        let (output, weights) = (gpu.download(&layer.output)?, gpu.download(&layer.weights)?);
        for token in 0..count {
            let (input, logits) = (&new_tokens[token * HIDDEN..][..HIDDEN], &new_logits[token * EXPERTS..][..EXPERTS]);
            assert_eq!(output[token * HIDDEN..][..HIDDEN], model.on_cpu(input, logits, &weights[token * K..][..K])?);
        }
        assert!(output[count * HIDDEN..].iter().all(|&item| item == bf16::ZERO));
        let blocks = gpu.download(&layer.aligned.total)?[0] as usize / BLOCK;
        println!("{count:2} live tokens: {:3} routes in {blocks:2} blocks of {BLOCK}, equal to the CPU's", count * K);
    }
    Ok(())
}

/// The buffers between the steps.
struct Layer {
    weights: Buffer<f32>,
    experts: Buffer<u32>,
    aligned: Aligned,
    expert_inputs: Buffer<bf16>,
    expert_outputs: Buffer<bf16>,
    output: Buffer<bf16>,
    /// For the stand-in experts: each block's number, and its expert's gain.
    blocks: Buffer<u32>,
    block_gains: Buffer<f32>,
}

impl Layer {
    fn new(gpu: &Gpu) -> Result<Self> {
        let aligned = Aligned::zeros(gpu, TOKENS * K, Alignment::new(EXPERTS, BLOCK))?;
        let (places, blocks) = (aligned.routes.len(), aligned.block_experts.len());
        Ok(Self {
            weights: gpu.zeros(TOKENS * K)?,
            experts: gpu.zeros(TOKENS * K)?,
            aligned,
            expert_inputs: gpu.zeros(places * HIDDEN)?,
            expert_outputs: gpu.zeros(places * HIDDEN)?,
            output: gpu.zeros(TOKENS * HIDDEN)?,
            blocks: gpu.upload(&Vec::from_iter(0..blocks as u32))?,
            block_gains: gpu.zeros(blocks)?,
        })
    }

    fn run(
        &mut self,
        gpu: &Gpu,
        tokens: &Buffer<bf16>,
        logits: &Buffer<f32>,
        router: Router,
        gains: &Buffer<f32>,
    ) -> Result<()> {
        let Self { weights, experts, aligned, expert_inputs, expert_outputs, output, blocks, block_gains } = self;
        let alignment = Alignment::new(EXPERTS, BLOCK);
        gpu.route_and_align_into(rows(logits, EXPERTS), router, alignment, weights, experts, aligned)?;
        gpu.gather_rows_into(rows(tokens, HIDDEN), first(&aligned.routes, &aligned.total), K, expert_inputs)?;

        // In place of a grouped matrix product, each block of rows is multiplied by its expert's gain.
        gpu.gather_into(gains, &aligned.block_experts, 0.0, block_gains)?;
        gpu.combine_rows_into(rows(&*expert_inputs, BLOCK * HIDDEN), rows(&*blocks, 1), block_gains, expert_outputs)?;

        gpu.combine_rows_into(rows(&*expert_outputs, HIDDEN), rows(&aligned.places, K), weights, output)
    }
}

struct Model {
    routing: Routing,
    bias: Vec<f32>,
    gains: Vec<f32>,
}

impl Model {
    /// One token's output. The reference's weights are `f64`, so the card's are checked against those and then used.
    fn on_cpu(&self, input: &[bf16], logits: &[f32], weights: &[f32]) -> Result<Vec<bf16>> {
        let mut outputs = Vec::new();
        for ((expert, due), &weight) in
            reference::route(logits, Some(&self.bias), self.routing)?.into_iter().zip(weights)
        {
            assert!((f64::from(weight) / due - 1.0).abs() < 1e-5);
            outputs.extend(input.iter().map(|item| bf16::from_f32(item.to_f32() * self.gains[expert])));
        }
        Ok(reference::combine_rows(&outputs, HIDDEN, &Vec::from_iter(0..K), weights))
    }
}
