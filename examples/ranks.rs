//! Samples from a split vocabulary and sorts a split array, on 2 and on 4 ranks, and compares both with one card.
//!
//! With no argument the ranks are threads. With `nccl` they are processes that talk through NCCL and replay the sampler as a
//! graph, and in the end one of them is killed. They share the first card, which shows the answers but no link's speed.

use std::error::Error;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use rand::prelude::*;
use warpkit::ranks::{Group, NcclId, SampleOptions};
use warpkit::{Gpu, Order, Sampling, rows};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const VOCABULARY: usize = 3_000;
const KEYS: usize = 20_000;
const TIMEOUT: Duration = Duration::from_secs(60);
/// What a rank prints once it is only keeping busy.
const BUSY: &str = "busy";

fn main() -> Result {
    let arguments = Vec::from_iter(env::args().skip(1));
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => {
            println!("running on {}", warpkit_sim::install_if_no_gpu());
            [2, 4].into_iter().try_for_each(as_threads)
        }
        ["nccl"] => {
            // These make NCCL take ranks on one card for ranks on different machines. Leave them out on real ones.
            for (name, value) in [("NCCL_NET", "Socket"), ("NCCL_SOCKET_IFNAME", "lo"), ("NCCL_IB_DISABLE", "1")] {
                // SAFETY: there is no other thread yet.
                unsafe { env::set_var(name, value) };
            }
            [2, 4].into_iter().try_for_each(as_processes)?;
            kill_a_rank(3)
        }
        [task @ ("work" | "keep-busy"), rank, size] => {
            let (mut id, gpu) = (NcclId([0; 128]), Gpu::new(0)?);
            io::stdin().read_exact(&mut id.0)?;
            // SAFETY: this context has only the one stream.
            unsafe { gpu.stream().context().disable_event_tracking() };
            let group = Group::nccl(&gpu, id, rank.parse()?, size.parse()?, TIMEOUT)?;
            if *task == "work" { work(&group, true) } else { keep_busy(&group) }
        }
        _ => Err("usage: ranks [nccl]".into()),
    }
}

/// Uneven on purpose: later ranks hold more.
fn shard_of(group: &Group, len: usize) -> std::ops::Range<usize> {
    let start = |rank: usize| len * rank.pow(2) / group.size().pow(2);
    start(group.rank())..start(group.rank() + 1)
}

fn work(group: &Group, as_graph: bool) -> Result {
    sample(group, as_graph)?;
    sort(group)?;
    if group.rank() == 0 {
        println!("{} ranks sample and sort as one card does: {:?}", group.size(), group.traffic());
    }
    Ok(())
}

fn sample(group: &Group, as_graph: bool) -> Result {
    let (gpu, mut rng, columns) = (group.gpu(), StdRng::seed_from_u64(0), shard_of(group, VOCABULARY));
    let plain = Sampling::new(7).temperature(0.8).repetition_penalty(1.1);
    let requests = [plain, plain.top_k(50).top_p(0.9), plain.top_p(0.9)];
    let logits = Vec::from_iter((0..requests.len() * VOCABULARY).map(|_| rng.random_range(-8.0..8.0f32)));
    let shard = gpu.upload(&Vec::from_iter(logits.chunks(VOCABULARY).flat_map(|row| row[columns.clone()].to_vec())))?;

    let (logits, mut slots) = (gpu.upload(&logits)?, gpu.slots_with_history(&requests, VOCABULARY)?);
    let mut on_one_card = || gpu.download(&gpu.sample(rows(&logits, VOCABULARY), &mut slots)?);
    let expected = [on_one_card()?, on_one_card()?, on_one_card()?];

    let options = requests.iter().fold(SampleOptions::default().processors(), SampleOptions::allow);
    let plan = group.plan_sample::<f32>(requests.len(), columns.len(), options)?;
    let (mut slots, mut tokens) = (gpu.slots_with_history(&requests, VOCABULARY)?, gpu.zeros(requests.len())?);
    let mut graph = None;
    for expected in expected {
        let mut step = |_: &Gpu| plan.run(rows(&shard, columns.len()), &mut slots, &mut tokens);
        if as_graph && graph.is_none() {
            // SAFETY: the plan and the buffers outlive the graph.
            graph = Some(unsafe { gpu.capture(&mut step) }?);
        }
        graph.as_ref().map_or_else(|| step(gpu), |graph| graph.launch())?;
        group.wait()?;
        assert_eq!(gpu.download(&tokens)?, expected);
    }
    Ok(())
}

