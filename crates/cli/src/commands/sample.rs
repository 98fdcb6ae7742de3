use std::path::PathBuf;

use anyhow::{Result, bail};
use warpkit::{Float, Sampling, bf16, f16};

use crate::array::{Array, Item, Rows, zeroed};
use crate::header::ElementType;
use crate::input::Input;
use crate::output::{Files, index_lines};

/// The most rows in one call. Their slots can take far more memory than their logits.
const BATCH_ROWS: usize = 4096;

/// Draws a token from each row of logits
///
/// The filters apply in the order below. Without an output file it prints a token for each row, or "none" for a row
/// that holds a NaN or no logit above -inf.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// An .npy file of floats, or - for standard input
    input: PathBuf,
    /// Divide the logits by this; 0 always picks the best token
    #[arg(long, value_name = "T", default_value_t = 1.0)]
    temperature: f32,
    /// Keep this many of the best tokens; 0 keeps all
    #[arg(short, default_value_t = 0)]
    k: usize,
    /// Keep the best tokens until their probabilities add up to this
    #[arg(long, value_name = "P", default_value_t = 1.0)]
    top_p: f32,
    /// Drop tokens whose probability is below this fraction of the best one's
    #[arg(long, value_name = "P", default_value_t = 0.0)]
    min_p: f32,
    /// Row r takes the seed S + r
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Write the tokens here, as uint32; 4294967295 is "none"
    #[arg(long, value_name = "OUT.npy")]
    out: Option<PathBuf>,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        let input = Input::open(&self.input)?;
        match input.header.element {
            ElementType::Bf16 => self.sample::<bf16>(input.into_array()?),
            ElementType::F16 => self.sample::<f16>(input.into_array()?),
            ElementType::F32 => self.sample::<f32>(input.into_array()?),
            ElementType::F64 => self.sample(rounded(input.into_array()?)?),
            _ => bail!("logits must be floats, but {} holds integers (dtype {})", input.name, input.header.dtype),
        }
    }

    fn sample<T: Item + Float>(&self, logits: Array<T>) -> Result<()> {
        let rows = Rows::upload(&logits)?;
        let request = |row: usize| {
            let seeded = Sampling::seeded(self.seed.wrapping_add(row as u64));
            seeded.temperature(self.temperature).top_k(self.k).top_p(self.top_p).min_p(self.min_p)
        };
        // This checks the options even if there are no rows.
        rows.gpu.slots(&[request(0)])?;
        let mut tokens = rows.gpu.uninit(rows.count)?;
        for first in (0..rows.count).step_by(BATCH_ROWS) {
            let batch = first..rows.count.min(first + BATCH_ROWS);
            let mut slots = rows.gpu.slots(&Vec::from_iter(batch.clone().map(request)))?;
            let mut all = tokens.as_view_mut();
            let mut drawn = all.slice_mut(batch.clone());
            rows.with_part(batch, |logits| rows.gpu.sample_into(logits, &mut slots, &mut drawn))?;
        }
        let tokens = rows.download(&tokens, None)?;
        Files::default().add(self.out.as_deref(), &tokens)?.save_or_print(index_lines(&tokens))
    }
}

fn rounded(Array { shape, items }: Array<f64>) -> Result<Array<f32>> {
    let mut floats = zeroed(items.len())?;
    floats.iter_mut().zip(items).for_each(|(float, item)| *float = item as f32);
    Ok(Array { shape, items: floats })
}
