//! The sampler with its options on, against the plainer call that it builds on.

use anyhow::{Result, ensure};
use warpkit::sampling::Drafts;
use warpkit::{Buffer, Float, Gpu, History, Sampling, bf16, reference, rows};

use super::logits::{BATCHES, VOCABULARY};
use super::sampling::TEMPERATURE;
use crate::case::{Values, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

const TOP: usize = 20;

/// What the options have to work on.
#[derive(Clone, Copy)]
struct Load {
    label: &'static str,
    /// Distinct tokens in the prompt, evenly spread.
    prompt: usize,
    /// The mask's first word, and all its others.
    mask: (i32, i32),
    k: usize,
}

const USUAL: Load = Load { label: "normal", prompt: 1000, mask: (0x7777_7777, 0x7777_7777), k: 50 };
const HARD: [Load; 4] = [
    Load { label: "top_p_alone", k: 0, ..USUAL },
    Load { label: "narrow_mask", mask: (0b111, 0), ..USUAL },
    Load { label: "long_history", prompt: VOCABULARY / 8, ..USUAL },
    Load { label: "full_history", prompt: VOCABULARY, ..USUAL },
];

pub fn run(race: &Race) -> Result<()> {
    for (count, reports) in BATCHES.into_iter().flat_map(|count| [(count, false), (count, true)]) {
        sample::<f32>(race, count, USUAL, reports)?;
        sample::<bf16>(race, count, USUAL, reports)?;
    }
    for (load, count) in HARD.into_iter().flat_map(|load| [(load, 1), (load, 256)]) {
        sample::<f32>(race, count, load, false)?;
    }
    verify(race)
}

/// Chains of four drafts for 64 requests: against a plain step on as many rows, and against FlashInfer's softmax and its
/// rejection sampling, which makes no cut.
fn verify(race: &Race) -> Result<()> {
    let (requests, drafts) = (64, 4);
    let count = requests * (drafts + 1);
    let tempered = Sampling::new(0).temperature(TEMPERATURE);
    for (k, request) in [(50, tempered.top_k(50).top_p(0.9)), (0, tempered)] {
        let name = |algorithm| format!("{algorithm}/normal/f32/{count}x{VOCABULARY}/k{k}");
        for (algorithm, target) in [
            ("sample_drafts", Target::None),
            ("verify", Target::Within(1.3, name("sample_drafts"))),
            ("verify_by_rejection", Target::Peer(1.0)),
        ] {
            race.case(name(algorithm), target, (count * VOCABULARY * size_of::<f32>(), 0), |case| {
                let (gpu, logits) = (case.gpu, case.input::<f32>(Values::Normal, count, VOCABULARY)?);
                let mut slots = gpu.slots(&vec![request; count])?;

                // Each draft is drawn from another row than that of its node, so nearly all are rejected.
                let draft_logits = logits.view(0).slice(VOCABULARY..(1 + requests * drafts) * VOCABULARY);
                let mut drafters = gpu.slots(&vec![request.position(1); requests * drafts])?;
                let q = gpu.probabilities(rows(&draft_logits, VOCABULARY), &mut drafters)?;
                let guesses = gpu.sample(rows(&draft_logits, VOCABULARY), &mut drafters)?;

                let [mut tokens, mut accepted, mut counts] =
                    [gpu.zeros(count)?, gpu.zeros(count)?, gpu.zeros(requests)?];
                let mut step = |gpu: &Gpu, call, tokens: &mut Buffer<u32>| {
                    let (logits, chains) = (logits.view(call), Drafts::new(&guesses, drafts));
                    let chains = match algorithm {
                        "sample_drafts" => return gpu.sample_into(rows(&logits, VOCABULARY), &mut slots, tokens),
                        "verify" => chains,
                        _ => chains.probabilities(&q),
                    };
                    gpu.verify_into(rows(&logits, VOCABULARY), &mut slots, chains, tokens, &mut accepted, &mut counts)
                };
                step(gpu, 0, &mut tokens)?;
                let row = gpu.download(&logits.view(0).slice(..VOCABULARY))?;
                let expected = if algorithm == "verify_by_rejection" {
                    let (draft, q) = (gpu.download(&guesses)?[0] as usize, gpu.download(&q.slice(..VOCABULARY)?)?);
                    reference::accept_or_resample(&row, &request, Some((draft, &q)))?.1
                } else {
                    reference::sample(&row, &request)?
                };
                ensure!(Some(gpu.download(&tokens)?[0] as usize) == expected, "the first token is wrong");
                case.ours(|gpu, call| step(gpu, call, &mut tokens))?;
                if algorithm != "verify_by_rejection" {
                    return Ok(());
                }

                let (p, temperatures) = (gpu.zeros::<f32>(count * VOCABULARY)?, gpu.upload(&vec![TEMPERATURE; count])?);
                let [p_at, tokens_at, q_at, guesses_at] =
                    [address(&p), address(&tokens), address(&q), address(&guesses)];
                let problem = |call| {
                    let buffers = [logits.address(call), p_at, tokens_at, q_at, guesses_at, address(&temperatures)];
                    Problem::new(&buffers, count, VOCABULARY).parameter(drafts)
                };
                if case.is_hopper()? {
                    case.peer_chain(
                        "SGLang and FlashInfer",
                        &["sglang_sampling::softmax_f32", "sampling::verify"],
                        problem,
                    )?;
                }
                case.peer_chain("FlashInfer", &["sampling::probabilities_f32", "sampling::verify"], problem)
            })?;
        }
    }
    Ok(())
}

/// With a mask, a bias and every penalty, and with log-probabilities if it `reports`.
fn sample<T: Float>(race: &Race, count: usize, load: Load, reports: bool) -> Result<()> {
    let name = |algorithm, label| format!("{algorithm}/{label}/{}/{count}x{VOCABULARY}/k{}", name_of::<T>(), load.k);
    let algorithm = if reports { "sample_all_options" } else { "sample_adjusted" };
    let target = if load.label == USUAL.label { Target::Within(2.0, name("sample", "normal")) } else { Target::None };
    race.case(name(algorithm, load.label), target, (count * VOCABULARY * size_of::<T>(), 0), |case| {
        let (gpu, logits) = (case.gpu, case.input::<T>(Values::Normal, count, VOCABULARY)?);
        let request = Sampling::new(0).temperature(0.8).top_k(load.k).top_p(0.9);
        let request = request.repetition_penalty(1.1).frequency_penalty(0.2).presence_penalty(0.2);
        let prompt = Vec::from_iter((0..load.prompt).map(|index| (index * (VOCABULARY / load.prompt)) as u32));
        let history = History::of_prompt(&prompt).bias(&[(7, 2.0)]);
        let mut slots = gpu.slots_with_history(&vec![request; count], VOCABULARY)?;
        (0..count).try_for_each(|slot| gpu.set_history(&mut slots, slot, &history))?;
        let allowed = [vec![load.mask.0], vec![load.mask.1; VOCABULARY / 32 - 1]].concat();
        let (mask, mut tokens, mut chosen) =
            (gpu.upload(&allowed.repeat(count))?, gpu.zeros(count)?, gpu.zeros(count)?);
        let (mut top, mut top_tokens) = (gpu.zeros(count * TOP)?, gpu.zeros(count * TOP)?);

        gpu.sample_into(rows(&logits.view(0), VOCABULARY), slots.in_order().mask(&mask), &mut tokens)?;
        let row = gpu.download(&logits.view(0).slice(..VOCABULARY))?;
        let expected =
            reference::sample(&reference::adjust_logits(&row, &request, &history, Some(&allowed))?, &request)?;
        ensure!(Some(gpu.download(&tokens)?[0] as usize) == expected, "the first token is wrong");
        case.ours(|gpu, call| {
            let mut batch = slots.in_order().mask(&mask);
            if reports {
                batch = batch.log_probs(&mut chosen).top_log_probs(TOP, &mut top, &mut top_tokens);
            }
            gpu.sample_into(rows(&logits.view(call), VOCABULARY), batch, &mut tokens)
        })
    })
}
