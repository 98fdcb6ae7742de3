//! Generates text with candle's sampler and with warpkit's, and times both.
//!
//! `cargo run --release --example generate -- [MODEL] [PROMPT]`
//!
//! The model is a Llama or a GPT-NeoX: a name on the Hugging Face hub, or a folder with `config.json`, `tokenizer.json`
//! and `model.safetensors`.

mod files;
mod model;
mod neox;

use std::env;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use candle_core::{Device, Tensor};
use candle_transformers::generation::{self, LogitsProcessor};
use warpkit_candle::{Sampling, TensorExt};

use files::Files;
use model::Model;

const MODEL: &str = "HuggingFaceTB/SmolLM2-135M-Instruct";
const PROMPT: &str = "The history of the printing press";

/// Every run draws this many, past the end of the text if need be, so that all do the same work.
const TOKENS: usize = 128;
const ROUNDS: usize = 3;
const SEED: u64 = 7;

/// The same options in both libraries' words.
fn settings() -> [(&'static str, generation::Sampling, Sampling); 3] {
    let (temperature, k, p) = (0.8, 50, 0.95);
    let top_p = Sampling::seeded(SEED).temperature(temperature as f32).top_p(p as f32);
    [
        ("greedy", generation::Sampling::ArgMax, Sampling::greedy()),
        ("top-k and top-p", generation::Sampling::TopKThenTopP { k, p, temperature }, top_p.top_k(k)),
        ("top-p", generation::Sampling::TopP { p, temperature }, top_p),
    ]
}

fn main() -> Result<()> {
    let name = env::args().nth(1).unwrap_or(MODEL.into());
    let prompt = env::args().nth(2).unwrap_or(PROMPT.into());
    let files = Files::find(&name)?;
    let device = Device::new_cuda(0)?;
    let (gpu, model) = (warpkit_candle::gpu(&device)?, Model::load(&files, &device)?);
    let prompt = model.encode(&prompt)?;

    for (setting, theirs, ours) in settings() {
        // The samplers take turns, so that a change in the machine's speed meets both.
        let (mut candle, mut warpkit) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            let mut processor = LogitsProcessor::from_sampling(SEED, theirs.clone());
            candle.push(generate(&model, &prompt, &device, |logits| Ok(processor.sample(logits)?))?);
            let mut slots = gpu.slots(&[ours])?;
            warpkit.push(generate(&model, &prompt, &device, |logits| Ok(logits.sample(&mut slots)?.to_scalar()?))?);
        }

        println!("{setting}: {:?}", model.decode(&warpkit[0].tokens)?);
        report("candle", &candle);
        report("warpkit", &warpkit);
        if theirs == generation::Sampling::ArgMax {
            ensure!(candle[0].tokens == warpkit[0].tokens, "candle wrote {:?}", model.decode(&candle[0].tokens)?);
            println!("  all {TOKENS} tokens are identical");
        }
    }
    Ok(())
}

struct Run {
    tokens: Vec<u32>,
    /// From finished logits on the card to a token on the host, for each token.
    sampling: Vec<Duration>,
    total: Duration,
}

fn generate(
    model: &Model,
    prompt: &[u32],
    device: &Device,
    mut sample: impl FnMut(&Tensor) -> Result<u32>,
) -> Result<Run> {
    let mut next_logits = model.begin(device)?;
    let (mut tokens, mut sampling) = (Vec::new(), Vec::new());
    let start = Instant::now();
    let mut position = 0;
    for _ in 0..TOKENS {
        let input = tokens.last().map_or(prompt, std::slice::from_ref);
        let logits = next_logits(&Tensor::new(input, device)?.unsqueeze(0)?, position)?.flatten_all()?;
        position += input.len();
        // Without this wait, the sampler's time would include the end of the model's.
        device.synchronize()?;
        let ready = Instant::now();
        tokens.push(sample(&logits)?);
        sampling.push(ready.elapsed());
    }
    Ok(Run { tokens, sampling, total: start.elapsed() })
}

fn report(sampler: &str, runs: &[Run]) {
    let step = median(runs.iter().flat_map(|run| run.sampling.clone()).collect()) * 1e6;
    let rate = TOKENS as f64 / median(runs.iter().map(|run| run.total).collect());
    println!("  {sampler:8} {step:7.1} µs a sampling step, {rate:5.0} tokens a second");
}

/// In seconds.
fn median(mut times: Vec<Duration>) -> f64 {
    times.sort();
    times[times.len() / 2].as_secs_f64()
}