fn sort(group: &Group) -> Result {
    let (gpu, mut rng, mine) = (group.gpu(), StdRng::seed_from_u64(1), shard_of(group, KEYS));
    let keys = gpu.upload(&Vec::from_iter((0..KEYS).map(|_| rng.random_range(0..1_000u32))))?;
    let values = gpu.upload(&Vec::from_iter(0..KEYS as u32))?;

    let plan = group.plan_sort::<u32, u32>(mine.len(), Order::ASCENDING)?;
    let (mut sorted_keys, mut sorted_values) = (gpu.zeros(plan.share())?, gpu.zeros(plan.share())?);
    plan.run_pairs(&keys.slice(mine.clone())?, &values.slice(mine)?, &mut sorted_keys, &mut sorted_values)?;
    group.wait()?;

    let (mut all_keys, mut all_values) = (gpu.zeros(KEYS)?, gpu.zeros(KEYS)?);
    gpu.sort_pairs_into(&keys, &values, Order::ASCENDING, &mut all_keys, &mut all_values)?;
    let first = KEYS * group.rank() / group.size();
    assert_eq!(gpu.download(&sorted_keys)?, gpu.download(&all_keys)?[first..][..plan.share()]);
    assert_eq!(gpu.download(&sorted_values)?, gpu.download(&all_values)?[first..][..plan.share()]);
    Ok(())
}

/// Ends only with an error.
fn keep_busy(group: &Group) -> Result {
    let plan = group.plan_top_k::<f32>(1, 8, 1)?;
    let (gpu, mut announcement) = (group.gpu(), Some(BUSY));
    let (shard, mut value, mut index) = (gpu.zeros::<f32>(8)?, gpu.zeros(1)?, gpu.zeros(1)?);
    loop {
        plan.run(&shard, &mut value, &mut index)?;
        group.wait()?;
        announcement.take().inspect(|line| println!("{line}"));
    }
}

fn as_threads(size: usize) -> Result {
    let gpus = (0..size).map(|_| Gpu::new(0)).collect::<warpkit::Result<Vec<_>>>()?;
    thread::scope(|threads| {
        let groups = Group::in_process(&gpus, TIMEOUT)?;
        let ranks = Vec::from_iter(groups.into_iter().map(|group| threads.spawn(move || work(&group, false))));
        ranks.into_iter().try_for_each(|rank| rank.join().expect("a rank panicked"))
    })
}

fn start_ranks(task: &str, size: usize, output: fn() -> Stdio) -> Result<Vec<Child>> {
    let id = NcclId::new()?;
    let start = |rank: usize| {
        let mut command = Command::new(env::current_exe()?);
        command.args([task, &rank.to_string(), &size.to_string()]).env("NCCL_HOSTID", format!("rank-{rank}"));
        let mut child = command.stdin(Stdio::piped()).stdout(output()).spawn()?;
        child.stdin.take().ok_or("no pipe")?.write_all(&id.0)?;
        Ok(child)
    };
    (0..size).map(start).collect()
}

fn as_processes(size: usize) -> Result {
    for mut rank in start_ranks("work", size, Stdio::inherit)? {
        assert!(rank.wait()?.success());
    }
    Ok(())
}

fn kill_a_rank(size: usize) -> Result {
    let mut ranks = start_ranks("keep-busy", size, Stdio::piped)?;
    for rank in &mut ranks {
        let mut lines = BufReader::new(rank.stdout.as_mut().ok_or("no pipe")?).lines().map_while(io::Result::ok);
        assert!(lines.any(|line| line == BUSY));
    }
    ranks[1].kill()?;
    for (number, mut rank) in ranks.into_iter().enumerate() {
        let status = rank.wait()?;
        println!("rank {number} ended: {status}");
        assert!(number == 1 || status.code() == Some(1), "the others must end with an error");
    }
    Ok(())
}
