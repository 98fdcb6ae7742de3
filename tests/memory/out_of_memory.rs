//! A call that runs out of memory has written nothing, at whichever of its allocations that happens.

use warpkit::memory::{BuddyAllocator, Budget, Pool};
use warpkit::moe::{Aligned, Alignment, Routing};
use warpkit::sampling::Drafts;
use warpkit::{
    Buffer, Comparator, Error, Expr, Gpu, Keep, Op, Order, Result, Sampling, SortKey, axis, rows, segments,
    strided_rows,
};

use crate::support::gpu;
use crate::support::inputs::{Layout, Pattern, assert_same_bits, tuned};

const LEN: usize = 24_000;

/// Buffers of [`LEN`] items that a call may write.
struct Outputs {
    floats: Buffer<f32>,
    words: Buffer<u32>,
    more_words: Buffer<u32>,
}

/// Makes `call` under budgets that grow until it fits. Its buffers are from another pool, so only scratch counts.
#[track_caller]
fn check(gpu: &Gpu, mut call: impl FnMut(&Gpu, &mut Outputs) -> Result<()>) {
    let (floats, words) = (Pattern::Bell.items::<f32>(LEN, 1), Pattern::Bits.items::<u32>(LEN, 2));
    let upload_words = || gpu.upload(&words).unwrap();
    let mut outputs =
        Outputs { floats: gpu.upload(&floats).unwrap(), words: upload_words(), more_words: upload_words() };
    // The first budget is all taken, and each later one has room for a little more.
    for room in std::iter::successors(Some(0), |room| Some(room + room / 8 + 256)) {
        let allocator = BuddyAllocator::new(gpu.stream().context(), Budget::Bytes(256 + room)).unwrap();
        let tight = gpu.with_pool(&Pool::new(allocator).unwrap()).unwrap();
        let _taken = tight.uninit::<u8>(256).unwrap();
        match call(&tight, &mut outputs) {
            Ok(()) => return assert!(room > 0, "this call takes no scratch, so it tests nothing"),
            Err(error) => assert!(matches!(error, Error::OutOfMemory { .. }), "{error}"),
        }
        assert_same_bits(&gpu.download(&outputs.floats).unwrap(), &floats, room);
        assert_same_bits(&gpu.download(&outputs.words).unwrap(), &words, room);
        assert_same_bits(&gpu.download(&outputs.more_words).unwrap(), &words, room);
    }
}

