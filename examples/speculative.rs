//! Speculative decoding as one CUDA graph, which is replayed while requests come, fork and go.
//!
//! The target model is a table of logits for each previous token, and the draft model guesses each token's likeliest
//! successor. Each reply is checked against the one that the CPU draws for that request alone, with no speculation.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use warpkit::sampling::{Drafts, History, Sampling, Verified};
use warpkit::{Expr, Gpu, Index, Result, reference, rows};

const VOCABULARY: usize = 48;
const STOP: u32 = 0;
const SLOTS: usize = 3;
const DRAFTS: usize = 3;
/// A request's rows: its newest token, and then its drafts.
const NODES: usize = DRAFTS + 1;
const REQUESTS: u64 = 6;
const MAX_REPLY: usize = 14;

#[derive(Clone)]
struct Request {
    prompt: Vec<u32>,
    sampling: Sampling,
    reply: Vec<u32>,
    /// How much of the reply a fork took over from its parent.
    inherited: usize,
}

impl Request {
    fn number(number: u64) -> Self {
        let plain = Sampling::new(number).temperature(0.5);
        let options =
            [Sampling::greedy().repetition_penalty(1.5), plain.top_k(4), plain.top_p(0.9).frequency_penalty(0.7)];
        Self {
            prompt: vec![5, 6, 7 + number as u32],
            sampling: options[number as usize % 3],
            reply: Vec::new(),
            inherited: 0,
        }
    }

    fn history(&self) -> History<'_> {
        History::of_prompt(&self.prompt).stop(&[STOP]).min_tokens(4)
    }

    fn newest(&self) -> u32 {
        *self.reply.last().or(self.prompt.last()).expect("a prompt is not empty")
    }

    fn is_done(&self) -> bool {
        self.newest() == STOP || self.reply.len() >= MAX_REPLY
    }

    /// A step may go past `MAX_REPLY`, but never past a stop token.
    fn check(&self, table: &[f32]) -> Result<()> {
        let mut alone = Self { reply: self.reply[..self.inherited].to_vec(), ..self.clone() };
        while alone.newest() != STOP && alone.reply.len() < self.reply.len() {
            let logits = &table[alone.newest() as usize * VOCABULARY..][..VOCABULARY];
            let logits = reference::adjust_logits(logits, &self.sampling, &self.history().output(&alone.reply), None)?;
            let token = reference::sample(&logits, &self.sampling.position(alone.reply.len() as u64))?;
            alone.reply.push(token.expect("the logits are finite") as u32);
        }
        assert_eq!(self.reply, alone.reply, "{:?}", self.sampling);
        Ok(())
    }
}

/// Serves every request, and checks its reply.
pub fn serve(gpu: &Gpu) -> Result<()> {
    let mut rng = StdRng::seed_from_u64(0);
    let table = Vec::from_iter((0..VOCABULARY * VOCABULARY).map(|_| rng.random::<f32>().powi(12) * 6.0));
    let target_model = gpu.upload(&table)?;
    let draft_model = gpu.argmax(rows(&target_model, VOCABULARY))?;

    let mut slots = gpu.slots_with_bounded_history(&[Sampling::greedy(); SLOTS], VOCABULARY, 32)?;
    let (mut slot_of_request, mut newest) = (gpu.zeros::<u32>(SLOTS)?, gpu.zeros::<u32>(SLOTS)?);
    let mut verified = None;
    let record = |gpu: &Gpu| {
        // The token at each node: the request's newest, and then a guess from the one before.
        let mut guess = Expr::per_row(&newest);
        let mut token = guess;
        for node in 1..NODES as u64 {
            guess = Expr::gather(&draft_model, guess, STOP);
            token = Expr::column().eq(node).select(guess, token);
        }
        let nodes = gpu.transform(rows(token.with_len(SLOTS * NODES), NODES))?;
        let draft = Expr::gather(&nodes, Expr::row() * NODES as u64 + Expr::column() + 1, STOP);
        let drafts = gpu.transform(rows(draft.with_len(SLOTS * DRAFTS), DRAFTS))?;

        let logits = gpu.gather_rows(rows(&target_model, VOCABULARY), &nodes, 1)?;
        verified = Some(gpu.verify(
            rows(&logits, VOCABULARY),
            slots.mapped(&slot_of_request),
            Drafts::new(&drafts, DRAFTS),
        )?);
        Ok(())
    };
    // SAFETY: the buffers outlive the graph's last launch.
    let step = unsafe { gpu.capture(record) }?;
    let Verified { tokens, counts, .. } = verified.expect("the capture has run");

    let mut running: [Option<Request>; SLOTS] = Default::default();
    let (mut waiting, mut steps, mut drawn, mut forks) = ((0..REQUESTS).map(Request::number), 0, 0, 0);
    loop {
        // A free slot goes to a new request or, twice, to a fork of the one in slot 0.
        while let Some(free) = running.iter().position(Option::is_none) {
            if let Some(parent) = running[0].as_ref().filter(|parent| !parent.reply.is_empty() && forks < 2) {
                let mut child = Request { inherited: parent.reply.len(), ..parent.clone() };
                child.sampling.seed = 100 + forks;
                gpu.fork_slot(&mut slots, 0, free, child.sampling.seed)?;
                (running[free], forks) = (Some(child), forks + 1);
            } else {
                let Some(request) = waiting.next() else { break };
                gpu.set_slots(&mut slots, &[(free, request.sampling, request.history())])?;
                running[free] = Some(request);
            }
        }
        if running.iter().all(Option::is_none) {
            break;
        }

        let map =
            Vec::from_iter((0..).zip(&running).map(|(slot, request)| if request.is_some() { slot } else { u32::NONE }));
        gpu.stream().memcpy_htod(&map, &mut slot_of_request)?;
        gpu.stream().memcpy_htod(
            &running.each_ref().map(|request| request.as_ref().map_or(STOP, Request::newest)),
            &mut newest,
        )?;
        step.launch()?;
        let (tokens, counts) = (gpu.download(&tokens)?, gpu.download(&counts)?);
        for ((place, tokens), count) in running.iter_mut().zip(tokens.chunks(NODES)).zip(counts) {
            let Some(request) = place else { continue };
            request.reply.extend(&tokens[..count as usize]);
            (steps, drawn) = (steps + 1, drawn + count);
            if let Some(done) = place.take_if(|request| request.is_done()) {
                done.check(&table)?;
            }
        }
    }

    assert!(forks > 0 && drawn > steps, "{forks} forks, and {drawn} tokens in {steps} steps");
    println!("{REQUESTS} requests and {forks} forks each got the reply that it would without speculation");
    println!("a step gave a request {:.1} tokens on average", f64::from(drawn) / f64::from(steps));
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
