//! Control flow, collectives and memory in correct kernels.

use crate::common::{Kernel, kernel};

const STORE: &str = "st.global.u32 [%mine], %r1;";

#[test]
fn lanes_that_loop_for_different_times_meet_again() {
    let body = "mov.u32 %r1, 0; mov.u32 %r2, 0;
        again: add.u32 %r1, %r1, %r2; add.u32 %r2, %r2, 1; setp.le.u32 %p1, %r2, %thread; @%p1 bra again;
        activemask.b32 %r3; popc.b32 %r3, %r3; shfl.sync.bfly.b32 %r1, %r1, 1, 31, -1; add.u32 %r1, %r1, %r3;";
    kernel(1, 96, &format!("{body} {STORE}")).writes(|thread| (0..=thread ^ 1).sum::<u32>() + 32);
}

#[test]
fn a_collective_waits_for_lanes_that_come_from_further_down() {
    let body = format!(
        "setp.lt.u32 %p1, %thread, 7; mov.u32 %r2, 1; @%p1 bra detour;
        join: redux.sync.add.u32 %r1, %r2, -1; {STORE} ret;
        detour: mov.u32 %r2, 100; bra join;"
    );
    kernel(1, 32, &body).writes(|_| 725);
}

#[test]
fn lanes_of_one_warp_can_take_turns_at_a_lock() {
    let body = "retry: atom.global.cas.b32 %r1, [%buffer], 0, 1; setp.ne.u32 %p1, %r1, 0; @%p1 bra retry;
        ld.volatile.u32 %r1, [%buffer+4]; add.u32 %r1, %r1, 1; st.volatile.u32 [%buffer+4], %r1;
        atom.global.exch.b32 %r1, [%buffer], 0;";
    assert_eq!(kernel(5, 40, body).run().unwrap()[..2], [0, 200]);
}

#[test]
fn collectives_follow_their_segments_and_masks() {
    let check = |body: &str, expected: fn(u32) -> u32| kernel(1, 32, &format!("{body} {STORE}")).writes(expected);
    check("shfl.sync.up.b32 %r1, %thread, 2, 0x1800, -1;", |lane| if lane % 8 < 2 { lane } else { lane - 2 });
    check("shfl.sync.down.b32 %r1|%p1, %thread, 3, 31, -1; selp.u32 %r1, %r1, 0, %p1;", |lane| {
        (lane + 3) * u32::from(lane < 29)
    });
    check("shfl.sync.idx.b32 %r1, %thread, 1, 0x101f, -1;", |lane| lane / 16 * 16 + 1);
    check("rem.u32 %r1, %thread, 4; match.any.sync.b32 %r1, %r1, -1;", |lane| 0x1111_1111 << (lane % 4));
    check("setp.lt.u32 %p1, %thread, 3; vote.sync.ballot.b32 %r1, !%p1, -1;", |_| !7);
    check("and.b32 %r2, %thread, 16; shl.b32 %r2, 0xffff, %r2; redux.sync.max.u32 %r1, %thread, %r2;", |lane| {
        lane | 15
    });
    check("mov.u32 %r1, %lanemask_le;", |lane| u32::MAX >> (31 - lane));
}

#[test]
fn both_sides_of_a_branch_can_synchronise_the_warp() {
    let body = format!(
        "setp.eq.u32 %p1, %thread, 9; @%p1 bra writer; bar.warp.sync -1; bra read;
        writer: st.shared.u32 [tile], 42; bar.warp.sync -1;
        read: ld.shared.u32 %r1, [tile]; {STORE}"
    );
    kernel(1, 32, &body).writes(|_| 42);
}

#[test]
fn barriers_reduce_predicates() {
    let body = "setp.lt.u32 %p1, %thread, 70; bar.red.popc.u32 %r1, 0, %p1;
        bar.red.and.pred %p2, 0, %p1; bar.red.or.pred %p3, 0, %p1; @%p2 add.u32 %r1, %r1, 100; @%p3 add.u32 %r1, %r1, 1000;";
    kernel(2, 100, &format!("{body} {STORE}")).writes(|_| 1070);
}

#[test]
fn blocks_of_a_cluster_share_memory() {
    let body = "st.shared.u32 [%slot], %r0; barrier.cluster.arrive; barrier.cluster.wait;
        cvt.u64.u32 %d1, %slot; cvta.shared.u64 %d1, %d1; xor.b32 %r2, %cluster_ctarank, 1; mapa.u64 %d1, %d1, %r2;
        ld.u32 %r1, [%d1]; barrier.cluster.arrive; barrier.cluster.wait;";
    kernel(8, 64, &format!("{body} {STORE}")).in_pairs().writes(|thread| thread ^ 64);
}

