//! Sampling, against the fastest chains of SGLang's and FlashInfer's kernels.

use anyhow::{Result, ensure};
use warpkit::sampling::DrawOrder;
use warpkit::{Buffer, Gpu, Sampling, bf16, reference, rows};

use super::logits::{BATCHES, HARD, Logit, VOCABULARY, Work};
use crate::case::{Case, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

// As in `peers/request.cuh`.
pub const TEMPERATURE: f32 = 0.8;
const TOP_P: f32 = 0.9;
const MIN_P: f32 = 0.05;

/// What follows the temperature.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    None,
    /// After a top-k, unless the work's k is 0.
    TopP,
    MinP,
    Greedy,
    /// None, in a batch that does not declare a single pass. The others declare it where they can.
    Undeclared,
    TopPByRank,
}

impl Cut {
    fn family(self) -> &'static str {
        match self {
            Self::None => "sample_temperature",
            Self::TopP => "sample",
            Self::MinP => "sample_min_p",
            Self::Greedy => "sample_greedy",
            Self::Undeclared => "sample_undeclared",
            Self::TopPByRank => "sample_by_rank",
        }
    }

    fn request(self, seed: u64, k: usize) -> Sampling {
        let tempered = Sampling::new(seed).temperature(TEMPERATURE);
        match self {
            Self::None | Self::Undeclared => tempered,
            Self::TopPByRank => tempered.order(DrawOrder::Rank).top_p(TOP_P),
            Self::TopP => tempered.top_k(k).top_p(TOP_P),
            Self::MinP => tempered.min_p(MIN_P),
            Self::Greedy => Sampling::greedy(),
        }
    }
}

pub fn run(race: &Race) -> Result<()> {
    of_type::<f32>(race)?;
    of_type::<bf16>(race)
}

fn of_type<T: Logit>(race: &Race) -> Result<()> {
    for (cut, k, ratios) in [
        (Cut::None, 0, [1.1, 1.3, 2.3, 1.35]),
        (Cut::TopP, 50, [2.1, 2.1, 3.0, 2.3]),
        (Cut::TopP, 0, [1.3, 1.5, 2.2, 2.2]),
        (Cut::MinP, 0, [1.0; 4]),
    ] {
        for (count, ratio) in BATCHES.into_iter().zip(ratios) {
            sample::<T>(race, cut, Work::normal(count, VOCABULARY, k), Target::Peer(ratio))?;
            sample::<T>(race, cut, Work::real(count, k), Target::Peer(1.0))?;
        }
    }
    for work in BATCHES.map(|count| Work::normal(count, VOCABULARY, 0)) {
        argmax::<T>(race, work)?;
        sample::<T>(race, Cut::Greedy, work, Target::Within(1.2, work.name::<T>("sample_argmax")))?;
        sample::<T>(race, Cut::Undeclared, work, Target::Within(1.2, work.name::<T>(Cut::None.family())))?;
        sample::<T>(race, Cut::TopPByRank, work, Target::None)?;
    }
    for (values, label) in HARD {
        for normal in [1, 256].map(|count| Work::normal(count, VOCABULARY, 0)) {
            let target = Target::Within(3.0, normal.name::<T>("sample"));
            sample::<T>(race, Cut::TopP, Work { values: Some(values), label, ..normal }, target)?;
        }
    }
    Ok(())
}

fn sample<T: Logit>(race: &Race, cut: Cut, work: Work, target: Target) -> Result<()> {
    let Work { count, length, k, .. } = work;
    let has_peers = matches!(target, Target::Peer(_));
    race.case(work.name::<T>(cut.family()), target, (count * length * size_of::<T>(), 0), |case| {
        let logits = work.input::<T>(case)?;
        let requests = Vec::from_iter((0..count as u64).map(|seed| cut.request(seed, k)));
        let (mut slots, mut tokens) = (case.gpu.slots(&requests)?, case.gpu.zeros(count)?);
        let declares = cut != Cut::Undeclared && requests[0].is_single_pass();
        let mut step = |gpu: &Gpu, call, tokens: &mut Buffer<u32>| {
            let batch = if declares { slots.in_order().single_pass() } else { slots.in_order() };
            gpu.sample_into(rows(&logits.view(call), length), batch, tokens)
        };
        step(case.gpu, 0, &mut tokens)?;
        let expected = reference::sample(&case.gpu.download(&logits.view(0).slice(..length))?, &requests[0])?;
        ensure!(Some(case.gpu.download(&tokens)?[0] as usize) == expected, "the first token is wrong");
        case.ours(|gpu, call| step(gpu, call, &mut tokens))?;
        if has_peers { peers::<T>(case, cut, work) } else { Ok(()) }
    })
}

/// Only SGLang's softmax reads 16-bit logits. The others get them as `f32`, converted for free.
fn peers<T: Logit>(case: &mut Case, cut: Cut, work: Work) -> Result<()> {
    let Work { count, length, k, .. } = work;
    let (logits, wide) = (work.input::<T>(case)?, work.input::<f32>(case)?);
    let [probabilities, spare] = [case.gpu.zeros::<f32>(count * length)?, case.gpu.zeros(count * length)?];
    let (tokens, temperatures) = (case.gpu.zeros::<u32>(count)?, case.gpu.upload(&vec![TEMPERATURE; count])?);
    let problem = |logits| {
        let buffers = [logits, address(&probabilities), address(&tokens), address(&spare), 0, address(&temperatures)];
        Problem::new(&buffers, count, length).parameter(k)
    };
    let (of_logits, of_wide) = (|call| problem(logits.address(call)), |call| problem(wide.address(call)));

    if cut == Cut::None {
        case.peer("FlashInfer", "sampling::from_logits", of_wide)?;
        return if case.is_hopper()? { case.peer_chain("SGLang", &["sglang_sampling::draw"], of_wide) } else { Ok(()) };
    }
    let draw = if cut == Cut::MinP { "sampling::min_p" } else { "sampling::top_p" };
    case.peer_chain("FlashInfer", &["sampling::probabilities_f32", draw], of_wide)?;
    if case.is_hopper()? {
        let softmax = format!("sglang_sampling::softmax_{}", name_of::<T>());
        case.peer_chain("SGLang and FlashInfer", &[&softmax, if k > 0 { "cake::draw" } else { draw }], of_logits)?;
    }
    Ok(())
}

/// What a greedy request is held to.
fn argmax<T: Logit>(race: &Race, work: Work) -> Result<()> {
    let Work { count, length, .. } = work;
    race.case(work.name::<T>("sample_argmax"), Target::None, (count * length * size_of::<T>(), 0), |case| {
        let (logits, mut tokens) = (work.input::<T>(case)?, case.gpu.zeros::<u32>(count)?);
        case.ours(|gpu, call| gpu.argmax_into(rows(&logits.view(call), length), &mut tokens))
    })
}
