//! Sampling, against FlashInfer.

use anyhow::{Result, ensure};
use warpkit::{Sampling, bf16, reference, rows};

use super::logits::{BATCHES, HARD, Logit, VOCABULARY, Work};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

pub fn run(race: &Race) -> Result<()> {
    of_type::<f32>(race)?;
    of_type::<bf16>(race)
}

fn of_type<T: Logit>(race: &Race) -> Result<()> {
    for (k, ratio) in [(50, 10.0), (0, 3.0)] {
        for count in BATCHES {
            sample::<T>(race, Work::normal(count, VOCABULARY, k), Target::Peer(ratio))?;
            sample::<T>(race, Work::real(count, k), Target::Peer(ratio))?;
        }
    }
    for (values, label) in HARD {
        for normal in [1, 256].map(|count| Work::normal(count, VOCABULARY, 0)) {
            let target = Target::Within(3.0, normal.name::<T>("sample"));
            sample::<T>(race, Work { values: Some(values), label, ..normal }, target)?;
        }
    }
    Ok(())
}

/// At temperature 0.8 and top-p 0.9. FlashInfer takes only f32 logits, and its time leaves out any conversion.
fn sample<T: Logit>(race: &Race, work: Work, target: Target) -> Result<()> {
    let Work { count, length, k, .. } = work;
    let has_peers = !matches!(target, Target::Within(..));
    race.case(work.name::<T>("sample"), target, (count * length * size_of::<T>(), 0), |case| {
        let logits = work.input::<T>(case)?;
        let requests =
            Vec::from_iter((0..count as u64).map(|seed| Sampling::seeded(seed).temperature(0.8).top_k(k).top_p(0.9)));
        let (mut slots, mut tokens) = (case.gpu.slots(&requests)?, case.gpu.zeros(count)?);
        case.gpu.sample_into(rows(&logits.view(0), length), &mut slots, &mut tokens)?;
        let expected = reference::sample(&case.gpu.download(&logits.view(0).slice(..length))?, &requests[0])?;
        ensure!(Some(case.gpu.download(&tokens)?[0] as usize) == expected, "the first token is wrong");
        case.ours(|gpu, call| gpu.sample_into(rows(&logits.view(call), length), &mut slots, &mut tokens))?;
        if has_peers {
            let logits = work.input::<f32>(case)?;
            let (masked, probabilities) =
                (case.gpu.uninit::<f32>(count * length)?, case.gpu.uninit::<f32>(count * length)?);
            let buffers = |call| [logits.address(call), address(&tokens), address(&masked), address(&probabilities)];
            case.peer("FlashInfer", "top_k::sample_f32", |call| {
                Problem::new(&buffers(call), count, length).parameter(k)
            })?;
        }
        Ok(())
    })
}
