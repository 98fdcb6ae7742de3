//! What is particular to ragged rows. Each algorithm's own tests meet them among the other shapes.

use warpkit::{AnyIndex, Error, Gpu, Index, Op, Order, Routing, Sampling, ragged_rows, ragged_rows_from, reference};

use crate::support::columns::assert_refused;
use crate::support::gpu;
use crate::support::inputs::{Layout, Pattern, assert_same_bits};

/// How many items each row of five has.
fn counts<I: AnyIndex>(gpu: &Gpu, starts: &[I], lengths: &[I]) -> Vec<u32> {
    let ones = gpu.upload(&vec![1u32; 5 * lengths.len()]).unwrap();
    let (starts, lengths) = (gpu.upload(starts).unwrap(), gpu.upload(lengths).unwrap());
    gpu.download(&gpu.reduce(ragged_rows_from(&ones, 5, &starts, &lengths), Op::Sum).unwrap()).unwrap()
}

kernel_tests! {
    fn smoke_starts_and_lengths_of_every_type_are_clamped() {
        let gpu = gpu();
        assert_eq!(counts(&gpu, &[-1, 0, 2, i32::MAX], &[3, -1, i32::MAX, 1]), [3, 0, 3, 0]);
        assert_eq!(counts(&gpu, &[i64::MIN, 0, 2, 1 << 32], &[3, -1, 1 << 31, 1]), [3, 0, 3, 0]);
        assert_eq!(counts(&gpu, &[0, 1, 5, u32::MAX], &[u32::MAX, 2, 1, 1]), [5, 2, 0, 0]);
        assert_eq!(counts(&gpu, &[0, 1, 5, u64::MAX], &[u64::MAX, 1 << 32, 1, 2]), [5, 4, 0, 0]);
    }

    fn top_k_counts_from_each_start_and_pads_short_rows() {
        let gpu = gpu();
        for (rows, columns, k) in [(40, 9, 4), (5, 700, 50), (3, 40_000, 20)] {
            let layout = Layout::random_ragged_rows(&gpu, rows, columns);
            let host = Pattern::Bell.items::<f32>(layout.len, 1);
            let top = gpu.top_k(layout.cut(&gpu.upload(&host).unwrap()), k).unwrap();
            let expected = Vec::from_iter(layout.segments.iter().flat_map(|row| {
                let order = reference::argsort(&host[row.clone()], &Order::DESCENDING);
                order.into_iter().map(|at| at as u32).chain(std::iter::repeat(u32::NONE)).take(k)
            }));
            assert_same_bits(&gpu.download(&top.indices).unwrap(), &expected, columns);
        }
    }

    fn a_graph_reads_the_lengths_afresh() {
        let gpu = gpu();
        let (ones, mut lengths) = (gpu.upload(&[1u32; 6]).unwrap(), gpu.zeros::<i32>(2).unwrap());
        let mut sums = gpu.zeros::<u32>(6).unwrap();
        // SAFETY: the buffers outlive the graph.
        let graph = unsafe { gpu.capture(|gpu| gpu.scan_into(ragged_rows(&ones, 3, &lengths), Op::Sum, &mut sums)) }.unwrap();
        for (now, expected) in [([1, 2], [1, 0, 0, 1, 2, 0]), ([3, 0], [1, 2, 3, 1, 2, 0])] {
            gpu.stream().memcpy_htod(&now, &mut lengths).unwrap();
            graph.launch().unwrap();
            assert_eq!(gpu.download(&sums).unwrap(), expected);
        }
    }

    fn what_does_not_fit_is_refused() {
        let gpu = gpu();
        let (items, two, three) = (gpu.zeros::<f32>(8).unwrap(), gpu.zeros::<i32>(2).unwrap(), gpu.zeros(3).unwrap());
        assert!(matches!(gpu.argmax(ragged_rows(&items, 3, &three)), Err(Error::BadRows { .. })));
        assert_refused(gpu.argmax(ragged_rows(&items, 4, &three)), "the rows' lengths");
        assert_refused(gpu.argmax(ragged_rows_from(&items, 4, &three, &two)), "the rows' starts");

        let (input, mut log_probs) = (ragged_rows(&items, 4, &two), gpu.zeros(2).unwrap());
        let mut slots = gpu.slots(&[Sampling::greedy(); 2]).unwrap();
        let sampled = gpu.sample(input, slots.in_order().log_probs(&mut log_probs));
        assert_refused(sampled, "logits with histories, a mask or log-probabilities");
        assert_refused(gpu.route(input, Routing::softmax(2)), "a router's logits");
        assert_refused(gpu.unique(input), "a column");
    }
}
