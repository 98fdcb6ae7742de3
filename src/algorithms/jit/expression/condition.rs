//! An expression as the rule of a selection.

use super::expr::Expr;
use super::source::Declaration;
use crate::call::Call;
use crate::runtime::Kernel;
use crate::runtime::abi::{COMPACT_MAX_THREADS, ExpressionArguments, SelectWhereArguments, Shape};
use crate::{Error, Result};

impl<'a> Expr<'a, bool> {
    /// The kernel that selects from a column of this shape, and the expression's part of its arguments.
    pub(crate) fn select_where(
        &self,
        call: &mut Call<'a>,
        shape: Shape,
    ) -> Result<(Kernel<SelectWhereArguments>, ExpressionArguments)> {
        let len = shape.longest as usize;
        self.formula.length(Some(len)).map_err(|error| match error {
            Error::WrongLength { what: "results", expected, .. } => {
                Error::WrongLength { what: "the condition", expected: len, actual: expected }
            }
            other => other,
        })?;
        let mut arguments = self.formula.bind(call, &shape, None)?;
        arguments.monoid.plan.shape = shape;
        let declaration = Declaration { header: "jit/select_where", max_threads: COMPACT_MAX_THREADS, copies: 36 };
        Ok((
            self.formula.kernel(call, "select_where", declaration, format_args!("select_satisfying<Formula>"))?,
            arguments,
        ))
    }
}
