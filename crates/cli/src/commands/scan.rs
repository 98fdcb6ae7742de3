use std::path::PathBuf;

use anyhow::Result;
use warpkit::{Op, Scan};

use crate::array::{Array, Item, Rows};
use crate::input::AnyArray;
use crate::output::{Files, words};

/// Computes the running sum of each row
///
/// Sums have the input's type, so integers wrap. Without an output file it prints each row's sums.
#[derive(clap::Args)]
pub struct Arguments {
    /// An .npy file of integers or floats, or - for standard input
    pub input: PathBuf,
    /// Leave each item out of its own sum, so that a row starts with 0
    #[arg(long)]
    exclusive: bool,
    /// Write the sums here
    #[arg(long, value_name = "OUT.npy")]
    out: Option<PathBuf>,
}

impl AnyArray for Arguments {
    fn run<T: Item>(&self, array: Array<T>) -> Result<()> {
        let rows = Rows::upload(&array)?;
        let scan = if self.exclusive { Scan::exclusive(Op::Sum) } else { Scan::inclusive(Op::Sum) };
        let sums = rows.download(&rows.gpu.scan(rows.input(), scan)?, Some(rows.columns))?;
        Files::default().add(self.out.as_deref(), &sums)?.save_or_print(sums.rows().map(words))
    }
}
