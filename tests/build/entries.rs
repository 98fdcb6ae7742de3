#[path = "../../build/entries.rs"]
mod generator;

use generator::generate;

use crate::support::watched::assert_has;

#[test]
fn a_family_spans_modules_and_tries_exact_types_before_widths() {
    let narrow =
        "// Not WARPKIT_KERNEL(this.\nWARPKIT_KERNEL(sum_u16_u32, Sum, (1), f)\nWARPKIT_KERNEL(fill_4, Fill, (1), g)";
    let rust = generate([("narrow", narrow), ("floats", "WARPKIT_KERNEL(sum_f16_f32,\n    Sum, (1), f)")]).unwrap();
    let expected = r#"pub(crate) fn fill_4() -> Entry<abi::Fill> {
    Entry::new(&modules::NARROW, "fill_4")
}
pub(crate) fn sum(type_0: Type, type_1: Type) -> Entry<abi::Sum> {
    match [type_0, type_1] {
        [Type { name: "f16", .. }, Type { name: "f32", .. }] => Entry::new(&modules::FLOATS, "sum_f16_f32"),
        [Type { bytes: 2, .. }, Type { bytes: 4, .. }] => Entry::new(&modules::NARROW, "sum_u16_u32"),
        types => not_instantiated("sum", &types),
    }
}
"#;
    assert_eq!(rust, expected);
}

#[test]
fn a_line_that_does_not_fit_its_family_is_refused() {
    let cases = [
        ("WARPKIT_KERNEL(sum_u8, Sum, (1), f)", "`sum_u8` is defined twice"),
        ("WARPKIT_KERNEL(sum_u16, Other, (1), f)", "the same struct as `sum_u8`"),
        ("WARPKIT_KERNEL(sum_u8_u32, Sum, (1), f)", "as many types"),
        ("#define SUM WARPKIT_KERNEL(sum_u16, Sum, (1), f)", "must start its line"),
        ("WARPKIT_KERNEL(sum_##T, Sum, (1), f)", "spell out its name"),
    ];
    for (line, cause) in cases {
        let error = generate([("a", "WARPKIT_KERNEL(sum_u8, Sum, (1), f)"), ("b", line)]).unwrap_err();
        assert_has(&error, &["kernels/b.cu", cause]);
    }
}
