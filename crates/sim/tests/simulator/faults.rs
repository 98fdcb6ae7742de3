//! Each check fires on a small faulty kernel.

use cudarc::driver::DevicePtr;
use warpkit_sim::{FaultKind, take_fault};

use crate::common::{Kernel, kernel, stream};

#[track_caller]
fn fails(kernel: Kernel, kind: FaultKind, phrases: &[&str]) {
    let fault = kernel.run().expect_err(kernel.body);
    assert_eq!(fault.kind(), kind, "{fault}");
    for phrase in ["kernel sample"].iter().chain(phrases) {
        assert!(fault.to_string().contains(phrase), "`{phrase}` is not in: {fault}");
    }
}

#[test]
fn a_store_past_the_end_names_its_block_thread_and_instruction() {
    let phrases = ["block [3, 0, 0]", "thread [255, 0, 0]", "st.global.u32 [%mine+4], 1", "offset 4096 of a 4096-byte"];
    fails(kernel(4, 256, "st.global.u32 [%mine+4], 1;"), FaultKind::OutOfBounds, &phrases);
}

#[test]
fn every_space_is_bounded() {
    for (body, phrase) in [
        ("ld.u32 %r1, [%mine+-4];", "offset -4"),
        ("ld.u32 %r1, [0];", "outside every allocation"),
        ("atom.global.add.u32 %r1, [%buffer+4096], 1;", "offset 4096"),
        ("st.shared.u32 [tile+1024], 1;", "shared memory"),
        ("st.shared.u32 [tile+-4], 1;", "offset -4"),
        (".local .align 4 .b8 frame[8]; st.local.u32 [frame+8], 1;", "local memory"),
        ("ld.param.u32 %r1, [buffer+8];", "parameter memory"),
        ("cp.async.ca.shared.global [tile], [%buffer+4096], 4;", "offset 4096"),
        ("cp.async.bulk.prefetch.L2.global [%buffer], 4112;", "4112 bytes"),
        ("mapa.shared::cluster.u32 %r1, %slot, 1; st.shared::cluster.u32 [%r1], 1;", "not in the cluster"),
    ] {
        fails(kernel(1, 1, body), FaultKind::OutOfBounds, &[phrase]);
    }
}

#[test]
fn a_vector_must_be_aligned_as_a_whole() {
    fails(kernel(1, 2, "ld.global.v2.u32 {%r1, %r2}, [%mine];"), FaultKind::Misaligned, &["thread [1, 0, 0]"]);
    fails(kernel(1, 1, "st.shared.u32 [tile+2], 1;"), FaultKind::Misaligned, &["4 bytes"]);
}

#[test]
fn freed_memory_stays_out_of_reach_and_the_fault_does_not_stick() {
    let (stream, kernel) = (stream(), kernel(1, 1, "st.global.u32 [%mine], 7;"));
    let function = kernel.load(&stream).unwrap();
    let stale = stream.alloc_zeros::<u32>(1).unwrap().device_ptr(&stream).0;
    let fresh = stream.alloc_zeros::<u32>(1).unwrap();

    assert!(kernel.launch(&stream, &function, stale).is_err());
    assert_eq!(take_fault().unwrap().kind(), FaultKind::UseAfterFree);
    kernel.launch(&stream, &function, fresh.device_ptr(&stream).0).unwrap();
    assert_eq!(stream.clone_dtoh(&fresh).unwrap(), [7]);
    assert!(take_fault().is_none());
}

#[test]
fn a_peer_block_must_be_running() {
    let touch_peer =
        "xor.b32 %r1, %block, 1; mapa.shared::cluster.u32 %r1, %slot, %r1; st.shared::cluster.u32 [%r1], 1;";
    let too_early = format!("{touch_peer} barrier.cluster.arrive; barrier.cluster.wait;");
    fails(kernel(2, 1, &too_early).in_pairs(), FaultKind::UseAfterFree, &["may not have started"]);
    let too_late = format!("barrier.cluster.arrive; barrier.cluster.wait; {touch_peer}");
    fails(kernel(2, 1, &too_late).in_pairs(), FaultKind::UseAfterFree, &["has exited"]);
}

#[test]
fn shared_memory_races_need_the_right_barrier() {
    let exchange = |distance: u32, first: &str, second: &str| {
        format!(
            "st.shared.u32 [%slot], %thread; {first}
            xor.b32 %r1, %thread, {distance}; mad.lo.u32 %r1, %r1, 4, tile; ld.shared.u32 %r2, [%r1]; {second}
            st.shared.u32 [%slot], 99; st.global.u32 [%mine], %r2;"
        )
    };
    let (warp, block) = ("bar.warp.sync -1;", "bar.sync 0;");
    for (distance, first, second) in [(1, "", warp), (1, warp, ""), (32, warp, block), (32, block, warp)] {
        fails(kernel(1, 64, &exchange(distance, first, second)), FaultKind::Race, &["no barrier"]);
    }
    kernel(1, 64, &exchange(1, warp, warp)).writes(|thread| thread ^ 1);
    kernel(1, 64, &exchange(32, block, block)).writes(|thread| thread ^ 32);
}

