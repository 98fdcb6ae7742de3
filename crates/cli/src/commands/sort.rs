use std::path::PathBuf;

use anyhow::Result;
use warpkit::Order;

use crate::array::{Array, Item, Rows};
use crate::input::AnyArray;
use crate::output::{Files, words};

/// Sorts each row, keeping equal items in their order
///
/// NaNs count as the largest items. Without an output file it prints each sorted row.
#[derive(clap::Args)]
pub struct Arguments {
    /// An .npy file of integers or floats, or - for standard input
    pub input: PathBuf,
    /// Put the largest items first
    #[arg(long)]
    descending: bool,
    /// Write the sorted items here
    #[arg(long, value_name = "OUT.npy")]
    values: Option<PathBuf>,
    /// Write where in its row each came from here, as uint32
    #[arg(long, value_name = "OUT.npy")]
    indices: Option<PathBuf>,
}

impl AnyArray for Arguments {
    fn run<T: Item>(&self, array: Array<T>) -> Result<()> {
        let rows = Rows::upload(&array)?;
        let sorted =
            rows.gpu.argsort(rows.input(), if self.descending { Order::DESCENDING } else { Order::ASCENDING })?;
        let values = rows.download(&sorted.keys, Some(rows.columns))?;
        let indices = rows.download(&sorted.indices, Some(rows.columns))?;
        let files = Files::default().add(self.values.as_deref(), &values)?.add(self.indices.as_deref(), &indices)?;
        files.save_or_print(values.rows().map(words))
    }
}
