//! Multi-turn chats over a prefix cache that is too small for them, served as an LLM engine would: in batches, with
//! chunked prefill and drafted tokens. It runs twice, the second time offloading evicted blocks to the host.
//!
//! A stand-in for the model gives each token keys and values that depend on everything before it, as attention's do.
//! At the end of every turn, the blocks that it was served are checked to hold exactly those.

use std::collections::{HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};

use rand::prelude::*;
use warpkit::cudarc::driver::CudaView;
use warpkit::kv_cache::{PrefixCache, PrefixError, PrefixLayout, Prompt, Sequence};
use warpkit::{Error, Gpu, Result};

const CHATS: usize = 8;
const TURNS: usize = 5;
const BATCH: usize = 3;
const SYSTEM_PROMPT: usize = 96;
const LONGEST_MESSAGE: usize = 40;
const REPLY: usize = 12;
const CHUNK: usize = 32;
const DRAFT: usize = 4;
const CONTEXT: usize = SYSTEM_PROMPT + TURNS * (LONGEST_MESSAGE + REPLY) + DRAFT;

/// The stand-in model's state after each token: a hash of the tenant and all the tokens so far. Each plane of the cache
/// stores it, and the next token follows from it.
fn states(tenant: &str, tokens: &[u32]) -> Vec<u32> {
    let mut history = DefaultHasher::new();
    tenant.hash(&mut history);
    Vec::from_iter(tokens.iter().map(|token| {
        token.hash(&mut history);
        history.finish() as u32
    }))
}

fn next_token(tenant: &str, tokens: &[u32]) -> u32 {
    states(tenant, tokens)[tokens.len() - 1] % 50_000
}

struct Chat {
    tenant: &'static str,
    tokens: Vec<u32>,
    messages: VecDeque<Vec<u32>>,
}

/// A chat's turn in progress.
struct Request {
    chat: Chat,
    prompt: Prompt,
    sequence: Sequence,
}

struct Engine {
    gpu: Gpu,
    cache: PrefixCache<u32>,
    /// Evicted blocks by the prefix that each ends, if offloading is on. A real engine would bound this too.
    host: Option<HashMap<Prompt, Vec<u32>>>,
    restored_tokens: usize,
    rng: StdRng,
}

impl Engine {
    fn new(gpu: &Gpu, offloads: bool) -> Result<Self> {
        // The blocks are just enough for a batch of the longest chats.
        let layout = PrefixLayout::new(2, 1, 1, BATCH * CONTEXT.div_ceil(16)).max_sequences(BATCH).max_tokens(CONTEXT);
        let cache = PrefixCache::new(gpu, if offloads { layout.manual_eviction() } else { layout })?;
        let (host, rng) = (offloads.then(HashMap::new), StdRng::seed_from_u64(1));
        Ok(Self { gpu: gpu.clone(), cache, host, restored_tokens: 0, rng })
    }

    /// Serves every turn of every chat, and returns the transcripts.
    fn serve(&mut self, mut waiting: VecDeque<Chat>) -> Result<Vec<Vec<u32>>> {
        let (mut running, mut transcripts) = (Vec::new(), Vec::new());
        while !(waiting.is_empty() && running.is_empty()) {
            while running.len() < BATCH
                && let Some(mut chat) = waiting.pop_front()
            {
                // The prompt is the conversation so far and the user's new message.
                chat.tokens.extend(chat.messages.pop_front().expect("a waiting chat has a message"));
                let prompt = Prompt::new(chat.tenant.as_bytes(), &chat.tokens[..]);
                running.push(Request { sequence: self.cache.open(&prompt)?, chat, prompt });
            }
            for request in std::mem::take(&mut running) {
                if !self.step(&request)? {
                    running.push(request);
                    continue;
                }
                let chat = self.finish(request)?;
                if chat.messages.is_empty() { transcripts.push(chat.tokens) } else { waiting.push_back(chat) }
            }
        }
        transcripts.sort();
        Ok(transcripts)
    }

