use std::path::PathBuf;

use anyhow::Result;
use warpkit::{Buffer, Op};

use crate::array::{Array, Item, Rows};
use crate::input::AnyArray;
use crate::output::{Files, index_lines, words};

/// Reduces each row to one number
///
/// Without an output file it prints a line for each row.
#[derive(clap::Args)]
pub struct Arguments {
    /// An .npy file of integers or floats, or - for standard input
    pub input: PathBuf,
    /// What to compute
    #[arg(long)]
    op: Reduction,
    /// Write the results here
    #[arg(long, value_name = "OUT.npy")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Reduction {
    /// In the input's type, so integers wrap
    Sum,
    /// The least item, or the first NaN
    Min,
    /// The greatest item, or the first NaN
    Max,
    /// The first index of the min, as uint32
    Argmin,
    /// The first index of the max, as uint32
    Argmax,
}

impl AnyArray for Arguments {
    fn run<T: Item>(&self, array: Array<T>) -> Result<()> {
        let rows = Rows::upload(&array)?;
        let save_values = |op| {
            let values = rows.download(&rows.gpu.reduce(rows.input(), op)?, None)?;
            Files::default().add(self.out.as_deref(), &values)?.save_or_print(values.items.chunks(1).map(words))
        };
        let save_indices = |indices: Buffer<u32>| {
            let indices = rows.download(&indices, None)?;
            Files::default().add(self.out.as_deref(), &indices)?.save_or_print(index_lines(&indices))
        };
        match self.op {
            Reduction::Sum => save_values(Op::Sum),
            Reduction::Min => save_values(Op::Min),
            Reduction::Max => save_values(Op::Max),
            Reduction::Argmin => save_indices(rows.gpu.argmin(rows.input())?),
            Reduction::Argmax => save_indices(rows.gpu.argmax(rows.input())?),
        }
    }
}
