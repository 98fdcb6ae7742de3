//! How much of a formula is inlined.
//!
//! Kernels unroll their loops, so one holds dozens of copies of its formula, and the time to compile it grows with
//! their instructions. A formula too large for that is called instead, which costs little beside its own arithmetic.

use super::formula::{Formula, Source, Step};
use super::function::Function;

/// The instructions that all the copies may have together. They take NVRTC about half a second.
const BUDGET: usize = 3000;
/// What a call is counted as. A function of more instructions is a long one.
const CALL: usize = 12;
/// What it takes to load an item or to find its place.
const OPERAND: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Inlining {
    Everything,
    /// The long functions are called.
    ShortFunctions,
    /// The whole formula is called, and it calls its long functions.
    Nothing,
}

impl Inlining {
    /// The most that fits the budget, in a kernel with so many copies of the formula.
    pub fn choose(formula: &Formula, copies: usize) -> Self {
        let instructions = |inlining: Self| formula.steps.iter().map(|step| inlining.instructions(step)).sum::<usize>();
        let fits = |inlining: &Self| copies * instructions(*inlining) <= BUDGET;
        [Self::Everything, Self::ShortFunctions].into_iter().find(fits).unwrap_or(Self::Nothing)
    }

    pub fn calls(self, function: Function) -> bool {
        self != Self::Everything && function.instructions() > CALL
    }

    fn instructions(self, Step { source, type_name }: Step) -> usize {
        let own = match source {
            Source::Function(function, _) if self.calls(function) => return CALL,
            Source::Function(function, _) => function.instructions(),
            Source::Scalar(_) | Source::Table(_) => return 0,
            Source::Items(_) | Source::PerRow(_) | Source::Place(_) => OPERAND,
        };
        match *type_name {
            "u64" | "i64" | "f64" => 2 * own,
            // These are converted to and from 32 bits at each step.
            "u8" | "i8" | "u16" | "i16" | "f16" | "bf16" => own + 2,
            _ => own,
        }
    }
}
