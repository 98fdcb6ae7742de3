//! Top-k and sampling, against FlashInfer and the CUB that it bundles.

use anyhow::{Result, ensure};
use warpkit::{Float, Sampling, bf16, f16, reference, rows};

use crate::case::{Case, Input, Values, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

pub(super) const VOCABULARY: usize = 151_936;
pub(super) const BATCHES: [usize; 4] = [1, 8, 64, 256];
const HARD: [(Values, &str); 4] = [
    (Values::Ascending, "ascending"),
    (Values::Equal, "constant"),
    (Values::Masked, "masked"),
    (Values::Below(16), "tied"),
];
/// Rows longer than this take the CPU reference too long, and are checked against the peer.
const CHECKED_LENGTH: usize = 1 << 20;

/// The demo's file, which ends with distilgpt2's logits for four prompts, as `f16`.
const REAL_LOGITS: &[u8] = include_bytes!("../../../cli/data/logits.npy");
const REAL_VOCABULARY: usize = 50_257;
/// Its rows are padded with −∞, as engines pad theirs, so that each is aligned for the peers' vector loads.
const REAL_LENGTH: usize = REAL_VOCABULARY.next_multiple_of(64);

trait Logit: Float {
    const FROM_F32: fn(f32) -> Self;
}

impl Logit for f32 {
    const FROM_F32: fn(f32) -> Self = |logit| logit;
}

impl Logit for bf16 {
    const FROM_F32: fn(f32) -> Self = Self::from_f32;
}

#[derive(Clone, Copy)]
struct Work {
    count: usize,
    length: usize,
    k: usize,
    /// None for real logits.
    values: Option<Values>,
    label: &'static str,
}

impl Work {
    fn normal(count: usize, length: usize, k: usize) -> Self {
        Self { count, length, k, values: Some(Values::Normal), label: "normal" }
    }

    fn real(count: usize, k: usize) -> Self {
        Self { count, length: REAL_LENGTH, k, values: None, label: "real" }
    }

    fn input<T: Logit>(self, case: &Case) -> Result<Input<T>> {
        if let Some(values) = self.values {
            return case.input(values, self.count, self.length);
        }
        let (items, _) = REAL_LOGITS[REAL_LOGITS.len() - 4 * REAL_VOCABULARY * size_of::<f16>()..].as_chunks();
        let logit = |bytes: Option<&_>| bytes.map_or(f32::NEG_INFINITY, |&bytes| f16::from_le_bytes(bytes).into());
        let logits = items
            .chunks(REAL_VOCABULARY)
            .flat_map(|row| (0..REAL_LENGTH).map(move |at| T::FROM_F32(logit(row.get(at)))));
        case.upload(&Vec::from_iter(logits.cycle().take(self.count * self.length)))
    }

    fn name<T>(self, algorithm: &str) -> String {
        format!("{algorithm}/{}/{}/{}x{}/k{}", self.label, name_of::<T>(), self.count, self.length, self.k)
    }
}

pub fn run(race: &Race) -> Result<()> {
    of_type::<f32>(race)?;
    of_type::<bf16>(race)
}

fn of_type<T: Logit>(race: &Race) -> Result<()> {
    for count in BATCHES {
        top_k::<T>(race, Work::normal(count, VOCABULARY, 50), Target::Peer(1.8))?;
        top_k::<T>(race, Work::real(count, 50), Target::Peer(1.8))?;
    }
    for (count, length, k) in [
        (1, 131_072, 2048),
        (64, 131_072, 2048),
        (1024, 32_768, 2048),
        (256, 1_000_000, 100),
        (1, 1 << 24, 64),
        (1, 1 << 28, 64),
    ] {
        top_k::<T>(race, Work::normal(count, length, k), Target::Peer(1.3))?;
    }
    top_k::<T>(race, Work::normal(16_384, 256, 8), Target::Peer(10.0))?;
    for (k, ratio) in [(50, 10.0), (0, 3.0)] {
        for count in BATCHES {
            sample::<T>(race, Work::normal(count, VOCABULARY, k), Target::Peer(ratio))?;
            sample::<T>(race, Work::real(count, k), Target::Peer(ratio))?;
        }
    }
    for (values, label) in HARD {
        for (count, length, k) in [(1, VOCABULARY, 50), (256, VOCABULARY, 50), (1, 131_072, 2048), (64, 131_072, 2048)]
        {
            let normal = Work::normal(count, length, k);
            top_k::<T>(
                race,
                Work { values: Some(values), label, ..normal },
                Target::Within(3.0, normal.name::<T>("top_k")),
            )?;
        }
        for normal in [1, 256].map(|count| Work::normal(count, VOCABULARY, 0)) {
            sample::<T>(
                race,
                Work { values: Some(values), label, ..normal },
                Target::Within(3.0, normal.name::<T>("sample")),
            )?;
        }
    }
    Ok(())
}

fn top_k<T: Logit>(race: &Race, work: Work, target: Target) -> Result<()> {
    let (Work { count, length, k, .. }, item) = (work, name_of::<T>());
    let has_peers = !matches!(target, Target::Within(..));
    race.case(work.name::<T>("top_k"), target, (count * length * size_of::<T>(), 0), |case| {
        let input = work.input::<T>(case)?;
        let (mut values, mut indices) = (case.gpu.zeros::<T>(count * k)?, case.gpu.zeros::<u32>(count * k)?);
        case.ours(|gpu, call| gpu.top_k_into(rows(&input.view(call), length), k, &mut values, &mut indices))?;
        let (our_values, our_indices) = (case.gpu.download(&values)?, case.gpu.download(&indices)?);
        if length <= CHECKED_LENGTH {
            let expected = reference::top_k(&case.gpu.download(&input.view(0).slice((count - 1) * length..))?, k);
            ensure!(our_indices[(count - 1) * k..].iter().map(|&at| at as usize).eq(expected), "the last row is wrong");
        }
        if !has_peers {
            return Ok(());
        }

        let problem = |call| {
            Problem::new(&[input.address(call), address(&values), address(&indices)], count, length).parameter(k)
        };
        if length <= CHECKED_LENGTH {
            case.peer("FlashInfer", &format!("top_k::radix_{item}"), problem)?;
            for cluster in
                [1, 2, 4, 8, 101, 102, 104, 108].into_iter().filter(|&cluster| cluster % 100 == 1 || length >= 8192)
            {
                case.peer("FlashInfer", &format!("top_k::clusters_{item}"), |call| problem(call).variant(cluster))?;
            }
            case.peer("CUB", &format!("top_k::cub_rows_{item}"), problem)?;
        }
        if count == 1 {
            case.peer("CUB", &format!("top_k::cub_whole_{item}"), problem)?;
        }
        let mut theirs = case.gpu.download(&values)?;
        theirs.chunks_mut(k).for_each(|row| row.sort_by(|&a, &b| reference::compare(b, a)));
        ensure!(our_values == theirs, "CUB's values differ");
        Ok(())
    })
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
