//! The corners of the instruction set, against values worked out from the PTX manual.

use crate::common::kernel;

/// Each snippet leaves its result in `%r1`.
#[track_caller]
fn check(cases: &[(&str, u32)]) {
    for &(snippet, expected) in cases {
        kernel(1, 1, &format!("{snippet}; st.global.u32 [%mine], %r1;")).writes(|_| expected);
    }
}

#[test]
fn integers() {
    check(&[
        ("mul.hi.s32 %r1, -2, 0x40000001", !0),
        ("mul.hi.u64 %d1, -1, -1; cvt.u32.u64 %r1, %d1", !1),
        ("mad.wide.s32 %d1, -3, 4, 2; mov.b64 {_, %r1}, %d1", !0),
        ("mul24.lo.s32 %r1, 0x7fffffff, 2", !1),
        ("add.sat.s32 %r1, 0x7fffffff, 1", 0x7fff_ffff),
        ("div.s32 %r1, -7, 2", -3_i32 as u32),
        ("rem.s32 %r1, -7, 2", !0),
        ("min.s16x2 %r1, 0x0001ffff, 0x80000002", 0x8000_ffff),
        ("add.cc.u32 %r2, -1, 2; addc.u32 %r1, 10, 0", 11),
        ("sub.cc.u32 %r2, 1, 2; subc.u32 %r1, 10, 0", 9),
        ("dp4a.u32.s32 %r1, 0x010203ff, 0x010101ff, 1000", 751),
        ("add.u16 %h1, 0xffff, 2; cvt.u32.u16 %r1, %h1", 1),
        ("cvt.s32.s8 %r1, 0x180", 0xffff_ff80),
        ("cvt.sat.u8.s32 %r1, 300", 255),
        ("setp.lt.and.s32 %p1|%p2, 2, -1, 1; selp.u32 %r1, 5, 6, %p2", 5),
    ]);
}

#[test]
fn bit_fields() {
    check(&[
        ("shl.b32 %r1, 1, 32", 0),
        ("shr.s32 %r1, -8, 40", !0),
        ("shf.l.wrap.b32 %r1, 0x80000000, 1, 33", 3),
        ("shf.r.clamp.b32 %r1, 1, 2, 33", 2),
        ("bfe.s32 %r1, 0xf00, 8, 4", !0),
        ("bfe.s32 %r1, 0x80000000, 30, 8", !1),
        ("bfe.u32 %r1, 0xabcd, 4, 8", 0xbc),
        ("bfi.b32 %r1, 0xff5, 0xabcd, 4, 4", 0xab5d),
        ("bfind.s32 %r1, -5", 2),
        ("bfind.shiftamt.u32 %r1, 0", !0),
        ("fns.b32 %r1, 0xaaaaaaaa, 3, 2", 5),
        ("fns.b32 %r1, 0xaaaaaaaa, 2, -1", 1),
        ("prmt.b32 %r1, 0x33221180, 0x77665544, 0x8741", 0xff77_4411),
        ("lop3.b32 %r1, 0xf0, 0xcc, 0xaa, 0x1a", 0x1a),
        ("szext.wrap.s32 %r1, 0x1f, 37", !0),
        ("bmsk.clamp.b32 %r1, 30, 40", 0xc000_0000),
        ("brev.b32 %r1, 6", 0x6000_0000),
    ]);
}

#[test]
fn floats_round_as_told() {
    check(&[
        ("add.rp.f32 %r1, 1.0, 0f00000001", 0x3f80_0001),
        ("sub.rz.f32 %r1, 1.0, 0f00000001", 0x3f7f_ffff),
        ("sub.rm.f32 %r1, 1.0, 1.0", 0x8000_0000),
        ("mul.rz.f32 %r1, 0f7f7fffff, 2.0", 0x7f7f_ffff),
        ("div.rz.f32 %r1, 1.0, 3.0", 0x3eaa_aaaa),
        ("div.rp.f64 %d1, 1.0, 3.0; cvt.u32.u64 %r1, %d1", 0x5555_5556),
        ("add.ftz.f32 %r1, 0f00000001, 0f00000001", 0),
        ("fma.rn.sat.f32 %r1, 2.0, 2.0, 0.0", 0x3f80_0000),
        ("ex2.approx.ftz.f32 %r1, 3.0", 0x4100_0000),
        ("add.rn.f32x2 %d1, 0x3f80000000000000, 0x3f80000000000000; mov.b64 {_, %r1}, %d1", 0x4000_0000),
    ]);
}

#[test]
fn conversions() {
    check(&[
        ("cvt.rz.f32.u32 %r1, -1", 0x4f7f_ffff),
        // Rounding to a double first would make this a tie.
        ("cvt.rn.f32.u64 %r1, 0x8000008000000001", 0x5f00_0001),
        ("cvt.rni.s32.f32 %r1, 2.5", 2),
        ("cvt.rzi.u32.f32 %r1, -1.0", 0),
        ("cvt.rzi.s32.f32 %r1, 0f7fc00000", 0),
        ("cvt.rn.f16x2.f32 %r1, 65520.0, 0f33000001", 0x7c00_0001),
        ("cvt.rn.satfinite.f16x2.f32 %r1, 65520.0, -1.0", 0x7bff_bc00),
        ("cvt.rn.bf16x2.f32 %r1, 0f3f808000, 0f3f818000", 0x3f80_3f82),
        ("cvt.f32.f16 %r1, 0x8001", 0xb380_0000),
    ]);
}

#[test]
fn nan_and_signed_zero() {
    check(&[
        ("max.f32 %r1, 0fffc00000, 1.0", 0x3f80_0000),
        ("max.NaN.f32 %r1, 0fffc00000, 1.0", 0x7fff_ffff),
        ("min.f32 %r1, 0f00000000, 0f80000000", 0x8000_0000),
        ("max.f32 %r1, 1.0, 2.0, 4.0", 0x4080_0000),
        ("max.NaN.f16x2 %r1, 0x7e003c00, 0x3c004000", 0x7fff_4000),
        ("set.gtu.u32.bf16x2 %r1, 0x7fc03f80, 0x3f804000", 0xffff_0000),
        ("setp.lt.f16x2 %p1|%p2, 0x3c003c00, 0x40004000; and.pred %p1, %p1, %p2; selp.u32 %r1, 5, 6, %p1", 5),
        ("setp.ne.f32 %p1, 0f7fc00000, 1.0; selp.u32 %r1, 5, 6, %p1", 6),
    ]);
}
