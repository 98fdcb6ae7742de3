//! A decode loop as one CUDA graph: the model's step and the sampler are captured once, and replayed while requests with
//! different options are admitted and retired through a prefix cache.
//!
//! Each reply is checked against the one that the CPU computes for that request alone.

use warpkit::cudarc::driver::{CudaFunction, LaunchConfig, PushKernelArg};
use warpkit::kv_cache::{PrefixCache, PrefixLayout, Sequence};
use warpkit::{Buffer, Gpu, Graph, History, Index, Result, Sampling, Slots, reference, rows};

const VOCABULARY: usize = 64;
const ROWS: usize = 3;
const REQUESTS: u32 = 10;

struct Request {
    prompt: Vec<u32>,
    sampling: Sampling,
    reply_tokens: usize,
}

impl Request {
    /// They all start with one system prompt.
    fn number(number: u32) -> Self {
        let plain = Sampling::new(number.into());
        let options = [
            Sampling::greedy().repetition_penalty(1.5),
            plain.temperature(0.8).top_k(10),
            plain.top_p(0.9).frequency_penalty(0.7),
            plain.min_p(0.1).presence_penalty(2.0),
        ];
        let prompt = (0..32).chain(40..41 + number * 5 % 13).collect();
        Self { prompt, sampling: options[number as usize % 4], reply_tokens: 2 + number as usize * 3 % 7 }
    }

    fn reply_on_cpu(&self) -> Result<Vec<u32>> {
        let mut reply = Vec::new();
        for position in 0..self.reply_tokens as u64 {
            let logit = |item| {
                let absorb = |state: u32, &token| state.wrapping_add(key(token, item)).wrapping_mul(0x9e37_79b1);
                (self.prompt.iter().chain(&reply).fold(0, absorb) >> 24) as f32 / 32.0
            };
            let (logits, history) = (Vec::from_iter((0..VOCABULARY).map(logit)), History::of_prompt(&self.prompt));
            let logits = reference::adjust_logits(&logits, &self.sampling, &history.output(&reply), None)?;
            reply.extend(reference::sample(&logits, &self.sampling.position(position))?.map(|token| token as u32));
        }
        Ok(reply)
    }
}

/// One item of a token's key, as in `decode_loop.cu`.
fn key(token: u32, item: usize) -> u32 {
    (token + 1) * (item as u32 + 1)
}

/// A sequence's row in the cache is also its row in the batch, and its slot.
struct Server {
    gpu: Gpu,
    step: Graph,
    _model: CudaFunction,
    cache: PrefixCache<u32>,
    slots: Slots,
    slot_of_row: Buffer<u32>,
    /// Each row's newest token, which a step reads and then replaces.
    tokens: Buffer<u32>,
}

