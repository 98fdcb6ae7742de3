//! From an [`Op`] and its types to the monoid that computes it, and to the kernels of that monoid.
//!
//! The monoids are those of `device/common/built_in_monoids.cuh`. They take the operator as data, so a few serve all:
//!
//! | Monoid | Computes |
//! |---|---|
//! | `Arithmetic` | Sums, products and the bitwise operators |
//! | `PlainSum` | Sums of four-byte items, in fewer instructions |
//! | `Greatest` | Maxima, and minima as the maxima of mirrored items |
//! | `ArgGreatest` | The same with the item's index, for reductions |

use std::fmt::{self, Display};

use super::sizes::Widths;
use crate::runtime::Entry;
use crate::runtime::abi::{self, AxisArguments, AxisScanArguments, MonoidArguments, RunArguments};
use crate::types::element::{Kind, Type};
use crate::types::op::bits_of;
use crate::{Error, Op, Result, Scan, bf16, f16, kernels};

/// An operator, with types that it is known to accept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Monoid {
    op: Op,
    pub item: Type,
    pub result: Type,
}

impl Monoid {
    pub fn new(op: Op, item: Type, result: Type) -> Result<Self> {
        let (monoid, is_arithmetic) = (Self { op, item, result }, matches!(op, Op::Sum | Op::Product));
        Error::check(is_arithmetic || item == result, "the operator", "a sum or a product, for a wider result")?;
        let is_bitwise = !is_arithmetic && !monoid.is_min_or_max();
        Error::check(!is_bitwise || !item.is_float(), "the items", "integers, for a bitwise operator")?;
        Ok(monoid)
    }

    fn is_min_or_max(self) -> bool {
        matches!(self.op, Op::Min | Op::Max)
    }

    fn is_plain_sum(self) -> bool {
        self.op == Op::Sum && self.item.bytes == 4 && self.item == self.result
    }

    /// Whether it is a sum or a product that accumulates in `f32`.
    pub fn is_arithmetic_in_f32(self) -> bool {
        !self.is_min_or_max() && self.total().is_float() && self.total().bytes == 4
    }

    /// The type that the items are accumulated in.
    pub fn total(self) -> Type {
        self.result.total()
    }

    /// A kernel's arguments, with those set that say how to combine items.
    pub fn arguments(self) -> MonoidArguments {
        let (order, all_ones) = (self.item.order(false), self.item.order(true).flip);
        // Xoring `mirror` onto the items reverses their order. For floats it is the sign, so NaN stays the greatest.
        let (least, mirror) = match self.item.kind {
            Kind::Float { infinity } => (order.sign | infinity, order.sign),
            _ => (order.sign, all_ones),
        };
        let one = match self.total().name {
            "f32" => bits_of(1f32),
            "f64" => bits_of(1f64),
            _ => 1,
        };
        let (op, identity, mirror) = match self.op {
            Op::Sum => (abi::OP_SUM, 0, 0),
            Op::Product => (abi::OP_PRODUCT, one, 0),
            Op::And => (abi::OP_AND, u64::MAX, 0),
            Op::Or => (abi::OP_OR, 0, 0),
            Op::Xor => (abi::OP_XOR, 0, 0),
            Op::Max => (0, least, 0),
            // The mirror is repeated for each item that a u64 holds.
            Op::Min => (0, least ^ mirror, mirror * (u64::MAX / all_ones)),
        };
        MonoidArguments { order, op, identity, mirror, result_bytes: self.result.bytes as u32, ..Default::default() }
    }

    /// [`arguments`](Self::arguments), and how `scan` starts.
    pub fn scan_arguments(self, scan: Scan<u64>) -> MonoidArguments {
        let arguments = self.arguments();
        let as_total = |bits| if self.is_min_or_max() { bits } else { self.result.total_bits(bits) };
        let initial = scan.initial.map_or(arguments.identity, as_total);
        MonoidArguments { initial, exclusive: scan.exclusive.into(), ..arguments }
    }
}

/// Reductions.
impl Monoid {
    pub fn reduce_widths(self) -> Widths {
        let index = if self.is_min_or_max() { size_of::<u64>() } else { 0 };
        Widths { item: self.item.bytes, total: self.total().bytes + index }
    }

    pub fn reduce_rows_kernel(self) -> Entry<MonoidArguments> {
        if self.is_min_or_max() {
            kernels::reduce_rows_greatest(self.item)
        } else if self.is_plain_sum() {
            kernels::reduce_rows_sum(self.item)
        } else {
            kernels::reduce_rows(self.item, self.total())
        }
    }

    pub fn reduce_segments_kernel(self) -> Entry<MonoidArguments> {
        if self.is_min_or_max() {
            kernels::reduce_segments_greatest(self.item)
        } else if self.is_plain_sum() {
            kernels::reduce_segments_sum(self.item)
        } else {
            kernels::reduce_segments(self.item, self.total())
        }
    }

    pub fn reduce_axis_kernel(self) -> Entry<AxisArguments> {
        if self.is_min_or_max() {
            kernels::reduce_axis_greatest(self.item)
        } else {
            kernels::reduce_axis(self.item, self.total())
        }
    }

