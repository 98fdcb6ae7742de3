//! Sorts whose values are too large, or too odd, to move with their keys.

use warpkit::{Order, axis, reference};

use crate::support::gpu;
use crate::support::inputs::{Layout, Pattern};
use crate::support::reductions::shapes;

kernel_tests! {
    fn every_shape_in_place_and_into_other_buffers() {
        let gpu = gpu();
        for layout in shapes(&gpu).into_iter().chain([Layout::whole(0), Layout::whole(20_000)]) {
            let keys = Pattern::Tied.items::<u16>(layout.len, 1);
            let values = Vec::from_iter((0..layout.len as u32).map(|at| [at, 1, !at]));
            let (mut in_place, mut apart) = (values.clone(), vec![[0; 3]; layout.len]);
            for segment in &layout.segments {
                for (to, from) in segment.clone().zip(reference::argsort(&keys[segment.clone()], &Order::DESCENDING)) {
                    (in_place[to], apart[to]) = (values[segment.start + from], values[segment.start + from]);
                }
            }
            let (mut keys, mut values) = (gpu.upload(&keys).unwrap(), gpu.upload(&values).unwrap());
            let (mut sorted_keys, mut sorted) = (gpu.zeros(layout.len).unwrap(), gpu.zeros(layout.len).unwrap());
            gpu.sort_pairs_into(layout.cut(&keys), &values, Order::DESCENDING, &mut sorted_keys, &mut sorted).unwrap();
            assert!(gpu.download(&sorted).unwrap() == apart, "{layout:?}");
            gpu.sort_pairs(layout.cut(&mut keys), &mut values, Order::DESCENDING).unwrap();
            assert!(gpu.download(&values).unwrap() == in_place, "{layout:?}");
        }
    }

    fn a_long_segment_of_equal_keys_keeps_its_values() {
        let (gpu, expected) = (gpu(), Vec::from_iter((0..8000u32).map(|at| [at; 3])));
        let mut values = gpu.upload(&expected).unwrap();
        gpu.sort_pairs(&mut gpu.zeros::<u32>(expected.len()).unwrap(), &mut values, Order::ASCENDING).unwrap();
        assert!(gpu.download(&values).unwrap() == expected);
    }

    fn along_an_axis() {
        let gpu = gpu();
        let mut values = gpu.upload(&[*b"abc", *b"def", *b"ghi", *b"jkl"]).unwrap();
        gpu.sort_pairs(axis(&mut gpu.upload(&[2, 1, 1, 2]).unwrap(), 1, 2, 2), &mut values, Order::ASCENDING).unwrap();
        assert_eq!(gpu.download(&values).unwrap().concat(), b"ghidefabcjkl");
    }

    fn values_of_no_bytes() {
        let gpu = gpu();
        let mut keys = gpu.upload(&[2, 1]).unwrap();
        gpu.sort_pairs(&mut keys, &mut gpu.zeros::<()>(2).unwrap(), Order::ASCENDING).unwrap();
        assert_eq!(gpu.download(&keys).unwrap(), [1, 2]);
    }
}