kernel_tests! {
    fn sorts_write_nothing() {
        let gpu = gpu();
        let ragged = Layout::random_ragged_rows(&gpu, LEN / 8, 8);
        check(&gpu, |gpu, out| gpu.sort_pairs(&mut out.floats, &mut out.words, Order::ASCENDING));
        check(&gpu, |gpu, out| gpu.sort_pairs(strided_rows(&mut out.floats, 5, 8), &mut out.words, Order::ASCENDING));
        check(&gpu, |gpu, out| gpu.sort_pairs(ragged.cut(&mut out.floats), &mut out.words, Order::ASCENDING));
        check(&gpu, |gpu, Outputs { floats, words, more_words }| {
            gpu.argsort_columns_into(&*floats, Order::ASCENDING, &[SortKey::new(words, Order::ASCENDING)], more_words)
        });
        // SAFETY: the function only computes on its arguments.
        let less = unsafe { Comparator::<u32>::new("u32", "less", "bool less(u32 a, u32 b) { return a < b; }") };
        check(&gpu, |gpu, out| gpu.sort_by(ragged.cut(&mut out.words), &less));
    }

    fn selections_write_nothing() {
        let gpu = gpu();
        let (items, offsets) = (gpu.zeros::<f32>(LEN).unwrap(), gpu.upload(&[0, 9, LEN as u32]).unwrap());
        check(&gpu, |gpu, out| gpu.top_k_into(&items, LEN, &mut out.floats, &mut out.words));
        check(&gpu, |gpu, out| gpu.top_k_into(Expr::of(&items), LEN, &mut out.floats, &mut out.words));
        for k in [50, 500, LEN / 2] {
            check(&gpu, |gpu, Outputs { floats, words, .. }| {
                let (mut floats, mut words) = (floats.as_view_mut(), words.as_view_mut());
                gpu.top_k_into(segments(&items, &offsets), k, &mut floats.slice_mut(..2 * k), &mut words.slice_mut(..2 * k))
            });
        }
    }

    fn calls_on_an_axis_write_nothing() {
        let gpu = gpu();
        let items = gpu.zeros::<f32>(LEN).unwrap();
        check(&gpu, |gpu, out| gpu.scan_in_place(axis(&mut out.floats, 1, LEN / 2, 2), Op::Sum));
        check(&gpu, |gpu, out| gpu.transform_scan_into(axis(Expr::of(&items), 1, LEN / 2, 2), Op::Sum, &mut out.floats));
        check(&gpu, |gpu, out| gpu.sort_pairs(axis(&mut out.floats, 1, LEN / 8, 8), &mut out.words, Order::ASCENDING));
        check(&gpu, |gpu, Outputs { floats, words, .. }| {
            let (mut floats, mut words) = (floats.as_view_mut(), words.as_view_mut());
            gpu.top_k_into(axis(&items, 1, LEN / 2, 2), 5, &mut floats.slice_mut(..10), &mut words.slice_mut(..10))
        });
    }

    fn routing_with_alignment_writes_nothing() {
        let (gpu, alignment) = (gpu(), Alignment::new(32, 1));
        // One launch that keeps state, and several that take scratch.
        for routes in [10 * 32, 260 * 32] {
            let (logits, mut aligned) = (gpu.zeros::<f32>(routes).unwrap(), Aligned::zeros(&gpu, routes, alignment).unwrap());
            check(&gpu, |gpu, Outputs { floats, words, .. }| {
                let (mut floats, mut words) = (floats.as_view_mut(), words.as_view_mut());
                let (weights, experts) = (&mut floats.slice_mut(..routes), &mut words.slice_mut(..routes));
                gpu.route_and_align_into(rows(&logits, 32), Routing::softmax(32), alignment, weights, experts, &mut aligned)
            });
        }
    }

    fn scans_and_reductions_write_nothing() {
        let gpu = tuned(&gpu(), "softmax", &[("cluster", 0)]);
        let (items, offsets) = (gpu.zeros::<f32>(LEN).unwrap(), gpu.upload(&[0, 9, LEN as u32]).unwrap());
        let ragged = Layout::random_ragged_rows(&gpu, 3, LEN / 3);
        check(&gpu, |gpu, out| gpu.scan_in_place(&mut out.floats, Op::Sum));
        // Shorter rows would need no scratch.
        let long = Layout::random_ragged_rows(&gpu, 2, LEN / 2);
        check(&gpu, |gpu, out| gpu.scan_in_place(long.cut(&mut out.words), Op::Xor));
        check(&gpu, |gpu, out| gpu.transform_scan_into(Expr::of(&items), Op::Sum, &mut out.floats));
        check(&gpu, |gpu, out| gpu.softmax_in_place(segments(&mut out.floats, &offsets)));
        check(&gpu, |gpu, out| gpu.softmax_in_place(ragged.cut(&mut out.floats)));
        check(&gpu, |gpu, out| gpu.argmax_into(&items, &mut out.words.as_view_mut().slice_mut(..1)));
    }

    fn expand_and_scatter_reduce_write_nothing() {
        let gpu = gpu();
        let (items, indices) = (gpu.zeros::<f32>(6000).unwrap(), gpu.upload(&[1u32; 6000]).unwrap());
        let (mut none, mut count) = (gpu.zeros(0).unwrap(), gpu.zeros(1).unwrap());
        check(&gpu, |gpu, out| gpu.expand_into(&indices, &mut out.words, &mut none, &mut count));
        for groups in [2, LEN] {
            check(&gpu, |gpu, out| gpu.scatter_reduce_into(&items, &indices, Op::Sum, &mut out.floats.slice_mut(..groups)?));
        }
    }

    fn compactions_and_the_sampler_write_nothing() {
        let gpu = gpu();
        let (items, flags) = (gpu.zeros::<f32>(LEN).unwrap(), gpu.upload(&[1u8; LEN]).unwrap());
        check(&gpu, |gpu, Outputs { floats, words, .. }| {
            gpu.select_into(&items, Keep::flags(&flags), floats, &mut words.as_view_mut().slice_mut(..1))
        });
        check(&gpu, |gpu, Outputs { floats, words, more_words }| {
            gpu.run_lengths_into(&items, floats, words, &mut more_words.as_view_mut().slice_mut(..1))
        });
        let (mut slots, drafts) = (gpu.slots_with_history(&[Sampling::seeded(1)], 100).unwrap(), gpu.zeros(1).unwrap());
        let mut count = gpu.zeros(1).unwrap();
        check(&gpu, |gpu, Outputs { floats, words, more_words }| {
            let mut log_probs = floats.slice_mut(..2)?;
            let (batch, logits) = (slots.in_order().log_probs(&mut log_probs), items.slice(..200)?);
            gpu.verify_into(rows(&logits, 100), batch, Drafts::new(&drafts, 1), &mut words.slice_mut(..2)?, &mut more_words.slice_mut(..2)?, &mut count)
        });
        check(&gpu, |gpu, Outputs { words, more_words, .. }| {
            let (logits, draft_logits) = (items.slice(..200)?, items.slice(..100)?);
            let drafts = Drafts::new(&drafts, 1).logits(&draft_logits);
            gpu.verify_into(rows(&logits, 100), &mut slots, drafts, &mut words.slice_mut(..2)?, &mut more_words.slice_mut(..2)?, &mut count)
        });
        check(&gpu, |gpu, Outputs { floats, .. }| gpu.probabilities_into(&items.slice(..100)?, &mut slots, &mut floats.slice_mut(..100)?));
        let mut slots = gpu.slots(&[Sampling::seeded(1)]).unwrap();
        check(&gpu, |gpu, Outputs { floats, words, .. }| {
            let (mut floats, mut words) = (floats.as_view_mut(), words.as_view_mut());
            gpu.sample_into(&items, slots.in_order().log_probs(&mut floats.slice_mut(..1)), &mut words.slice_mut(..1))
        });
    }
}