    /// The C++ type, for a reduction that NVRTC compiles.
    pub fn reduce_type(self) -> impl Display {
        self.type_name("ArgGreatest")
    }
}

/// Scans.
impl Monoid {
    pub fn scan_widths(self) -> Widths {
        Widths { item: self.result.bytes, total: self.total().bytes }
    }

    pub fn scan_kernel(self) -> Entry<MonoidArguments> {
        if self.is_min_or_max() { kernels::scan_greatest(self.item) } else { kernels::scan(self.item, self.result) }
    }

    pub fn scan_rows_kernel(self) -> Entry<MonoidArguments> {
        if self.is_min_or_max() {
            kernels::scan_rows_greatest(self.item)
        } else {
            kernels::scan_rows(self.item, self.result)
        }
    }

    pub fn scan_axis_kernel(self) -> Entry<AxisScanArguments> {
        if self.is_min_or_max() {
            kernels::scan_axis_greatest(self.item)
        } else {
            kernels::scan_axis(self.item, self.total())
        }
    }

    /// The same for four neighbouring bytes at once, if there is such a kernel.
    pub fn scan_axis_bytes_kernel(self) -> Option<Entry<AxisScanArguments>> {
        let kernel = if self.is_min_or_max() { kernels::scan_axis_bytes_greatest } else { kernels::scan_axis_bytes };
        (self.result.bytes == 1 && self.op != Op::Product).then(kernel)
    }

    /// Whether `cuda/kernels/running_sum.cu` has kernels for this, which are quicker on a single segment.
    pub fn has_running_sum(self) -> bool {
        let types = (self.item.arithmetic(), self.result.arithmetic());
        self.op == Op::Sum && matches!(types, ("u8" | "u32", "u32") | ("u64", "u64") | ("f32", "f32"))
    }

    /// The running sum whose threads each have so many slots.
    pub fn running_sum_kernel(self, slots: u32) -> Entry<MonoidArguments> {
        match slots {
            abi::RUNNING_SUM_FEW_SLOTS => kernels::running_sum_few(self.item, self.result),
            abi::RUNNING_SUM_SOME_SLOTS => kernels::running_sum_some(self.item, self.result),
            abi::RUNNING_SUM_MANY_SLOTS => kernels::running_sum_many(self.item, self.result),
            _ => kernels::running_sum_most(self.item, self.result),
        }
    }

    /// The C++ type, for a scan that NVRTC compiles.
    pub fn scan_type(self) -> impl Display {
        self.type_name("Greatest")
    }

    fn type_name(self, for_min_or_max: &'static str) -> impl Display {
        fmt::from_fn(move |f| {
            if self.is_min_or_max() {
                write!(f, "{for_min_or_max}<{}>", self.item.unsigned())
            } else {
                write!(f, "Arithmetic<{}, {}>", self.item.arithmetic(), self.total().arithmetic())
            }
        })
    }
}

/// Scatter-reduce.
impl Monoid {
    /// The C++ type. Its kernels are all compiled by NVRTC, so a sum of any width can be a plain one.
    pub fn scatter_type(self) -> impl Display {
        self.plain_sum_or_scan_type(self.op == Op::Sum && self.item == self.total())
    }

    /// The C++ type that a total of the [`scatter_type`](Self::scatter_type) converts to.
    pub fn result_type(self) -> &'static str {
        if self.is_min_or_max() { self.result.unsigned() } else { self.result.arithmetic() }
    }

    /// The bits of the result of no items.
    pub fn result_identity(self) -> u64 {
        match (self.op, self.result.name) {
            (Op::Product, "f16") => bits_of(f16::ONE),
            (Op::Product, "bf16") => bits_of(bf16::ONE),
            _ => self.arguments().identity,
        }
    }
}

/// Runs of equal keys.
impl Monoid {
    /// This one can reduce too.
    pub fn scan_by_key_kernel(self) -> Entry<RunArguments> {
        if self.is_min_or_max() {
            kernels::by_key_greatest(self.item)
        } else {
            kernels::by_key(self.item, self.total())
        }
    }

    pub fn reduce_by_key_kernel(self) -> Entry<RunArguments> {
        if self.is_plain_sum() { kernels::by_key_sum(self.item) } else { self.scan_by_key_kernel() }
    }

    /// The C++ type, for a kernel that NVRTC compiles.
    pub fn by_key_type(self, is_reduction: bool) -> impl Display {
        self.plain_sum_or_scan_type(is_reduction && self.is_plain_sum())
    }

    fn plain_sum_or_scan_type(self, is_plain: bool) -> impl Display {
        fmt::from_fn(move |f| match is_plain {
            true => write!(f, "PlainSum<{}>", self.item.arithmetic()),
            false => self.scan_type().fmt(f),
        })
    }

    /// A reduction's kernel with a quarter of the items for each thread, if there is one.
    pub fn small_reduce_by_key_kernel(self) -> Option<Entry<RunArguments>> {
        self.is_plain_sum().then(|| kernels::by_key_sum_quarter(self.item))
    }
}
