//! Routes tokens to experts, and then orders them by expert with a sort and a scan, as a grouped matrix product wants.

use rand::prelude::*;
use warpkit::{Bins, Gpu, Op, Order, Result, Routing, Scan, rows};

const TOKENS: usize = 200;
const EXPERTS: usize = 16;
const K: usize = 4;

fn main() -> Result<()> {
    println!("running on {}", warpkit_sim::install_if_no_gpu());
    let (gpu, mut rng) = (Gpu::new(0)?, StdRng::seed_from_u64(0));
    let logits = gpu.upload(&Vec::from_iter((0..TOKENS * EXPERTS).map(|_| rng.random_range(-3.0..3.0f32))))?;

    // Route number i belongs to token i / K. The sort is stable, so each expert's tokens stay in order.
    let routes = gpu.route(rows(&logits, EXPERTS), Routing::sigmoid(K).groups(4, 2).renormalized())?;
    let by_expert = gpu.argsort(&routes.experts, Order::ASCENDING)?;

    // Count each expert's routes, and scan the counts for where each expert's begin.
    let counts = gpu.histogram(&routes.experts, Bins::integers(EXPERTS))?;
    let starts = gpu.scan(&counts, Scan::exclusive(Op::Sum))?;

    let (experts, order) = (gpu.download(&routes.experts)?, gpu.download(&by_expert.indices)?);
    for (expert, (start, count)) in (0..).zip(gpu.download(&starts)?.into_iter().zip(gpu.download(&counts)?)) {
        let its_routes = &order[start as usize..][..count as usize];
        assert_eq!(its_routes, Vec::from_iter((0..order.len() as u32).filter(|&at| experts[at as usize] == expert)));
        let tokens = Vec::from_iter(its_routes.iter().take(5).map(|route| route / K as u32));
        println!("expert {expert:2} has {count:2} tokens from place {start:3}, first {tokens:?}");
    }
    Ok(())
}