    /// Runs a chunk of the prompt or a draft of the reply, and returns whether the reply is complete.
    fn step(&mut self, request: &Request) -> Result<bool> {
        let (sequence, prompt) = (request.sequence, request.prompt.tokens());
        // Another request in the batch may have cached more of this prompt since the last step.
        if self.cache.rematch(sequence)? < prompt.len() {
            self.restore(request)?;
            let done = self.cache.uncommitted(sequence)?.start;
            let end = prompt.len().min(done + CHUNK);
            self.reserve(sequence, end - done)?;
            self.forward(request, &prompt[..end])?;
            self.cache.commit(sequence, end)?;
        } else {
            self.speculate(request, prompt.len() + REPLY)?;
        }
        Ok(self.cache.tokens(sequence)?.len() == prompt.len() + REPLY)
    }

    /// Takes room for a draft before its tokens are known, and keeps those that turn out to be right, up to `end`.
    fn speculate(&mut self, request: &Request, end: usize) -> Result<()> {
        let (sequence, tenant) = (request.sequence, request.chat.tenant);
        self.reserve(sequence, DRAFT)?;

        // The first token follows from the last step. The drafter gets each of the others right three times in four.
        let mut tokens = self.cache.tokens(sequence)?.to_vec();
        let known = tokens.len();
        for position in 0..DRAFT {
            let is_wrong = position > 0 && self.rng.random_bool(0.25);
            tokens.push(next_token(tenant, &tokens) + u32::from(is_wrong));
        }
        self.forward(request, &tokens)?;

        let is_right = |&position: &usize| tokens[position] == next_token(tenant, &tokens[..position]);
        let accepted = known + (known..tokens.len().min(end)).take_while(is_right).count();
        self.cache.extend(sequence, &tokens[known..accepted])?;
        self.cache.truncate(sequence, accepted)?;
        self.cache.commit(sequence, accepted)
    }

    /// Writes the uncommitted positions through their slot mapping, as a real model's attention layers do.
    fn forward(&mut self, request: &Request, tokens: &[u32]) -> Result<()> {
        let (positions, layout) = (self.cache.uncommitted(request.sequence)?, self.cache.layout());
        let slots = self.cache.manager().slot_mapping(request.sequence, positions.clone())?;
        let slots = self.gpu.upload(&Vec::from_iter(slots.map(|slot| slot as u64)))?;
        let states = self.gpu.upload(&states(request.chat.tenant, tokens)[positions])?;
        for layer in 0..layout.layers {
            let mut planes = self.cache.layer_mut(layer)?.0;
            let (mut keys, mut values) = planes.split_at_mut(layout.blocks * layout.block_tokens);
            self.gpu.scatter(&states, &slots, &mut keys)?;
            self.gpu.scatter(&states, &slots, &mut values)?;
        }
        Ok(())
    }

    /// Reads the whole sequence back through its block table on the device, checks it, and releases it.
    fn finish(&mut self, Request { chat, sequence, .. }: Request) -> Result<Chat> {
        self.cache.update_tables()?;
        let (layout, tokens) = (self.cache.layout(), self.cache.tokens(sequence)?.to_vec());
        let row = sequence.row() * layout.table_width();
        let blocks = self.read(&self.cache.tables().blocks.slice(row..row + self.cache.blocks(sequence)?.len()))?;
        let states = states(chat.tenant, &tokens);
        for (block, expected) in blocks.chunks(layout.block_items()).zip(states.chunks(layout.block_tokens)) {
            let is_right = block.chunks(layout.block_tokens).all(|plane| plane.starts_with(expected));
            assert!(is_right, "a block has another prompt's keys or values");
        }
        self.cache.release(sequence)?;
        Ok(Chat { tokens, ..chat })
    }