impl Server {
    fn new(gpu: &Gpu) -> Result<Self> {
        let layout = PrefixLayout::new(1, 1, VOCABULARY, 12).max_sequences(ROWS).max_tokens(64);
        let mut cache = PrefixCache::new(gpu, layout)?;
        let mut slots = gpu.slots_with_history(&[Sampling::greedy(); ROWS], VOCABULARY)?;
        let (slot_of_row, mut tokens) = (gpu.upload(&[u32::NONE; ROWS])?, gpu.zeros::<u32>(ROWS)?);
        let model = gpu.compile(include_str!("decode_loop.cu"), &[])?.load_function("decode")?;
        let record = |gpu: &Gpu| {
            let ((mut keys, tables), mut logits) = (cache.layer_mut(0)?, gpu.uninit::<f32>(ROWS * VOCABULARY)?);
            let (grid_dim, block_dim) = ((ROWS as u32, 1, 1), (VOCABULARY as u32, 1, 1));
            // SAFETY: these are the kernel's parameters, and the tables name a block for each token of a sequence.
            unsafe {
                (gpu.stream().launch_builder(&model))
                    .arg(&mut keys)
                    .arg(&tables.blocks)
                    .arg(&tables.lengths)
                    .arg(&tokens)
                    .arg(&mut logits)
                    .arg(&(layout.table_width() as u32))
                    .arg(&(layout.block_tokens as u32))
                    .launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 })?
            };
            gpu.sample_into(rows(&logits, VOCABULARY), slots.mapped(&slot_of_row), &mut tokens)
        };
        // SAFETY: the server keeps the buffers and the model for as long as the graph.
        let step = unsafe { gpu.capture(record) }?;
        Ok(Self { gpu: gpu.clone(), step, _model: model, cache, slots, slot_of_row, tokens })
    }

    fn admit(&mut self, request: &Request) -> Result<Sequence> {
        let sequence = self.cache.start(b"", &request.prompt)?;
        self.prefill(sequence, &request.prompt)?;
        let row = sequence.row();
        self.gpu.set_slot(&mut self.slots, row, &request.sampling)?;
        self.gpu.set_history(&mut self.slots, row, &History::of_prompt(&request.prompt))?;
        set(&self.gpu, &mut self.tokens, row, request.prompt[request.prompt.len() - 1])?;
        set(&self.gpu, &mut self.slot_of_row, row, row as u32)?;
        Ok(sequence)
    }

    /// Writes the keys of the prompt's blocks that were not cached.
    fn prefill(&mut self, sequence: Sequence, prompt: &[u32]) -> Result<()> {
        let (layout, cached) = (self.cache.layout(), self.cache.uncommitted(sequence)?.start);
        let mut packed = Vec::new();
        for block in prompt[cached..].chunks(layout.block_tokens) {
            packed.extend(block.iter().flat_map(|&token| (0..VOCABULARY).map(move |item| key(token, item))));
            packed.resize(packed.len().next_multiple_of(layout.block_items()), 0);
        }
        let ids = self.gpu.upload(&self.cache.blocks(sequence)?[cached / layout.block_tokens..])?;
        self.cache.scatter(&self.gpu.upload(&packed)?, &ids)?;
        self.cache.commit(sequence, prompt.len() - 1)
    }

    /// Gives each of the sequences one more token.
    fn decode(&mut self, sequences: impl Iterator<Item = Sequence>) -> Result<()> {
        self.cache.update_tables()?;
        self.step.launch()?;
        let tokens = self.gpu.download(&self.tokens)?;
        for sequence in sequences {
            self.cache.commit(sequence, self.cache.tokens(sequence)?.len())?;
            self.cache.extend(sequence, &[tokens[sequence.row()]])?;
        }
        Ok(())
    }

    fn retire(&mut self, sequence: Sequence) -> Result<()> {
        set(&self.gpu, &mut self.slot_of_row, sequence.row(), u32::NONE)?;
        self.cache.release(sequence)
    }
}

fn set(gpu: &Gpu, buffer: &mut Buffer<u32>, at: usize, value: u32) -> Result<()> {
    Ok(gpu.stream().memcpy_htod(&[value], &mut buffer.as_view_mut().slice_mut(at..=at))?)
}

/// Serves every request, and checks its reply.
pub fn serve(gpu: &Gpu) -> Result<()> {
    let (mut server, mut waiting) = (Server::new(gpu)?, (0..REQUESTS).map(Request::number));
    let (mut running, mut steps) = (Vec::new(), 0);
    loop {
        for request in waiting.by_ref().take(ROWS - running.len()) {
            running.push((server.admit(&request)?, request));
        }
        if running.is_empty() {
            break;
        }
        server.decode(running.iter().map(|&(sequence, _)| sequence))?;
        steps += 1;
        for (sequence, request) in std::mem::take(&mut running) {
            let reply = &server.cache.tokens(sequence)?[request.prompt.len()..];
            if reply.len() < request.reply_tokens {
                running.push((sequence, request));
            } else {
                assert_eq!(reply, request.reply_on_cpu()?, "{:?}", request.sampling);
                server.retire(sequence)?;
            }
        }
    }

    let stats = server.cache.stats();
    assert!(stats.hit_tokens > 0 && stats.held_blocks == 0, "{stats:?}");
    println!("{REQUESTS} requests in {steps} launches of one graph, and each got the reply that it would alone");
    println!("{:.0}% of the prompts' tokens were cached", 100.0 * stats.hit_rate());
    Ok(())
}

#[cfg_attr(test, allow(dead_code, reason = "the kernel tests include this file, and call `serve`"))]
fn main() -> Result<()> {
    println!("running on {}", warpkit_sim::install_if_no_gpu());
    let gpu = Gpu::new(0)?;
    // SAFETY: this program uses one stream.
    unsafe { gpu.stream().context().disable_event_tracking() };
    serve(&gpu)
}
