//! Top-k and the k-th value, against SGLang, FlashInfer and the CUB that it bundles.

use anyhow::{Result, ensure};
use warpkit::{Order, Rank, TopK, bf16, reference, rows, segments};

use super::logits::{BATCHES, HARD, Logit, VOCABULARY, Work};
use crate::case::{Case, Values, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

/// Rows longer than this take the CPU reference too long, and are checked against the peer. Only CUB takes them.
const CHECKED_LENGTH: usize = 1 << 20;
const SGLANG_MAX_K: usize = 2048;
const SGLANG_LONGEST_REPEATABLE: usize = 1 << 20;
const CAKE_MAX_K: usize = 64;

/// What warpkit returns. No peer sorts, and SGLang gives only indices.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Sorted,
    Unsorted,
    Indices,
}

impl Form {
    fn family(self) -> &'static str {
        match self {
            Self::Sorted => "top_k",
            Self::Unsorted => "top_k_unsorted",
            Self::Indices => "top_k_indices",
        }
    }
}

pub fn run(race: &Race) -> Result<()> {
    of_type::<f32>(race)?;
    of_type::<bf16>(race)
}

fn of_type<T: Logit>(race: &Race) -> Result<()> {
    for (count, ratio) in BATCHES.into_iter().zip([1.0, 1.0, 1.2, 1.1]) {
        top_k::<T>(race, Form::Sorted, Work::normal(count, VOCABULARY, 50), Target::Peer(ratio))?;
        top_k::<T>(race, Form::Sorted, Work::real(count, 50), Target::Peer(ratio))?;
    }
    for (count, length, k) in [(256, 1_000_000, 100), (1, 1 << 24, 64), (1, 1 << 28, 64)] {
        top_k::<T>(race, Form::Sorted, Work::normal(count, length, k), Target::Peer(1.3))?;
    }
    for (count, length, k) in
        [(16_384, 256, 8), (1 << 20, 32, 4), (65_536, 256, 64), (65_536, 513, 8), (16_384, 1024, 16), (4096, 4096, 64)]
    {
        top_k::<T>(race, Form::Sorted, Work::normal(count, length, k), Target::Floor(1.0 / 3.0))?;
    }
    for (count, length, ratio) in [(1, 131_072, 1.0), (64, 8192, 1.0), (64, 131_072, 1.8), (1024, 32_768, 1.4)] {
        top_k::<T>(race, Form::Indices, Work::normal(count, length, 2048), Target::Peer(ratio))?;
        top_k::<T>(race, Form::Sorted, Work::normal(count, length, 2048), Target::None)?;
    }
    for k in [1 << 16, 1 << 20] {
        top_k::<T>(race, Form::Unsorted, Work::normal(1, 1 << 24, k), Target::Peer(1.3))?;
    }
    for (values, label) in HARD {
        for (form, count, length, k) in [
            (Form::Sorted, 1, VOCABULARY, 50),
            (Form::Sorted, 256, VOCABULARY, 50),
            (Form::Indices, 1, 131_072, 2048),
            (Form::Indices, 64, 131_072, 2048),
            (Form::Unsorted, 1, 1 << 24, 1 << 16),
            (Form::Sorted, 16_384, 256, 8),
        ] {
            let normal = Work::normal(count, length, k);
            let target = Target::Within(3.0, normal.name::<T>(form.family()));
            top_k::<T>(race, form, Work { values: Some(values), label, ..normal }, target)?;
        }
    }
    tiny_segments::<T>(race)?;
    [(1, 1 << 24), (64, VOCABULARY), (65_536, 256)]
        .into_iter()
        .try_for_each(|(count, length)| median::<T>(race, count, length))
}

fn top_k<T: Logit>(race: &Race, form: Form, work: Work, target: Target) -> Result<()> {
    let Work { count, length, k, .. } = work;
    let has_peers = matches!(target, Target::Peer(_) | Target::None);
    let written = count * k * (size_of::<u32>() + if form == Form::Indices { 0 } else { size_of::<T>() });
    race.case(work.name::<T>(form.family()), target, (count * length * size_of::<T>(), written), |case| {
        let input = work.input::<T>(case)?;
        let (mut values, mut indices) = (case.gpu.zeros::<T>(count * k)?, case.gpu.zeros::<u32>(count * k)?);
        case.ours(|gpu, call| {
            let view = input.view(call);
            match form {
                Form::Sorted => gpu.top_k_into(rows(&view, length), k, &mut values, &mut indices),
                Form::Unsorted => {
                    gpu.top_k_into(rows(&view, length), TopK::largest(k).unsorted(), &mut values, &mut indices)
                }
                Form::Indices => gpu.top_k_indices_into(rows(&view, length), k, &mut indices),
            }
        })?;
        if length <= CHECKED_LENGTH {
            let mut expected = reference::top_k(&case.gpu.download(&input.view(0).slice((count - 1) * length..))?, k);
            if form != Form::Sorted {
                expected.sort_unstable();
            }
            let ours = case.gpu.download(&indices.as_view().slice((count - 1) * k..))?;
            ensure!(ours.into_iter().map(|at| at as usize).eq(expected), "the last row is wrong");
        }
        if !has_peers {
            return Ok(());
        }

        let sorted_values = |case: &Case| -> Result<Vec<T>> {
            Ok(case.gpu.download(&case.gpu.argsort(rows(&values, k), Order::DESCENDING)?.keys)?)
        };
        let (ours, lengths) = (sorted_values(case)?, case.gpu.upload(&vec![length as u32; count])?);
        let buffers = |call| [input.address(call), address(&values), address(&indices), address(&lengths)];
        if size_of::<T>() == size_of::<f32>() && k <= CAKE_MAX_K && length <= VOCABULARY && case.is_hopper()? {
            cake(case, work)?;
        }
        peers::<T>(case, work, |call| Problem::new(&buffers(call), count, length).parameter(k))?;
        ensure!(form == Form::Indices || ours == sorted_values(case)?, "CUB's values differ");
        Ok(())
    })
}

