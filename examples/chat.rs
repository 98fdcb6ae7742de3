//! Multi-turn chats over a prefix cache: each turn sends the whole conversation, and computes only what is new.
//!
//! A stand-in for the model gives each token keys and values that depend on everything before it, as attention's do.
//! Every turn checks that the blocks it was served hold exactly those.

use std::hash::{DefaultHasher, Hash, Hasher};

use rand::prelude::*;
use warpkit::cudarc::driver::CudaView;
use warpkit::memory::{PrefixCache, PrefixLayout, Sequence};
use warpkit::{Gpu, Result};

const CHATS: usize = 8;
const TURNS: usize = 60;
const CONTEXT: usize = 400;
const SYSTEM_PROMPT: std::ops::Range<u32> = 0..64;

struct Server {
    gpu: Gpu,
    cache: PrefixCache<u32>,
}

impl Server {
    /// Computes the sequence's uncommitted tokens. A real model would write them from its attention kernel.
    fn forward(&mut self, tenant: &str, sequence: Sequence) -> Result<()> {
        self.cache.update_tables()?;
        let (todo, layout) = (self.cache.uncommitted(sequence)?, self.cache.layout());
        let first = todo.start / layout.block_tokens;
        let ids = self.gpu.upload(&self.cache.blocks(sequence)?[first..])?;
        let mut packed = self.read(&ids.as_view())?;
        for (at, item) in model(tenant, self.cache.tokens(sequence)?, layout).filter(|(at, _)| todo.contains(&at.token))
        {
            packed[at.item - first * layout.block_items()] = item;
        }
        self.cache.scatter(&self.gpu.upload(&packed)?, &ids)?;
        self.cache.commit(sequence, todo.end)
    }

    /// Reads the whole sequence back through its block table on the device.
    fn check(&mut self, tenant: &str, sequence: Sequence) -> Result<()> {
        self.cache.update_tables()?;
        let layout = self.cache.layout();
        let row = sequence.row() * layout.table_width();
        let packed = self.read(&self.cache.tables().blocks.slice(row..row + self.cache.blocks(sequence)?.len()))?;
        for (at, item) in model(tenant, self.cache.tokens(sequence)?, layout) {
            assert_eq!(packed[at.item], item, "token {} has another's keys or values", at.token);
        }
        Ok(())
    }

    fn read(&self, ids: &CudaView<u32>) -> Result<Vec<u32>> {
        let mut packed = self.gpu.uninit(ids.len() * self.cache.layout().block_items())?;
        self.cache.gather(ids, &mut packed)?;
        self.gpu.download(&packed)
    }
}

/// A token's position, and that of one of its items among the sequence's gathered blocks.
struct Place {
    token: usize,
    item: usize,
}

/// One key and one value for each token and layer: a hash of the tenant and all the tokens so far.
fn model(tenant: &str, tokens: &[u32], layout: PrefixLayout) -> impl Iterator<Item = (Place, u32)> {
    let mut history = DefaultHasher::new();
    tenant.hash(&mut history);
    tokens.iter().enumerate().flat_map(move |(token, id)| {
        id.hash(&mut history);
        let (hash, size) = (history.finish() as u32, layout.block_tokens);
        let first = token / size * layout.block_items() + token % size;
        (0..2 * layout.layers).map(move |plane| (Place { token, item: first + plane * size }, hash ^ plane as u32))
    })
}

fn main() -> Result<()> {
    warpkit_sim::install_if_no_gpu();
    let gpu = Gpu::new(0)?;
    let layout = PrefixLayout::new(2, 1, 1, 80).max_sequences(4).max_tokens(2 * CONTEXT);
    let mut server = Server { cache: PrefixCache::new(&gpu, layout)?, gpu };
    let mut rng = StdRng::seed_from_u64(0);
    let mut chats = vec![Vec::from_iter(SYSTEM_PROMPT); CHATS];
    let mut blocks_in_use = 0;

    for _ in 0..TURNS {
        let number = rng.random_range(0..CHATS);
        let (chat, tenant) = (&mut chats[number], ["north", "south"][number % 2]);
        let mut words = || Vec::from_iter((0..rng.random_range(8..40)).map(|_| rng.random_range(0..50_000)));
        if chat.len() > CONTEXT {
            chat.truncate(SYSTEM_PROMPT.len());
        }

        // The prompt is the conversation so far and the user's new message.
        chat.extend(words());
        let first = server.cache.start(tenant.as_bytes(), chat)?;
        server.forward(tenant, first)?;

        // Two replies are drafted, and the user keeps the second.
        let second = server.cache.fork(first)?;
        for draft in [first, second] {
            server.cache.extend(draft, &words())?;
            server.forward(tenant, draft)?;
        }
        *chat = server.cache.tokens(second)?.to_vec();
        blocks_in_use += layout.blocks - server.cache.stats().free_blocks;
        for draft in [first, second] {
            server.check(tenant, draft)?;
            server.cache.release(draft)?;
        }
    }

    let stats = server.cache.stats();
    println!("{TURNS} turns of {CHATS} chats, and every block held the right keys and values");
    println!("hit rate     {:.1}% of {} prompt tokens", 100.0 * stats.hit_rate(), stats.prompt_tokens);
    println!(
        "utilisation  {:.1}% of {} blocks",
        100.0 * blocks_in_use as f64 / (TURNS * layout.blocks) as f64,
        layout.blocks
    );
    println!("evictions    {}", stats.evictions);
    Ok(())
}
