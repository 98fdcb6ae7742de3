//! How the prefix lookup slows down as the cache grows. It needs no GPU, and counts its own thread's CPU time.

use std::time::Duration;

use cpu_time::ThreadTime;
use rand::prelude::*;
use warpkit::Result;
use warpkit::kv_cache::{BlockManager, PrefixLayout, Prompt};

const BLOCK_TOKENS: usize = 16;
const LONGEST: usize = 32_768;
const RUNS: usize = 31;
const TOKENS_IN_A_RUN: usize = 1 << 22;

/// A full cache, and the prompts that fill it.
struct Cache {
    manager: BlockManager,
    prompts: Vec<Prompt>,
}

impl Cache {
    /// Commits the prompts `chunk` tokens at a time, in random turns. Small chunks scatter each prompt's blocks.
    fn new(blocks: usize, tokens: usize, chunk: usize, rng: &mut StdRng) -> Result<Self> {
        let count = blocks * BLOCK_TOKENS / tokens;
        let mut manager = BlockManager::new(PrefixLayout::new(1, 1, 1, blocks).max_sequences(count))?;
        let mut prompt = || Prompt::new(b"tenant", Vec::from_iter((0..tokens).map(|_| rng.random_range(0..150_000))));
        let prompts = Vec::from_iter((0..count).map(|_| prompt()));
        let mut sequences = prompts.iter().map(|prompt| manager.open(prompt)).collect::<Result<Vec<_>>>()?;
        for _ in 0..tokens / chunk {
            sequences.shuffle(rng);
            for &sequence in &sequences {
                let positions = manager.reserve(sequence, chunk, |_, _| unreachable!("nothing is forked"))?;
                manager.commit(sequence, positions.end)?;
            }
        }
        sequences.into_iter().try_for_each(|sequence| manager.release(sequence))?;
        Ok(Self { manager, prompts })
    }

    /// Looks up random prompts, and returns millions of tokens a second.
    fn run(&self, rng: &mut StdRng) -> f64 {
        let (tokens, mut time) = (self.prompts[0].tokens().len(), Duration::ZERO);
        for _ in 0..TOKENS_IN_A_RUN / LONGEST {
            // Prompts come fresh from a tokenizer. Fetching them from this list would time its size, not the cache's.
            let fresh = Vec::from_iter(self.prompts.choose_multiple(rng, LONGEST / tokens).cloned());
            let start = ThreadTime::now();
            fresh.iter().for_each(|prompt| assert_eq!(self.manager.lookup(prompt), tokens - BLOCK_TOKENS));
            time += start.elapsed();
        }
        TOKENS_IN_A_RUN as f64 / time.as_secs_f64() / 1e6
    }
}

fn median(runs: impl Iterator<Item = f64>) -> f64 {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by(f64::total_cmp);
    runs[runs.len() / 2]
}

fn main() -> Result<()> {
    println!("prefix lookup, all hits, in millions of tokens a second: the median of {RUNS} runs");
    println!("{:>6}  {:16} {:>12} {:>12} {:>6}", "tokens", "committed", "2^12 blocks", "2^20 blocks", "ratio");
    let mut rng = StdRng::seed_from_u64(0);
    for tokens in [512, LONGEST] {
        for (committed, chunk) in [("at once", tokens), ("block by block", BLOCK_TOKENS)] {
            let small = Cache::new(1 << 12, tokens, chunk, &mut rng)?;
            let large = Cache::new(1 << 20, tokens, chunk, &mut rng)?;
            // The two take turns, so that a busy machine slows both alike.
            let runs = Vec::from_iter((0..RUNS).map(|_| [small.run(&mut rng), large.run(&mut rng)]));
            let [small, large] = [0, 1].map(|which| median(runs.iter().map(|run| run[which])));
            println!("{tokens:6}  {committed:16} {small:12.0} {large:12.0} {:6.2}", small / large);
        }
    }
    Ok(())
}
