//! Once warm, the `_into` calls allocate nothing, on the host or on the card.

use warpkit::moe::{Aligned, Alignment, Routing};
use warpkit::sampling::{Drafts, Sampling};
use warpkit::{Bins, Expr, Op, Operator, axis, rows, segments};

use crate::support::{gpu, heap};

kernel_tests! {
    fn warm_calls_leave_the_heap_alone() {
        let (gpu, len) = (gpu(), 12_000);
        let (items, offsets) = (gpu.zeros::<f32>(len).unwrap(), gpu.upload(&[0, len as u32]).unwrap());
        let (mut one, mut all) = (gpu.zeros::<f32>(1).unwrap(), gpu.zeros::<f32>(len).unwrap());
        let (mut index, signed) = (gpu.zeros::<u32>(1).unwrap(), gpu.upload(&[-1, len as i64]).unwrap());
        // SAFETY: it touches no memory.
        let add = unsafe { Operator::new("f32", "warpkit::Sum{}", "") }.commutative().identity(0.0);
        let mut allocations = || {
            let before = heap::allocations();
            gpu.reduce_into(&items, Op::Sum, &mut one).unwrap();
            gpu.argmax_into(segments(&items, &offsets), &mut index).unwrap();
            gpu.argmax_into(segments(&items, &signed), &mut index).unwrap();
            gpu.scan_into(&items, Op::Sum, &mut all).unwrap();
            gpu.scan_into(rows(&items, 100), Op::Max, &mut all).unwrap();
            gpu.softmax_into(rows(&items, 6000), &mut all).unwrap();
            gpu.softmax_into(segments(&items, &offsets), &mut all).unwrap();
            gpu.reduce_into(axis(&items, 1, 3, len / 3), Op::Sum, &mut all.as_view_mut().slice_mut(..len / 3)).unwrap();
            gpu.scan_into(axis(&items, 1, len / 2, 2), Op::Sum, &mut all).unwrap();
            gpu.softmax_into(axis(&items, 1, len / 2, 2), &mut all).unwrap();
            gpu.top_k_into(&items, 1, &mut one, &mut index).unwrap();
            gpu.transform_in_place(&mut all, |y| y * 0.5 + Expr::of(&items) * Expr::per_row(&one)).unwrap();
            gpu.reduce_with_into(&items, &add, &mut one).unwrap();
            gpu.select_into(&items, Expr::of(&items).gt(0.0), &mut all, &mut index).unwrap();
            gpu.select_into(Expr::of(&items) * 2.0, Expr::of(&items).gt(0.0), &mut all, &mut index).unwrap();
            gpu.reduce_by_key_into(&items, &Expr::of(&items).abs(), Op::Sum, &mut all, &mut one, &mut index).unwrap();
            gpu.histogram_into(Expr::of(&items).abs(), Bins::even(1, 0.0..=1.0), &mut index).unwrap();
            gpu.top_k_into(Expr::of(&items).abs(), 1, &mut one, &mut index).unwrap();
            gpu.reduce_with_into(Expr::of(&items).abs(), &add, &mut one).unwrap();
            gpu.transform_reduce_each_into(Expr::zip([Expr::of(&items)]), [Op::Max], [&mut one]).unwrap();
            gpu.unique_into(&items, &mut all, &mut index).unwrap();
            gpu.histogram_into(&items, Bins::even(1, 0.0..=1.0), &mut index).unwrap();
            heap::allocations() - before
        };
        assert!(allocations() > 0, "the first calls set up their state, and this test must see that");
        assert_eq!(allocations(), 0);
    }

    fn a_warm_expand_and_scatter_reduce_leave_the_heap_alone() {
        let (gpu, len) = (gpu(), 6000);
        let [indices, mut owners, mut ranks, mut count] = [len, len, len, 1].map(|len| gpu.zeros::<u32>(len).unwrap());
        let mut allocations = || {
            let before = heap::allocations();
            gpu.expand_into(&indices, &mut owners, &mut ranks, &mut count).unwrap();
            gpu.scatter_reduce_into(&indices, &indices, Op::Sum, &mut count).unwrap();
            gpu.scatter_reduce_into(&indices, &indices, Op::Sum, &mut owners).unwrap();
            heap::allocations() - before
        };
        assert!(allocations() > 0, "the first calls load their kernels, and this test must see that");
        assert_eq!(allocations(), 0);
    }

    fn a_warm_verification_leaves_the_heap_alone() {
        let gpu = gpu();
        let (mut log_probs, mut probabilities) = (gpu.zeros(2).unwrap(), gpu.zeros(8).unwrap());
        let (logits, mut slots) = (gpu.zeros::<f32>(8).unwrap(), gpu.slots_with_history(&[Sampling::greedy(); 2], 4).unwrap());
        let [drafts, mut tokens, mut accepted, mut counts] = [1, 2, 2, 1].map(|len| gpu.zeros::<u32>(len).unwrap());
        let mut allocations = || {
            let before = heap::allocations();
            gpu.verify_into(rows(&logits, 4), &mut slots, Drafts::new(&drafts, 1), &mut tokens, &mut accepted, &mut counts).unwrap();
            gpu.probabilities_into(rows(&logits, 4), &mut slots, &mut probabilities).unwrap();
            gpu.verify_into(rows(&logits, 4), &mut slots, Drafts::new(&drafts, 1).probabilities(&probabilities), &mut tokens, &mut accepted, &mut counts).unwrap();
            gpu.score_tokens_into(rows(&logits, 4), &tokens, &mut log_probs, &mut accepted).unwrap();
            gpu.fork_slot(&mut slots, 0, 1, 7).unwrap();
            heap::allocations() - before
        };
        assert!(allocations() > 0, "the first calls load their kernels, and this test must see that");
        assert_eq!(allocations(), 0);
    }

    fn a_warm_layer_of_experts_leaves_the_heap_alone() {
        let (gpu, routing, alignment) = (gpu(), Routing::softmax(32), Alignment::new(32, 4));
        for tokens in [10, 300] {
            let (logits, mut aligned) = (gpu.zeros::<f32>(tokens * 32).unwrap(), Aligned::zeros(&gpu, tokens * 32, alignment).unwrap());
            let (mut weights, mut experts) = (gpu.zeros(tokens * 32).unwrap(), gpu.zeros(tokens * 32).unwrap());
            let (mut items, mut gathered) = (gpu.zeros::<f32>(tokens).unwrap(), gpu.zeros(aligned.routes.len()).unwrap());
            let mut allocations = || {
                let before = heap::allocations();
                gpu.route_and_align_into(rows(&logits, 32), routing, alignment, &mut weights, &mut experts, &mut aligned).unwrap();
                gpu.gather_rows_into(rows(&items, 1), &aligned.routes, 32, &mut gathered).unwrap();
                gpu.combine_rows_into(rows(&gathered, 1), rows(&aligned.places, 32), &weights, &mut items).unwrap();
                heap::allocations() - before
            };
            assert!(allocations() > 0, "the first calls load their kernels, and this test must see that");
            assert_eq!(allocations(), 0);
        }
    }
}
