//! Writes a formula as the struct that `device/jit/expression.cuh` describes.

use super::formula::{Formula, Source, Step};

/// What a generated kernel is declared with.
#[derive(Clone, Copy, Debug)]
pub(super) struct Declaration {
    /// Within `warpkit/device`, without its extension.
    pub header: &'static str,
    pub max_threads: u32,
}

impl Formula<'_> {
    /// A whole program, whose kernel `name` takes the struct `arguments` and runs `body`.
    pub(super) fn program(&self, name: &str, arguments: &str, declaration: Declaration, body: &str) -> String {
        let Declaration { header, max_threads } = declaration;
        let (mut members, mut loads, mut prefetches, mut steps) =
            (String::new(), Vec::new(), String::new(), String::new());
        let mut result = (0, "");
        for (at, Step { source, type_name }) in self.steps.iter().enumerate() {
            let value = match source {
                Source::Items(slot) => {
                    let start = format!("a.buffer<{type_name}>({slot}) + at");
                    members += &format!(" Words<{type_name}, N> items{at};");
                    loads.push(format!("load_words<N>({start})"));
                    prefetches += &format!(" prefetch_to_l2({start}, count);");
                    format!("item_of<{type_name}, N>(operands.items{at}, i)")
                }
                Source::PerRow(slot) => format!("a.buffer<{type_name}>({slot})[place.row]"),
                Source::Scalar(slot) => format!("from_bits<{type_name}>(a.scalars[{slot}])"),
                Source::Place(field) => format!("place.{field}"),
                Source::Function(function, arguments) => {
                    let arguments = arguments.iter().flatten().map(|step| format!("operations::operand(v{step})"));
                    let target = if function == "cast" { format!("<{type_name}>") } else { String::new() };
                    format!("{type_name}(operations::{function}{target}({}))", Vec::from_iter(arguments).join(", "))
                }
            };
            steps += &format!("    const {type_name} v{at} = {value};\n");
            result = (at, type_name);
        }
        let uses_rows =
            self.steps.iter().any(|step| matches!(step.source, Source::PerRow(_) | Source::Place("row" | "column")));
        let ((result, result_type), loads) = (result, loads.join(", "));
        format!(
            "#include <warpkit/device/{header}.cuh>

using namespace warpkit;
using namespace warpkit::detail;

struct Formula {{
  using Result = {result_type};
  static constexpr bool USES_ROWS = {uses_rows};

  template <u32 N>
  struct Operands {{{members} }};

  template <u32 N>
  WARPKIT_FN static Operands<N> fetch(const ExpressionArguments& a, u64 at) {{ return {{{loads}}}; }}

  WARPKIT_FN static void prefetch(const ExpressionArguments& a, u64 at, u32 count) {{{prefetches} }}

  template <u32 N>
  WARPKIT_FN static Result evaluate(const ExpressionArguments& a, const Operands<N>& operands, u32 i, Place place) {{
{steps}    return v{result};
  }}
}};

WARPKIT_KERNEL({name}, {arguments}, ({max_threads}), {body})
"
        )
    }
}