#[test]
fn an_mbarrier_waits_for_the_bytes_that_it_expects() {
    let body = "{ .shared .align 8 .b64 arrived; .reg .pred %is; .reg .b32 %peer, %to, %at;
        setp.eq.u32 %is, %tid.x, 0;
        @%is mbarrier.init.shared::cta.b64 [arrived], 1;
        @%is mbarrier.arrive.expect_tx.shared::cta.b64 _, [arrived], 256;
        fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;
        xor.b32 %peer, %cluster_ctarank, 1;
        mapa.shared::cluster.u32 %to, %slot, %peer; mapa.shared::cluster.u32 %at, arrived, %peer;
        st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [%to], %r0, [%at];
        WAIT: mbarrier.try_wait.parity.shared::cta.b64 %is, [arrived], 0; @!%is bra WAIT;
        ld.shared.u32 %r1, [%slot]; }";
    kernel(8, 64, &format!("{body} {STORE}")).in_pairs().writes(|thread| thread ^ 64);
}

#[test]
fn asynchronous_copies_land_only_when_waited_for() {
    let after = |wait: u32| {
        format!(
            "st.global.u32 [%mine], 5; st.shared.u32 [%slot], 1;
            cp.async.ca.shared.global [%slot], [%mine], 4; cp.async.commit_group; cp.async.commit_group;
            cp.async.wait_group {wait}; ld.shared.u32 %r1, [%slot]; {STORE}"
        )
    };
    kernel(1, 32, &after(2)).writes(|_| 1);
    kernel(1, 32, &after(1)).writes(|_| 5);
}

#[test]
fn narrow_and_vector_accesses_pack_and_extend() {
    let body =
        "st.global.v4.u8 [%buffer], {1, 2, 3, 0x1fe}; ld.global.v2.s16 {%r1, %r2}, [%buffer]; ld.s8 %d1, [%buffer+3];
        st.v2.u32 [%buffer+8], {%r1, %r2}; st.v2.u64 [%buffer+16], {%d1, 0x500000006};";
    assert_eq!(kernel(1, 1, body).run().unwrap()[..8], [0xfe03_0201, 0, 0x0201, 0xffff_fe03, !1, !0, 6, 5]);
}

#[test]
fn calls_tables_and_indirect_branches_work() {
    let prelude = ".const .align 4 .b8 table[12] = {10, 0, 0, 0, 20};
        .func (.param .b32 result) look_up(.param .b32 index) {
            .reg .b32 %r<2>; .reg .b64 %d<2>;
            ld.param.u32 %r1, [index]; mad.wide.u32 %d1, %r1, 4, table; ld.const.u32 %r1, [%d1];
            st.param.b32 [result], %r1; ret;
        }";
    let body = format!(
        "{{ .param .b32 in; .param .b32 out; st.param.b32 [in], %thread; call.uni (out), look_up, (in); ld.param.b32 %r1, [out]; }}
        cases: .branchtargets done, double, done; brx.idx %thread, cases;
        double: add.u32 %r1, %r1, %r1;
        done: {STORE}"
    );
    Kernel { prelude, ..kernel(1, 3, &body) }.writes(|thread| [10, 40, 0][thread as usize]);
}

#[test]
fn many_calls_need_no_more_registers_than_one() {
    let steps = String::from_iter((0..300).map(|at| format!("add.u32 %r{}, %r{at}, 1;", at + 1)));
    let prelude = format!(
        ".func (.param .b32 result) count_up(.param .b32 start) {{
            .reg .b32 %r<301>; ld.param.u32 %r0, [start]; {steps} st.param.b32 [result], %r300; ret;
        }}"
    );
    let call = "{ .param .b32 in; .param .b32 out; st.param.b32 [in], %r1; call.uni (out), count_up, (in); ld.param.b32 %r1, [out]; }";
    let body = format!("mov.u32 %r1, %thread; {} {STORE}", call.repeat(250));
    Kernel { prelude: &prelude, ..kernel(1, 2, &body) }.writes(|thread| thread + 300 * 250);
}

#[test]
fn fresh_shared_memory_is_garbage() {
    let words = kernel(1, 32, &format!("ld.shared.u32 %r1, [%slot]; {STORE}")).run().unwrap();
    assert!(words[..32].windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn the_order_is_shuffled_and_repeats_from_run_to_run() {
    let body = format!("atom.global.add.u32 %r1, [%buffer+4092], 1; {STORE}");
    let tickets = || std::thread::scope(|scope| scope.spawn(|| kernel(8, 64, &body).run().unwrap()).join().unwrap());
    let mut first = tickets();
    assert_eq!(first, tickets());
    assert!(!first[..512].is_sorted());
    first[..512].sort();
    assert!(first[..512].iter().copied().eq(0..512));
}
