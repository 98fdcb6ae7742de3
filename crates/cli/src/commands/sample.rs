use std::path::PathBuf;

use anyhow::{Result, bail};
use npyz::TypeChar;
use warpkit::{Float, Sampling, f16};

use crate::array::{Array, Item, Rows};
use crate::input::Input;
use crate::output::{Files, index_lines};

/// Draws a token from each row of logits
///
/// The filters apply in the order below. Without an output file it prints a token for each row, or "none" for a row
/// that holds a NaN or no logit above -inf.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Arguments {
    /// An .npy file of floats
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
        let input = Input::read(&self.input)?;
        match (input.element.type_char(), input.element.size_field()) {
            (TypeChar::Float, 2) => self.sample::<f16>(input.into_array()),
            (TypeChar::Float, 4) => self.sample::<f32>(input.into_array()),
            (TypeChar::Float, _) => {
                let Array { shape, items } = input.into_array::<f64>();
                self.sample(Array { shape, items: items.into_iter().map(|logit| logit as f32).collect() })
            }
            _ => bail!("logits must be floats, but {} holds integers (dtype {})", self.input.display(), input.element),
        }
    }

    fn sample<T: Item + Float>(&self, logits: Array<T>) -> Result<()> {
        let rows = Rows::upload(&logits)?;
        let request = |row: u64| {
            let seeded = Sampling::seeded(self.seed.wrapping_add(row));
            seeded.temperature(self.temperature).top_k(self.k).top_p(self.top_p).min_p(self.min_p)
        };
        // The spare slot has the options checked even if there are no rows.
        let mut slots = rows.gpu.slots(&Vec::from_iter((0..=rows.count as u64).map(request)))?;
        let tokens = rows.download(&rows.gpu.sample(rows.input(), &mut slots)?, None)?;
        Files::default().add(self.out.as_deref(), &tokens)?.save_or_print(index_lines(&tokens))
    }
}
