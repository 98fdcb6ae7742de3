#[path = "../../build/mirror/mod.rs"]
mod generator;

use generator::{Mirror, generate};

use crate::support::watched::assert_has;

fn mirror(text: &str) -> Result<Mirror, String> {
    generate([("a.cuh", text)])
}

fn struct_of(body: &str) -> Result<Mirror, String> {
    mirror(&format!("WARPKIT_MIRROR struct A {{\n{body}\n}};\n"))
}

#[test]
fn both_sides_assert_the_same_padded_layout() {
    let outer = "
        WARPKIT_MIRROR struct Outer {
          u8 flag;  // A comment may hold (anything); even {.
          Inner inner;
          Array<u32, 4> counts;
          u16 words[WORDS];
          const Array<f32, 2>* pairs;
          Array<Array<u8, WORDS>, 3> grid;
        };";
    let inner =
        "WARPKIT_MIRROR constexpr u32 WORDS = 3;\nWARPKIT_MIRROR struct Inner {\nconst void* items;\nu32 k;\n};";
    let Mirror { rust, cuda } = generate([("outer.cuh", outer), ("inner.cuh", inner)]).unwrap();

    assert_has(&rust, &["const WORDS: u32 = 3;", "size_of::<Inner>() == 16)", "size_of::<Outer>() == 72)"]);
    assert_has(&cuda, &["#include <inner.cuh>", "#include <outer.cuh>", "::Inner) == 16,", "::Outer) == 72,"]);
    let fields = [
        ("flag", "u8", 0),
        ("inner", "Inner", 8),
        ("counts", "[u32; 4]", 24),
        ("words", "[u16; WORDS as usize]", 40),
        ("pairs", "Address", 48),
        ("grid", "[[u8; WORDS as usize]; 3]", 56),
    ];
    for (name, kind, offset) in fields {
        assert_has(&rust, &[&format!("pub {name}: {kind},"), &format!("offset_of!(Outer, {name}) == {offset})")]);
        assert_has(&cuda, &[&format!("offsetof(warpkit::detail::Outer, {name}) == {offset},")]);
    }
}

#[test]
fn methods_are_skipped_however_they_are_indented() {
    let body = "u32 first;
        WARPKIT_FN u32 short_one() const { return first; }
        template <class T>
        WARPKIT_FN T long_one(u32 a,
        u32 b) const {
        u32 local;
        const auto inner = [&] {
        };
        }
        u32 last;";
    assert_has(&struct_of(body).unwrap().rust, &["struct A {\n    pub first: u32,\n    pub last: u32,\n}"]);
}

#[test]
fn a_member_that_cannot_be_read_is_refused_with_its_line() {
    let members = [
        "u32 a, b;",
        "u32 a; u32 b;",
        "u32 *a;",
        "u32* a, * b;",
        "u32 a = 1;",
        "u32 a{};",
        "u32 a : 3;",
        "u32 a[2][2];",
        "u32 a[N + 1];",
        "unsigned int a;",
        "alignas(16) u32 a;",
        "Vector<u32> a;",
        "void (*a)();",
        "union {",
        "#if SOMETHING",
        "u32 method() { return 0; }",
        "WARPKIT_FN u32 method();",
        "WARPKIT_FN u32 method() { return 0; } u32 a;",
    ];
    for member in members {
        assert_eq!(struct_of(member).unwrap_err(), format!("a.cuh:2: cannot mirror `{member}`"));
    }
    assert_has(&struct_of("bool a;").unwrap_err(), &["A::a", "`bool` is neither"]);
    assert_has(&struct_of("u32 a[UNMARKED];").unwrap_err(), &["A::a", "`UNMARKED` is no decimal number"]);
}

#[test]
fn a_mark_that_cannot_be_read_is_refused() {
    let texts = [
        "WARPKIT_MIRROR struct A : B {\nu32 a;\n};",
        "WARPKIT_MIRROR struct alignas(16) A {\nu32 a;\n};",
        "WARPKIT_MIRROR struct A { u32 a; };",
        "WARPKIT_MIRROR struct A {\n};",
        "WARPKIT_MIRROR struct A {\nu32 never_closed;",
        "WARPKIT_MIRROR enum A { B };",
        "template <class T> WARPKIT_MIRROR struct A {\nT a;\n};",
        "WARPKIT_MIRROR constexpr u32 A = 1, B = 2;",
        "WARPKIT_MIRROR constexpr u32 A =\n1;",
    ];
    for text in texts {
        assert_has(&mirror(text).unwrap_err(), &["a.cuh:1: cannot mirror"]);
    }
    assert_eq!(mirror("// Use WARPKIT_MIRROR.\n#define WARPKIT_MIRROR").unwrap().rust, "");
}
