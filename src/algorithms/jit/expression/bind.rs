//! Checks a formula's operands for one call, and finds its kernel.

use std::fmt;
use std::io::{Cursor, Write};

use super::formula::{Formula, Operand, Source};
use super::source::{Declaration, Named};
use crate::call::Call;
use crate::runtime::abi::{Address, ExpressionArguments, Mirrored, SHAPE_SEGMENTS, Shape};
use crate::runtime::{Kernel, MAX_CACHE_KEY};
use crate::types::element::Type;
use crate::{Error, Result};

/// Beyond any buffer, and far from overflowing a count of items.
const MAX_LENGTH: u64 = 1 << 44;

impl<'a> Formula<'a> {
    /// The formula's buffers and scalars, for a kernel. The shape must fit its [`length`](Self::length).
    pub(crate) fn bind(&self, call: &mut Call<'a>, shape: &Shape) -> Result<ExpressionArguments> {
        self.bind_in_place(call, shape, None)
    }

    /// The same, where `replaced` are the items of an in-place transform.
    pub(super) fn bind_in_place(
        &self,
        call: &mut Call<'a>,
        shape: &Shape,
        replaced: Option<(Address, Type)>,
    ) -> Result<ExpressionArguments> {
        let mut arguments = ExpressionArguments::default();
        arguments.monoid.plan.shape = *shape;
        for (slot, operand) in self.operands.iter().enumerate() {
            arguments.buffers[slot] = match operand {
                Operand::Items(buffer, _) => call.read(buffer)?,
                Operand::PerRow(values) => {
                    Error::check_length("a buffer of values per row", values.items(), shape.count as usize)?;
                    call.read(values)?
                }
                Operand::PerColumn(values) => {
                    let expected = "rows, not segments: use `Expr::gather` with `Expr::column`";
                    Error::check(
                        shape.kind != SHAPE_SEGMENTS,
                        "the shape of an expression with `per_column`",
                        expected,
                    )?;
                    Error::check_length("a buffer of values per column", values.items(), shape.longest as usize)?;
                    arguments.lengths[slot] = shape.longest;
                    call.read(values)?
                }
                Operand::Table(items) => {
                    arguments.lengths[slot] = items.items() as u64;
                    call.read(items)?
                }
                Operand::Replaced => {
                    // The closure may have smuggled its argument out, to a call with other results.
                    let mut uses = self.steps.iter().filter(|step| step.source == Source::Items(slot as u8));
                    let own = replaced.filter(|(_, item)| uses.all(|step| *step.type_name == item.name));
                    let (what, expected) = ("the items of an in-place transform", "used only in that transform");
                    own.ok_or(Error::InvalidArgument { what, expected })?.0
                }
                Operand::Length(_) => 0,
            };
        }
        arguments.scalars.iter_mut().zip(self.scalars.iter()).for_each(|(bits, scalar)| *bits = scalar.bits);
        Ok(arguments)
    }

    /// The one length of the buffers of items, and of `results` if there is a result for each.
    pub(crate) fn length(&self, results: Option<usize>) -> Result<usize> {
        self.within_limits?;
        let mut lengths = self.operands.iter().filter_map(|operand| match operand {
            Operand::Items(buffer, _) => Some(buffer.items()),
            Operand::Length(len) => Some(len),
            Operand::PerRow(_) | Operand::PerColumn(_) | Operand::Table(_) | Operand::Replaced => None,
        });
        let no_length = Error::InvalidArgument { what: "an expression without buffers", expected: "given `with_len`" };
        let len = lengths.next().or(results).ok_or(no_length)?;
        lengths.try_for_each(|other| Error::check_length("a buffer of the expression", other, len))?;
        Error::check_length("results", results.unwrap_or(len), len)?;
        Error::check_limit("an expression's length", len as u64, MAX_LENGTH).map(|()| len)
    }

    /// Refuses a formula that has a length of its own, other than `len`.
    pub(crate) fn check_length(&self, what: &'static str, len: usize) -> Result<()> {
        self.length(Some(len)).map(drop).map_err(|error| match error {
            Error::WrongLength { what: "results", expected, .. } => {
                Error::WrongLength { what, expected: len, actual: expected }
            }
            other => other,
        })
    }
}

impl Call<'_> {
    /// The kernel that runs `body`, which names the `formulas` that there are. It must determine all but the formulas'
    /// steps.
    pub(crate) fn fused_kernel<A: Mirrored>(
        &self,
        declaration: Declaration,
        formulas: &[Option<Named>],
        body: fmt::Arguments,
    ) -> Result<Kernel<A>> {
        let mut room = [0; MAX_CACHE_KEY];
        let cache_key = cache_key(&mut room, body, formulas);
        let source = |name: &str, arguments: &str| declaration.program(name, arguments, formulas, &body.to_string());
        self.generated_kernel(format_args!("{}_kernel", declaration.name), cache_key, "", source)
    }
}

/// Writes what tells a generated kernel from every other to `room`, so that finding it again allocates nothing.
pub(crate) fn cache_key<'k>(
    room: &'k mut [u8; MAX_CACHE_KEY],
    text: fmt::Arguments,
    formulas: &[Option<Named>],
) -> &'k [u8] {
    let mut key = Cursor::new(&mut room[..]);
    key.write_fmt(text)
        .and_then(|()| formulas.iter().flatten().try_for_each(|named| named.formula.write_cache_key(&mut key)))
        .expect("a cache key has room for the longest formulas");
    let len = key.position() as usize;
    &room[..len]
}
