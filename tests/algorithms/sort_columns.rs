use warpkit::{Error, Order, SortKey, reference, rows};

use crate::support::columns::{assert_refused, full, live};
use crate::support::gpu;
use crate::support::inputs::{Layout, Pattern};

kernel_tests! {
    fn later_columns_break_ties_each_in_its_own_direction() {
        let gpu = gpu();
        for layout in [full(&gpu, 0), full(&gpu, 700), Layout::first(&gpu, 19_000, 20_000)] {
            let (len, live) = (layout.len, live(&layout));
            let (a, b, c) = (Pattern::Tied.items::<u8>(len, 1), Pattern::Extremes.items::<f64>(len, 2), Pattern::Tied.items::<i16>(len, 3));
            let mut expected = Vec::from_iter(0..live);
            expected.sort_by(|&x, &y| a[y].cmp(&a[x]).then(reference::compare(b[x], b[y])).then(c[y].cmp(&c[x])));
            expected.resize(len, 0);

            let (a, b, c) = (gpu.upload(&a).unwrap(), gpu.upload(&b).unwrap(), gpu.upload(&c).unwrap());
            let then = [SortKey::new(&b, Order::ASCENDING), SortKey::new(&c, Order::DESCENDING)];
            let narrow = gpu.argsort_columns(layout.cut(&a), Order::DESCENDING, &then).unwrap();
            assert!(gpu.download(&narrow).unwrap().iter().map(|&at| at as usize).eq(expected.clone()), "{len} rows");
            let mut wide = gpu.zeros::<i64>(len).unwrap();
            gpu.argsort_columns_into(layout.cut(&a), Order::DESCENDING, &then, &mut wide).unwrap();
            assert!(gpu.download(&wide).unwrap().iter().map(|&at| at as usize).eq(expected), "{len} rows");
        }
    }

    fn a_long_column_of_equal_keys_decides_nothing() {
        let (gpu, len) = (gpu(), 8000);
        let (equal, distinct) = (gpu.zeros::<u32>(len).unwrap(), gpu.upload(&Vec::from_iter(0..len as u32)).unwrap());
        for [a, b, c] in [[&equal, &equal, &distinct], [&equal, &distinct, &equal], [&distinct, &equal, &equal]] {
            let order = gpu.argsort_columns(a, Order::DESCENDING, &[b, c].map(|keys| SortKey::new(keys, Order::DESCENDING)));
            assert!(gpu.download(&order.unwrap()).unwrap().into_iter().eq((0..len as u32).rev()));
        }
    }

    fn there_may_be_from_none_to_seven_more_columns() {
        let gpu = gpu();
        let keys = gpu.upload(&[2, 1, 2]).unwrap();
        let sort = |more| gpu.argsort_columns(&keys, Order::ASCENDING, &vec![SortKey::new(&keys, Order::DESCENDING); more]);
        for more in [0, 7] {
            assert_eq!(gpu.download(&sort(more).unwrap()).unwrap(), [1, 0, 2]);
        }
        assert!(matches!(sort(8), Err(Error::TooLarge { .. })));
    }

    fn bad_arguments_are_named() {
        let gpu = gpu();
        let (keys, mut short) = (gpu.zeros::<u32>(4).unwrap(), gpu.zeros::<u32>(3).unwrap());
        assert_refused(gpu.argsort_columns(rows(&keys, 2), Order::ASCENDING, &[]), "a column");
        assert_refused(gpu.argsort_columns(&keys, Order::ASCENDING, &[SortKey::new(&short, Order::ASCENDING)]), "a column");
        assert_refused(gpu.argsort_columns_into(&keys, Order::ASCENDING, &[], &mut short), "the indices");
    }
}
