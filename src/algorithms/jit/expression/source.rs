//! Writes a formula as the struct that `device/jit/evaluate.cuh` describes.

use super::formula::{Formula, Place, Source, Step};
use super::function::Function;
use super::inlining::Inlining;

/// What a generated kernel is declared with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Declaration {
    pub name: &'static str,
    /// Within `warpkit/device`, without its extension.
    pub header: &'static str,
    pub max_threads: u32,
}

/// A formula as one kernel holds it.
#[derive(Clone, Copy)]
pub(crate) struct Named<'a> {
    /// What the kernel's body calls its struct.
    pub name: &'static str,
    pub formula: &'a Formula<'a>,
    /// About how many copies of it the kernel's unrolled loops hold.
    pub copies: usize,
}

impl Declaration {
    /// A whole program, whose kernel `name` takes the struct `arguments` and runs `body`.
    pub(super) fn program(self, name: &str, arguments: &str, formulas: &[Option<Named>], body: &str) -> String {
        let Self { header, max_threads, .. } = self;
        // The formulas have equal shares of the kernel's budget of instructions.
        let shares = formulas.iter().flatten().count();
        let definitions =
            formulas.iter().flatten().map(|named| named.formula.definition(named.name, named.copies * shares));
        let definitions = String::from_iter(definitions);
        format!(
            "#include <warpkit/device/{header}.cuh>
{definitions}
using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL({name}, {arguments}, ({max_threads}), {body})
"
        )
    }
}

impl Formula<'_> {
    /// The struct `warpkit::detail::{name}`, for a kernel with so many copies of the formula.
    pub(crate) fn definition(&self, name: &str, copies: usize) -> String {
        let inlining = Inlining::choose(self, copies);
        let (mut members, mut loads, mut prefetches) = (String::new(), Vec::new(), String::new());
        let (mut parameters, mut items, mut steps) = (String::new(), String::new(), String::new());
        let mut result = (0, "");
        for (at, Step { source, type_name }) in self.steps.iter().enumerate() {
            let value = match source {
                Source::Items(slot) => {
                    let start = format!("a.buffer<{type_name}>({slot}) + at");
                    members += &format!(" Words<{type_name}, N> items{at};");
                    loads.push(format!("load_words<N>({start})"));
                    prefetches += &format!(" prefetch_to_l2({start}, count);");
                    parameters += &format!(", {type_name} item{at}");
                    items += &format!(", item_of<{type_name}, N>(operands.items{at}, i)");
                    format!("item{at}")
                }
                Source::PerRow(slot) => format!("a.buffer<{type_name}>({slot})[place.row]"),
                Source::Table(slot) => format!("a.table<{type_name}>({slot})"),
                Source::Scalar(slot) => format!("from_bits<{type_name}>(a.scalars[{slot}])"),
                Source::Place(Place::Index) => "place.index".into(),
                Source::Place(Place::Row) => "place.row".into(),
                Source::Place(Place::Column) => "place.column".into(),
                Source::Function(function, arguments) => {
                    let convert = if function.keeps_bits() { "" } else { "operations::operand" };
                    let arguments = arguments.iter().flatten().map(|step| format!("{convert}(v{step})"));
                    let (name, arguments) = (function.name(), Vec::from_iter(arguments).join(", "));
                    let target = if function.names_result() { format!("<{type_name}>") } else { String::new() };
                    let space = if inlining.calls(function) { "operations::called" } else { "operations" };
                    let convert = if function == Function::Zip { "" } else { type_name };
                    format!("{convert}({space}::{name}{target}({arguments}))")
                }
            };
            steps += &format!("    const auto v{at} = {value};\n");
            result = (at, *type_name);
        }
        let uses_rows = (self.steps.iter())
            .any(|step| matches!(step.source, Source::PerRow(_) | Source::Place(Place::Row | Place::Column)));
        let ((result, result_type), loads) = (result, loads.join(", "));
        let fields = self.steps.iter().filter(|step| matches!(step.source, Source::Function(Function::Zip, _))).count();
        let result_type = if fields > 0 { format!("Array<{result_type}, {fields}>") } else { result_type.into() };
        let is_called = inlining == Inlining::Nothing;
        let specifiers = if is_called { "WARPKIT_CALLED_FN" } else { "WARPKIT_FN" };
        format!(
            "
namespace warpkit::detail {{
struct {name} {{
  using Result = {result_type};
  static constexpr bool USES_ROWS = {uses_rows};
  static constexpr bool IS_CALLED = {is_called};

  template <u32 N>
  struct Operands {{{members} }};

  template <u32 N>
  WARPKIT_FN static Operands<N> fetch(const ExpressionArguments& a, u64 at) {{ return {{{loads}}}; }}

  WARPKIT_FN static void prefetch(const ExpressionArguments& a, u64 at, u32 count) {{{prefetches} }}

  {specifiers} static Result compute(const ExpressionArguments& a, Place place{parameters}) {{
{steps}    return v{result};
  }}

  template <u32 N>
  WARPKIT_FN static Result evaluate(const ExpressionArguments& a, const Operands<N>& operands, u32 i, Place place) {{
    return compute(a, place{items});
  }}
}};
}}
"
        )
    }
}
