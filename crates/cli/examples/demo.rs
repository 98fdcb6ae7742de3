//! Picks the next token for a few prompts from distilgpt2's real logits, and checks the GPU against the CPU.

#[path = "../src/device.rs"]
mod device;
#[path = "../src/elapsed.rs"]
mod elapsed;

use std::io::{self, Write};

use anyhow::{Result, ensure};
use warpkit::cudarc::driver::sys::CUevent_flags;
use warpkit::{Gpu, Sampling, f16, reference, rows};

const LOGITS: &[u8] = include_bytes!("../data/logits.npy");
const PROMPTS: &str = include_str!("../data/prompts.txt");
const TOKENS: &str = include_str!("../data/tokens.json");

const K: usize = 50;
const SHOWN: usize = 5;

fn main() -> Result<()> {
    let logits: Vec<f16> = npyz::NpyFile::new(LOGITS)?.into_vec()?;
    let texts: Vec<String> = serde_json::from_str(TOKENS)?;
    let vocabulary = texts.len();
    let request = |seed| Sampling::seeded(seed).temperature(0.8).top_k(K).top_p(0.95);
    let requests: Vec<_> = (0..PROMPTS.lines().count() as u64).map(request).collect();

    let (gpu, backend) = device::open()?;
    // SAFETY: this program uses one stream.
    unsafe { gpu.stream().context().disable_event_tracking() };
    let on_device = gpu.upload(&logits)?;
    let input = rows(&on_device, vocabulary);
    let mut slots = gpu.slots(&requests)?;
    let mut top = gpu.top_k(input, K)?;
    let mut tokens = gpu.sample(input, &mut slots)?;
    let (best, drawn) = (gpu.download(&top.indices)?, gpu.download(&tokens)?);

    let mut out = io::stdout().lock();
    for (row, (prompt, logits)) in PROMPTS.lines().zip(logits.chunks(vocabulary)).enumerate() {
        let best: Vec<_> = best[row * K..][..K].iter().map(|&token| token as usize).collect();
        let drawn = drawn[row] as usize;
        ensure!(best == reference::top_k(logits, K), "top-k differs from the CPU reference on {prompt:?}");
        ensure!(Some(drawn) == reference::sample(logits, &requests[row])?, "the token differs on {prompt:?}");

        let weight = |logit: f16| (logit.to_f64() - logits[best[0]].to_f64()).exp();
        let total: f64 = logits.iter().copied().map(weight).sum();
        let show = |&token: &usize| format!("{:?} {:.1}%", texts[token], 100.0 * weight(logits[token]) / total);
        writeln!(out, "{prompt} ...")?;
        writeln!(out, "  best:    {}", Vec::from_iter(best[..SHOWN].iter().map(show)).join(", "))?;
        writeln!(out, "  sampled: {:?}\n", texts[drawn])?;
    }
    writeln!(out, "The top {K} of {vocabulary} tokens and each sampled token match the CPU reference.")?;

    if backend.is_simulator() {
        return Ok(writeln!(out, "This ran on the simulator, so there are no times to give.")?);
    }
    let top_k = microseconds(&gpu, || gpu.top_k_into(input, K, &mut top.values, &mut top.indices))?;
    let sample = microseconds(&gpu, || gpu.sample_into(input, &mut slots, &mut tokens))?;
    let card = gpu.stream().context().name()?;
    Ok(writeln!(out, "{card}, all {} prompts at once: top-k {top_k:.1} µs, sampling {sample:.1} µs.", requests.len())?)
}

/// The card's time for one call, from a graph of many.
fn microseconds(gpu: &Gpu, mut call: impl FnMut() -> warpkit::Result<()>) -> Result<f32> {
    const CALLS: u16 = 200;
    // SAFETY: the buffers that `call` borrows outlive the graph, which ends with this function.
    let graph = unsafe { gpu.capture(|_| (0..CALLS).try_for_each(|_| call())) }?;
    let mark = || gpu.stream().record_event(Some(CUevent_flags::CU_EVENT_DEFAULT));
    graph.launch()?;
    let start = mark()?;
    graph.launch()?;
    Ok(elapsed::milliseconds(&start, &mark()?)? * 1e3 / f32::from(CALLS))
}