    /// Reserves positions. Under manual eviction, the cache first asks for the room that it lacks.
    fn reserve(&mut self, sequence: Sequence, positions: usize) -> Result<()> {
        match self.cache.reserve(sequence, positions) {
            Err(Error::Prefix(PrefixError::OutOfBlocks { needed, available, .. })) => {
                self.offload(needed - available)?;
                self.cache.reserve(sequence, positions).map(drop)
            }
            reserved => reserved.map(drop),
        }
    }

    /// Copies the least recently used blocks to the host, and evicts them.
    fn offload(&mut self, blocks: usize) -> Result<()> {
        let layout = self.cache.layout();
        for run in self.cache.manager().next_evictions(blocks) {
            let items = self.read(&self.gpu.upload(&run.blocks)?.as_view())?;
            let Some(host) = &mut self.host else { break };
            let mut end = run.prompt.tokens().len();
            for block in items.rchunks(layout.block_items()) {
                host.insert(run.prompt.prefix(end), block.to_vec());
                end -= layout.block_tokens;
            }
        }
        self.cache.evict(blocks);
        Ok(())
    }

    /// Puts back the blocks that the host has for the next part of the prompt, short of its last token.
    fn restore(&mut self, Request { prompt, sequence, .. }: &Request) -> Result<()> {
        let Some(host) = &self.host else { return Ok(()) };
        let (done, size) = (self.cache.uncommitted(*sequence)?.start, self.cache.layout().block_tokens);
        let ends = (done + size..prompt.tokens().len()).step_by(size);
        let blocks = Vec::from_iter(ends.map_while(|end| host.get(&prompt.prefix(end)).map(Vec::as_slice)));
        if blocks.is_empty() {
            return Ok(());
        }
        let (packed, tokens) = (self.gpu.upload(&blocks.concat())?, blocks.len() * size);
        self.reserve(*sequence, tokens)?;
        let ids = self.gpu.upload(&self.cache.blocks(*sequence)?[done / size..])?;
        self.cache.scatter(&packed, &ids)?;
        self.restored_tokens += tokens;
        self.cache.commit(*sequence, done + tokens)
    }

    fn read(&self, ids: &CudaView<u32>) -> Result<Vec<u32>> {
        let mut packed = self.gpu.uninit(ids.len() * self.cache.layout().block_items())?;
        self.cache.gather(ids, &mut packed)?;
        self.gpu.download(&packed)
    }
}

fn chats() -> VecDeque<Chat> {
    let mut rng = StdRng::seed_from_u64(0);
    let mut message =
        || Vec::from_iter((0..rng.random_range(8..=LONGEST_MESSAGE)).map(|_| rng.random_range(0..50_000)));
    VecDeque::from_iter((0..CHATS).map(|number| Chat {
        tenant: ["north", "south"][number % 2],
        tokens: Vec::from_iter(0..SYSTEM_PROMPT as u32),
        messages: VecDeque::from_iter((0..TURNS).map(|_| message())),
    }))
}

fn main() -> Result<()> {
    println!("running on {}", warpkit_sim::install_if_no_gpu());
    let gpu = Gpu::new(0)?;
    let mut transcripts = Vec::new();
    for (name, offloads) in [("without offloading", false), ("with offloading", true)] {
        let mut engine = Engine::new(&gpu, offloads)?;
        transcripts.push(engine.serve(chats())?);
        let stats = engine.cache.stats();
        let restored = engine.restored_tokens as f64 / stats.prompt_tokens as f64;
        println!(
            "{name:18}  hit rate {:.1}% of {} prompt tokens ({:.1}% from the host), {} evictions",
            100.0 * (stats.hit_rate() + restored),
            stats.prompt_tokens,
            100.0 * restored,
            stats.evictions
        );
    }
    assert_eq!(transcripts[0], transcripts[1]);
    println!("{TURNS} turns of {CHATS} chats each time, and every block held the right keys and values");
    Ok(())
}
