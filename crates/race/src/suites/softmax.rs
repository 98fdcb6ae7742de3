//! Softmax, against SGLang and FlashInfer.

use anyhow::{Result, ensure};
use warpkit::{Holds, bf16, rows};

use super::logits::{BATCHES, Logit, VOCABULARY};
use crate::case::{Values, name_of};
use crate::peers::{Problem, address};
use crate::race::Race;
use crate::results::Target;

pub fn run(race: &Race) -> Result<()> {
    let vocabularies = [VOCABULARY, 50_304].into_iter().flat_map(|length| BATCHES.map(|count| (count, length)));
    for (count, length) in vocabularies.chain([(32_768, 1024), (4096, 4096)]) {
        softmax::<f32>(race, count, length)?;
        softmax::<bf16>(race, count, length)?;
    }
    Ok(())
}

/// Into `f32`, which is all that the peers write.
fn softmax<T: Logit>(race: &Race, count: usize, length: usize) -> Result<()>
where
    f32: Holds<T>,
{
    let (item, items) = (name_of::<T>(), count * length);
    let traffic = (items * size_of::<T>(), items * size_of::<f32>());
    race.case(format!("softmax/{item}/{count}x{length}"), Target::Peer(1.0), traffic, |case| {
        let (input, mut output) = (case.input::<T>(Values::Normal, count, length)?, case.gpu.zeros::<f32>(items)?);
        case.ours(|gpu, call| gpu.softmax_into(rows(&input.view(call), length), &mut output))?;
        let (gpu, last_row) = (case.gpu, output.as_view().slice(items - length..));
        let ours = gpu.download(&last_row)?;

        let problem = |call| Problem::new(&[input.address(call), address(&output)], count, length);
        if item == "f32" {
            case.peer_chain("FlashInfer", &["sampling::softmax_f32"], problem)?;
        }
        if case.is_hopper()? {
            case.peer_chain("SGLang", &[&format!("sglang_sampling::softmax_{item}")], problem)?;
        }
        ensure!(
            ours.iter().zip(gpu.download(&last_row)?).all(|(a, b)| (a - b).abs() <= 1e-4 * b),
            "the last rows differ"
        );
        Ok(())
    })
}
