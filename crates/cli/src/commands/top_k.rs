use std::path::PathBuf;

use anyhow::{Result, ensure};
use warpkit::TopK;

use crate::array::{Array, Item, Rows};
use crate::input::AnyArray;
use crate::output::Files;

/// Finds the k largest items of each row, best first
///
/// Without an output file it prints a line of INDEX:VALUE for each row.
#[derive(clap::Args)]
pub struct Arguments {
    /// An .npy file of integers or floats, or - for standard input
    pub input: PathBuf,
    /// How many items to take from each row
    #[arg(short)]
    k: usize,
    /// Take the smallest items instead
    #[arg(long)]
    smallest: bool,
    /// Write the items here
    #[arg(long, value_name = "OUT.npy")]
    values: Option<PathBuf>,
    /// Write their indices here, as uint32
    #[arg(long, value_name = "OUT.npy")]
    indices: Option<PathBuf>,
}

impl AnyArray for Arguments {
    fn run<T: Item>(&self, array: Array<T>) -> Result<()> {
        let (rows, k) = (Rows::upload(&array)?, self.k);
        ensure!(k <= rows.columns, "k is {k}, but a row has only {} items", rows.columns);
        let top = rows.gpu.top_k(rows.input(), if self.smallest { TopK::smallest(k) } else { TopK::largest(k) })?;
        let (values, indices) = (rows.download(&top.values, Some(k))?, rows.download(&top.indices, Some(k))?);

        let word = |(index, value): (&u32, &T)| format!("{index}:{value:?}");
        let lines = indices.rows().zip(values.rows()).map(|(indices, values)| indices.iter().zip(values).map(word));
        let files = Files::default().add(self.values.as_deref(), &values)?.add(self.indices.as_deref(), &indices)?;
        files.save_or_print(lines)
    }
}