/// The last to write the values is CUB, which is exact.
fn peers<T>(case: &mut Case, Work { count, length, k, .. }: Work, problem: impl Fn(usize) -> Problem) -> Result<()> {
    let item = name_of::<T>();
    // FlashInfer's clusters and SGLang read whole vectors.
    let is_aligned = (length * size_of::<T>()).is_multiple_of(16);
    if length <= CHECKED_LENGTH {
        case.peer("FlashInfer", &format!("top_k::radix_{item}"), &problem)?;
        let clusters = [1, 2, 4, 8, 101, 102, 104, 108];
        for cluster in clusters.into_iter().filter(|&cluster| is_aligned && (cluster % 100 == 1 || length >= 8192)) {
            case.peer("FlashInfer", &format!("top_k::clusters_{item}"), |call| problem(call).variant(cluster))?;
        }
        case.peer("CUB", &format!("top_k::cub_rows_{item}"), &problem)?;
    }
    if count == 1 {
        case.peer("CUB", &format!("top_k::cub_whole_{item}"), &problem)?;
    }
    if case.is_hopper()? && is_aligned && k <= SGLANG_MAX_K {
        for mode in ["fast", "exact", "repeatable"]
            .into_iter()
            .filter(|&mode| mode != "repeatable" || length <= SGLANG_LONGEST_REPEATABLE)
        {
            case.run(&format!("sglang_{mode}_{item}::plan"), problem(0))?;
            case.peer(&format!("SGLang, {mode}"), &format!("sglang_{mode}_{item}::top_k"), &problem)?;
        }
    }
    Ok(())
}

/// It takes only probabilities, which it is given for free.
fn cake(case: &mut Case, work: Work) -> Result<()> {
    let mut probabilities = work.input::<f32>(case)?;
    for copy in probabilities.copies_mut() {
        case.gpu.softmax_in_place(rows(copy, work.length))?;
    }
    let problem = |call| Problem::new(&[0, probabilities.address(call)], work.count, work.length).parameter(work.k);
    case.peer_chain("FlashInfer's cake", &["cake::top_k"], problem)
}

/// No peer takes offsets.
fn tiny_segments<T: Logit>(race: &Race) -> Result<()> {
    let (count, length, k) = (1 << 22, 4, 2);
    let traffic = (count * (length * size_of::<T>() + 4), count * k * (size_of::<T>() + 4));
    race.case(format!("top_k/segments/{}/{count}x{length}/k{k}", name_of::<T>()), Target::None, traffic, |case| {
        let input = case.input::<T>(Values::Normal, count, length)?;
        let offsets = case.gpu.upload(&Vec::from_iter((0..=count as u32).map(|segment| segment * length as u32)))?;
        let (mut values, mut indices) = (case.gpu.zeros::<T>(count * k)?, case.gpu.zeros::<u32>(count * k)?);
        case.ours(|gpu, call| gpu.top_k_into(segments(&input.view(call), &offsets), k, &mut values, &mut indices))?;
        let expected = reference::top_k(&case.gpu.download(&input.view(0).slice(..length))?, k);
        let ours = case.gpu.download(&indices.as_view().slice(..k))?;
        ensure!(ours.into_iter().map(|at| at as usize).eq(expected), "the first segment is wrong");
        Ok(())
    })
}

/// None of the peers has a k-th value.
fn median<T: Logit>(race: &Race, count: usize, length: usize) -> Result<()> {
    let name = format!("median/normal/{}/{count}x{length}", name_of::<T>());
    race.case(name, Target::None, (count * length * size_of::<T>(), 0), |case| {
        let input = case.input::<T>(Values::Normal, count, length)?;
        let (mut values, mut indices) = (case.gpu.zeros::<T>(count)?, case.gpu.zeros::<u32>(count)?);
        case.ours(|gpu, call| {
            gpu.kth_value_into(rows(&input.view(call), length), &[Rank::MEDIAN], &mut values, &mut indices)
        })?;
        let sorted = case.gpu.argsort(&input.view(0).slice(..length), Order::ASCENDING)?.indices;
        let middle = case.gpu.download(&sorted.as_view().slice((length - 1) / 2..length / 2 + 1))?[0];
        ensure!(case.gpu.download(&indices)?[0] == middle, "the first row's median is not its sort's");
        Ok(())
    })
}