#[test]
fn writes_race_unless_they_agree_or_touch_different_bytes() {
    fails(kernel(1, 2, "st.shared.u32 [tile], %thread;"), FaultKind::Race, &["thread [0, 0, 0] wrote"]);
    fails(kernel(1, 64, "atom.shared.add.u32 %r1, [tile], 1; ld.shared.u32 %r1, [tile];"), FaultKind::Race, &[]);
    let read_back = "bar.sync 0; ld.shared.u32 %r1, [tile]; st.global.u32 [%mine], %r1;";
    kernel(1, 64, &format!("st.shared.u32 [tile], 5; {read_back}")).writes(|_| 5);
    kernel(1, 4, &format!("add.u32 %r1, tile, %thread; st.shared.u8 [%r1], %thread; {read_back}"))
        .writes(|_| 0x0302_0100);
}

#[test]
fn a_block_barrier_does_not_order_a_peer_block() {
    let body = "barrier.cluster.arrive; barrier.cluster.wait;
        st.shared.u32 [%slot], %block; bar.sync 0;
        xor.b32 %r1, %block, 1; mapa.shared::cluster.u32 %r1, %slot, %r1; ld.shared::cluster.u32 %r2, [%r1];
        barrier.cluster.arrive; barrier.cluster.wait;";
    fails(kernel(2, 1, body).in_pairs(), FaultKind::Race, &[]);
}

#[test]
fn barriers_and_collectives_need_all_their_threads() {
    for body in [
        "setp.lt.u32 %p1, %thread, 40; @%p1 bar.sync 0;",
        "setp.eq.u32 %p1, %thread, 5; @%p1 ret; shfl.sync.idx.b32 %r1, %thread, 0, 31, -1;",
        "setp.lt.u32 %p1, %thread, 16; @%p1 bar.warp.sync -1; bar.sync 0;",
        "vote.sync.ballot.b32 %r1, %p1, 0xffff;",
    ] {
        fails(kernel(1, 64, body), FaultKind::Divergence, &["block [0, 0, 0]"]);
    }
    let body = "setp.eq.u32 %p1, %block, 0; @%p1 ret; barrier.cluster.arrive; barrier.cluster.wait;";
    fails(kernel(2, 32, body).in_pairs(), FaultKind::Divergence, &["block [1, 0, 0]"]);
}

#[test]
fn an_endless_spin_is_a_deadlock() {
    let body = "spin: ld.volatile.global.u32 %r1, [%buffer]; setp.eq.u32 %p1, %r1, 0; @%p1 bra spin;";
    fails(kernel(1, 32, body), FaultKind::Deadlock, &["ld.volatile"]);
    fails(kernel(1, 1, "spin: bra spin;"), FaultKind::Deadlock, &["bra spin"]);
}

#[test]
fn blocks_neither_start_in_order_nor_are_all_resident() {
    let in_order = "spin: ld.acquire.gpu.u32 %r1, [%buffer]; setp.ne.u32 %p1, %r1, %block; @%p1 bra spin;
        red.global.add.u32 [%buffer], 1;";
    fails(kernel(64, 1, in_order), FaultKind::Deadlock, &["other blocks cannot start"]);
    assert_eq!(Kernel { is_cooperative: true, ..kernel(64, 1, in_order) }.run().unwrap()[0], 64);
}

#[test]
fn a_trap_names_its_thread() {
    fails(kernel(1, 64, "setp.eq.u32 %p1, %thread, 37; @%p1 trap;"), FaultKind::Trap, &["thread [37, 0, 0]"]);
}

#[test]
fn launches_keep_to_the_limits_of_the_card_and_the_kernel() {
    fails(kernel(0, 32, ""), FaultKind::InvalidLaunch, &["grid"]);
    fails(
        Kernel { directives: ".maxntid 64, 1, 1", ..kernel(1, 65, "") },
        FaultKind::InvalidLaunch,
        &["launch bounds"],
    );
    fails(Kernel { directives: ".reqnctapercluster 16", ..kernel(16, 1, "") }, FaultKind::InvalidLaunch, &["cluster"]);
    fails(kernel(3, 1, "").in_pairs(), FaultKind::InvalidLaunch, &["do not divide"]);
    fails(Kernel { is_cooperative: true, ..kernel(4096, 1024, "") }, FaultKind::InvalidLaunch, &["cooperative"]);
}

#[test]
fn unknown_ptx_is_quoted() {
    for instruction in ["frobnicate.u32 %r1, %r2", "add.sideways.u32 %r1, %r2, 1", "mov.u32 %r1, %r8", "call missing"] {
        fails(kernel(1, 1, &format!("{instruction};")), FaultKind::Unsupported, &[instruction]);
    }
}
