//! Names the selections that NVRTC compiles, from the parts of `device/jit/select.cuh`.

use std::fmt;

use super::keep::Rule;
use crate::Result;
use crate::algorithms::common::sizes::{VECTOR_BYTES, widest_word};
use crate::algorithms::jit::{Declaration, Formula, Named};
use crate::call::Call;
use crate::runtime::Kernel;
use crate::runtime::abi::{COMPACT_MAX_THREADS, COMPUTED_ITEMS_BATCH, FusedSelectArguments, SelectArguments};

/// The bytes in the widest access that can move the items: it divides their size and every address.
fn word_bytes(select: &SelectArguments) -> u32 {
    widest_word(&[select.item_bytes.into(), select.items, select.kept.items, select.rejected.items], VECTOR_BYTES)
        as u32
}

/// Whether the results are indices, or items that the built-in kernels can move as one integer.
pub(super) fn has_plain_items(select: &SelectArguments) -> bool {
    select.item_bytes == 0 || select.item_bytes <= 8 && word_bytes(select) == select.item_bytes
}

/// `computed` gives the items, unless they are those of `select`.
pub(super) fn fused_kernel(
    call: &Call,
    rule: &Rule,
    computed: Option<&Formula>,
    select: &SelectArguments,
) -> Result<Kernel<FusedSelectArguments>> {
    let (predicate, condition) = match rule {
        Rule::Flags(_) => ("FlagsInBuffer<ByteFlags>", None),
        Rule::Bitmap(_) => ("FlagsInBuffer<Bitmap>", None),
        Rule::Where(expr) => {
            ("Satisfies<Condition>", Some(Named { name: "Condition", formula: &expr.formula, copies: 36 }))
        }
    };
    let computed = computed.map(|formula| Named { name: "Formula", formula, copies: COMPUTED_ITEMS_BATCH as usize });
    let word = word_bytes(select);
    let words = select.item_bytes / word;
    let items = fmt::from_fn(|f| match computed {
        Some(_) => write!(f, "ComputedItems<Formula, {word}, {words}>"),
        None if has_plain_items(select) => write!(f, "ItemsOrIndices"),
        None => write!(f, "ItemsOfWords<{word}, {words}>"),
    });
    let declaration = Declaration { name: "select_where", header: "jit/select", max_threads: COMPACT_MAX_THREADS };
    call.fused_kernel(declaration, &[condition, computed], format_args!("fused_select<{predicate}, {items}>"))
}
