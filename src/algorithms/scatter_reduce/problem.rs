//! A checked scatter-reduce, as both of its strategies take it.

use std::fmt::Arguments;
use std::io::{Cursor, Write};

use crate::Result;
use crate::algorithms::common::monoid::Monoid;
use crate::algorithms::elementwise::launch::launch_sequence;
use crate::call::Call;
use crate::runtime::Kernel;
use crate::runtime::abi::{SCATTER_REDUCE_THREADS, ScatterReduceArguments, Shape};
use crate::types::element::Type;

pub(super) struct Problem<'a> {
    pub call: Call<'a>,
    pub monoid: Monoid,
    /// The unsigned type of the indices' width.
    pub index: Type,
    /// Those of a first launch, less what its strategy adds. They fit the buffers that the call holds.
    pub arguments: ScatterReduceArguments,
    /// All of the results, as one segment. They may have more groups than an index can name.
    pub results: Shape,
}

impl Problem<'_> {
    /// The kernel `reduce_<header><Monoid, Result, more…>`.
    pub fn kernel(&self, header: &str, more: Arguments) -> Result<Kernel<ScatterReduceArguments>> {
        let (monoid, result) = (self.monoid.scan_type(), self.monoid.result_type());
        let body = format_args!("reduce_{header}<{monoid}, {result}{more}>");
        let mut cache_key = Cursor::new([0; 96]);
        cache_key.write_fmt(body).expect("the types have short names");
        let source = |name: &str, arguments: &str| {
            format!(
                "#include <warpkit/device/scatter_reduce/{header}.cuh>
using namespace warpkit;
using namespace warpkit::detail;
WARPKIT_KERNEL({name}, {arguments}, ({SCATTER_REDUCE_THREADS}), {body})
"
            )
        };
        self.call.generated_kernel(format_args!("scatter_reduce_{header}"), cache_key.get_ref(), "", source)
    }

    /// Gives every group the identity.
    pub fn clear_results(&self) -> Result<()> {
        let (address, bytes) = (self.arguments.monoid.results, self.monoid.result.bytes);
        // SAFETY: the shape is that of the results.
        unsafe { launch_sequence(&self.call, self.results, address, bytes, (self.monoid.result_identity(), 0)) }
    }
}
