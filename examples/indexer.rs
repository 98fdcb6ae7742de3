//! The indexer's step of a sparse attention, as one graph: each query picks its best tokens, as slots of a paged cache.
//! The graph is captured once, and replayed while the contexts grow.

use rand::prelude::*;
use warpkit::{Gpu, PageTable, Result, TopK, ragged_rows, reference};

const K: usize = 2048;
const PAGE_SIZE: usize = 64;
const MAX_CONTEXT: usize = 20_480;
const PAGES_EACH: usize = MAX_CONTEXT / PAGE_SIZE;
const PROMPT_LENGTHS: [i32; 3] = [2045, 6000, 20_000];
/// The middle request checks a draft, so it has two queries that share its pages.
const REQUEST_OF_QUERY: [i32; 4] = [0, 1, 1, 2];

fn main() -> Result<()> {
    println!("running on {}", warpkit_sim::install_if_no_gpu());
    let (gpu, mut rng) = (Gpu::new(0)?, StdRng::seed_from_u64(0));
    // SAFETY: this context has only the one stream.
    unsafe { gpu.stream().context().disable_event_tracking() };
    let queries = REQUEST_OF_QUERY.len();

    let mut pages = Vec::from_iter(0..(PROMPT_LENGTHS.len() * PAGES_EACH) as i32);
    pages.shuffle(&mut rng);
    let (block_table, request_of_query) = (gpu.upload(&pages)?, gpu.upload(&REQUEST_OF_QUERY)?);
    let (mut scores, mut lengths) = (gpu.zeros::<f32>(queries * MAX_CONTEXT)?, gpu.zeros::<i32>(queries)?);
    let mut slots = gpu.zeros::<i32>(queries * K)?;

    let table = PageTable::new(&block_table, PAGES_EACH, PAGE_SIZE).shared(&request_of_query);
    let step = |gpu: &Gpu| {
        gpu.top_k_indices_into(ragged_rows(&scores, MAX_CONTEXT, &lengths), TopK::largest(K).paged(table), &mut slots)
    };
    // SAFETY: the buffers outlive the graph.
    let graph = unsafe { gpu.capture(step) }?;

    for generated in [0, 2, 4] {
        // A model's indexer would write these. Its best scores are often the latest.
        let new_lengths = REQUEST_OF_QUERY.map(|request| PROMPT_LENGTHS[request as usize] + generated);
        let score = |at| rng.random_range(0.0..1.0) + (at % MAX_CONTEXT) as f32 / MAX_CONTEXT as f32;
        let new_scores = Vec::from_iter((0..queries * MAX_CONTEXT).map(score));
        gpu.stream().memcpy_htod(&new_lengths, &mut lengths)?;
        gpu.stream().memcpy_htod(&new_scores, &mut scores)?;
        graph.launch()?;

        for (query, picked) in gpu.download(&slots)?.chunks(K).enumerate() {
            let context = &new_scores[query * MAX_CONTEXT..][..new_lengths[query] as usize];
            assert_eq!(picked, on_the_cpu(context, &pages[REQUEST_OF_QUERY[query] as usize * PAGES_EACH..]));
            let count = picked.iter().filter(|&&slot| slot != -1).count();
            println!("query {query} attends to {count} of {:5} tokens, from slots {:?}", context.len(), &picked[..4]);
        }
    }
    Ok(())
}

fn on_the_cpu(scores: &[f32], pages: &[i32]) -> Vec<i32> {
    let mut best = reference::top_k(scores, K);
    best.sort_unstable();
    let slots = best.into_iter().map(|at| pages[at / PAGE_SIZE] * PAGE_SIZE as i32 + (at % PAGE_SIZE) as i32);
    slots.chain(std::iter::repeat(-1)).take(K).collect()
}
