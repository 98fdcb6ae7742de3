//! Breadth-first search of a graph whose degrees follow a power law. The host waits once a level, for the frontier's size.

use std::collections::VecDeque;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use warpkit::{Expr, Gpu, Order, Result, first};

const UNREACHED: u32 = u32::MAX;

/// In compressed sparse rows: the edges of vertex `v` lead to `targets[offsets[v]..offsets[v + 1]]`.
struct Graph {
    offsets: Vec<u32>,
    targets: Vec<u32>,
}

impl Graph {
    fn random(vertices: u32) -> Self {
        let mut rng = StdRng::seed_from_u64(0);
        let mut graph = Self { offsets: vec![0], targets: Vec::new() };
        for _ in 0..vertices {
            let degree = (1.0 / rng.random::<f64>()).min(f64::from(vertices) / 10.0) as usize;
            graph.targets.extend((0..degree).map(|_| rng.random_range(0..vertices)));
            graph.offsets.push(graph.targets.len() as u32);
        }
        graph
    }

    /// The depths before the search, which starts at vertex 0.
    fn initial_depths(&self) -> Vec<u32> {
        let mut depths = vec![UNREACHED; self.offsets.len() - 1];
        depths[0] = 0;
        depths
    }
}

fn on_the_card(gpu: &Gpu, graph: &Graph) -> Result<Vec<u32>> {
    let (offsets, targets) = (gpu.upload(&graph.offsets)?, gpu.upload(&graph.targets)?);
    let mut depths = gpu.upload(&graph.initial_depths())?;
    let (mut found, mut size) = (gpu.upload(&[0u32])?, 1);

    for depth in 1.. {
        // Give each edge out of the frontier a place of its own, so that a hub is no burden to one thread.
        let frontier = found.slice(..size)?;
        let vertex = Expr::of(&frontier);
        let degrees = gpu.transform(Expr::gather(&offsets, vertex + 1, 0) - Expr::gather(&offsets, vertex, 0))?;
        let edges = gpu.expand(&degrees, targets.len())?;
        let source = Expr::gather(&frontier, Expr::of(&edges.owners), 0);
        let target = Expr::gather(&targets, Expr::gather(&offsets, source, 0) + Expr::of(&edges.ranks), 0);

        // The next frontier has each new vertex once.
        let mut new = gpu.select(first(target, &edges.count), Expr::gather(&depths, target, 0).eq(UNREACHED))?;
        gpu.sort(&mut new, Order::ASCENDING)?;
        let distinct = gpu.unique(&new)?;
        (found, size) = (distinct.items, gpu.download_one(&distinct.count)? as usize);
        if size == 0 {
            break;
        }
        gpu.scatter(&gpu.transform(Expr::scalar(depth).with_len(size))?, &found.slice(..size)?, &mut depths)?;
    }
    gpu.download(&depths)
}

fn on_the_cpu(graph: &Graph) -> Vec<u32> {
    let (mut depths, mut queue) = (graph.initial_depths(), VecDeque::from([0]));
    while let Some(vertex) = queue.pop_front() {
        for &target in &graph.targets[graph.offsets[vertex] as usize..graph.offsets[vertex + 1] as usize] {
            if depths[target as usize] == UNREACHED {
                depths[target as usize] = depths[vertex] + 1;
                queue.push_back(target as usize);
            }
        }
    }
    depths
}

fn main() -> Result<()> {
    let backend = warpkit_sim::install_if_no_gpu();
    println!("running on {backend}");
    let graph = Graph::random(if backend.is_simulator() { 3000 } else { 1_000_000 });

    let depths = on_the_card(&Gpu::new(0)?, &graph)?;
    assert!(depths == on_the_cpu(&graph), "the card and the CPU disagree");
    let reached = Vec::from_iter(depths.into_iter().filter(|&depth| depth != UNREACHED));
    let deepest = reached.iter().max().expect("the search reaches its start");
    println!("{} vertices are within {deepest} steps, each at the CPU's depth", reached.len());
    Ok(())
}
