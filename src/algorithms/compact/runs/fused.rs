//! Launches the kernels of `device/jit/runs.cuh`, whose keys or values are an expression.

use std::fmt::{self, Display};

use crate::Result;
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::common::sizes::items_at_once;
use crate::algorithms::compact::plan::{Footprint, plan_compaction};
use crate::algorithms::jit::{Declaration, Formula, Items, Named};
use crate::call::Call;
use crate::runtime::abi::{COMPACT_FULL_SHARE, COMPACT_MAX_THREADS, FusedRunArguments, RunArguments, STAGING_BATCH};
use crate::types::element::Type;

/// A thread computes its share of the keys and the key before every eight. A short tile, and the runs' first keys, take
/// some more copies of the formula.
const KEY_COPIES: usize = COMPACT_FULL_SHARE as usize / 8 * 9 + 22;

/// A call whose arguments are checked, and lack only the keys and the values. A buffer of either is read as the
/// simplest expression, so that one kernel template serves.
pub(super) struct FusedRuns<'a> {
    pub call: Call<'a>,
    pub keys: Formula<'a>,
    pub key: Type,
    pub arguments: RunArguments,
}

impl<'a> FusedRuns<'a> {
    pub fn encode(self, bytes: Footprint) -> Result<()> {
        let keys = self.keys_type();
        self.launch("run_lengths", None, format_args!("fused_encode_runs<{keys}>"), bytes)
    }

    pub fn combine(self, values: Items<'a>, monoid: Monoid, is_reduction: bool, bytes: Footprint) -> Result<()> {
        let (keys, monoid_type) = (self.keys_type(), monoid.by_key_type(is_reduction));
        let copies = STAGING_BATCH as usize * items_at_once(monoid.total().bytes) as usize + 1;
        let body = format_args!("fused_combine_runs<{keys}, RunValues, {monoid_type}>");
        self.launch("by_key", Some((values.formula(monoid.item.bytes), copies)), body, bytes)
    }

    fn keys_type(&self) -> impl Display + use<> {
        let key = self.key;
        fmt::from_fn(move |f| write!(f, "ComputedKeys<RunKeys, {}, {}>", key.unsigned(), key.is_float()))
    }

    /// The values come with the number of their copies in the kernel.
    fn launch(
        self,
        name: &'static str,
        values: Option<(Formula<'a>, usize)>,
        body: fmt::Arguments,
        bytes: Footprint,
    ) -> Result<()> {
        let Self { mut call, keys, arguments: runs, .. } = self;
        let shape = runs.monoid.plan.shape;
        let mut arguments = FusedRunArguments { keys: keys.bind(&mut call, &shape)?, runs, ..Default::default() };
        let mut item = keys.bytes_read();
        if let Some((values, _)) = &values {
            arguments.values = values.bind(&mut call, &shape)?;
            item += values.bytes_read();
        }
        let formulas = [
            Some(Named { name: "RunKeys", formula: &keys, copies: KEY_COPIES }),
            values.as_ref().map(|(formula, copies)| Named { name: "RunValues", formula, copies: *copies }),
        ];
        let declaration = Declaration { name, header: "jit/runs", max_threads: COMPACT_MAX_THREADS };
        let kernel = call.fused_kernel(declaration, &formulas, body)?;
        let bytes = Footprint { share: COMPACT_FULL_SHARE, item: item.max(1), ..bytes };
        let launch;
        (launch, arguments.runs.monoid.plan) = plan_compaction(&mut call, &kernel, shape, bytes)?;
        // SAFETY: any values and results are as many as the keys, and the outputs say how much room they have.
        unsafe { call.launch(&kernel, launch, &arguments) }
    }
}
