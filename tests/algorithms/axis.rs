//! Every algorithm that takes an axis against its reference on each line, and the others' refusal.

use rand::Rng;
use warpkit::cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use warpkit::{
    Bins, Buffer, Comparator, Error, Expr, Gpu, Holds, Index, Op, Operator, Order, Rank, Result, Routing, Sampling,
    Scan, Shaped, TopK, axis, bf16, f16, reference, rows, strided_rows,
};

use crate::support::gpu;
use crate::support::inputs::{Item, Pattern, assert_same_bits, random_size, rng};
use crate::support::reductions::{exact_items, operators, replay, shifted};

/// The sizes of an array: outer, length and inner.
#[derive(Clone, Copy, Debug)]
struct Array(usize, usize, usize);

const SMALL: Array = Array(2, 37, 5);
/// So few and long lines that reductions and scans split them.
const SPLIT: Array = Array(1, 11_000, 3);

/// One for each way to fill a box: with many slabs, many columns or many rows, and whole or cut at each edge.
const ARRAYS: [Array; 16] = [
    SMALL,
    SPLIT,
    Array(700, 3, 2),
    Array(150, 16, 2),
    Array(2, 2, 2100),
    Array(3, 1, 7),
    Array(3, 50, 1),
    Array(2, 70, 65),
    Array(1, 128, 32),
    Array(7, 1400, 3),
    Array(1, 680, 70),
    Array(2, 1030, 33),
    Array(30, 5, 40),
    Array(2, 60, 120),
    Array(1, 40_000, 2),
    Array(3, 33_500, 16),
];

const EMPTY: [Array; 5] = [Array(3, 0, 5), Array(4, 0, 1), Array(0, 7, 2), Array(2, 1 << 30, 0), Array(0, 0, 0)];

impl Array {
    fn random(count: u64) -> impl Iterator<Item = Self> {
        (0..count).map(|seed| {
            let mut rng = rng(seed);
            let inner = random_size(&mut rng, 1.0..9.0);
            let length = random_size(&mut rng, 0.0..(12_000.0 / inner as f64).log2());
            Self(rng.random_range(1..=12_000 / (inner * length)), length, inner)
        })
    }

    fn len(self) -> usize {
        self.0 * self.1 * self.2
    }

    fn of<B>(self, buffer: B) -> Shaped<'static, B> {
        axis(buffer, self.0, self.1, self.2)
    }

    /// Applies `each` to every line, and lays the results out along the same axis.
    fn map<T: Copy, R: Copy>(self, items: &[T], each: impl Fn(&[T]) -> Vec<R>) -> Vec<R> {
        let Self(outer, length, inner) = self;
        let slab = |slab: usize| {
            let line = |column| Vec::from_iter((0..length).map(|row| items[(slab * length + row) * inner + column]));
            let results = Vec::from_iter((0..inner).flat_map(|column| each(&line(column))));
            reference::transpose(&results, results.len() / inner.max(1))
        };
        (0..outer).flat_map(slab).collect()
    }
}

fn picked<T: Copy>(line: &[T], indices: Vec<usize>) -> Vec<T> {
    indices.into_iter().map(|at| line[at]).collect()
}

fn narrow(indices: Vec<usize>) -> Vec<u32> {
    indices.into_iter().map(|at| at as u32).collect()
}

fn check_totals<T: Item, R: Item + Holds<T>>(gpu: &Gpu, array: Array, op: Op, scan: Scan<R>) {
    let host = exact_items::<T>(op, array.len(), 1);
    let buffer = shifted(gpu, &host, 1);
    let view = buffer.as_view();
    let items = view.slice(1..);
    let (mut totals, mut running) = (gpu.zeros::<R>(array.0 * array.2).unwrap(), gpu.zeros(host.len()).unwrap());
    gpu.reduce_into(array.of(&items), op, &mut totals).unwrap();
    let expected = array.map(&host, |line| vec![reference::reduce(line, op)]);
    assert_same_bits(&gpu.download(&totals).unwrap(), &expected, (array, op));
    gpu.scan_into(array.of(&items), scan, &mut running).unwrap();
    let expected = array.map(&host, |line| reference::scan(line, scan));
    assert_same_bits(&gpu.download(&running).unwrap(), &expected, (array, scan));
}

/// Of an aligned buffer, by every operator.
fn check_scans<T: Item + Holds<T>>(gpu: &Gpu, array: Array, initial: T) {
    let host = Pattern::Bits.items::<T>(array.len(), 3);
    let items = gpu.upload(&host).unwrap();
    for scan in operators::<T>().iter().flat_map(|&op| [op.into(), Scan::exclusive(op).initial(initial)]) {
        let running = gpu.download(&gpu.scan(array.of(&items), scan).unwrap()).unwrap();
        assert_same_bits(&running, &array.map(&host, |line| reference::scan(line, scan)), (array, scan));
    }
}

fn check_operators<T: Item>(gpu: &Gpu) {
    for &op in operators::<T>() {
        check_totals::<T, T>(gpu, SMALL, op, op.into());
        check_totals::<T, T>(gpu, EMPTY[0], op, op.into());
    }
}

/// Zeros and NaNs tie with different bits, which shows whether the first one won.
fn check_extremes<T: Item>(gpu: &Gpu, array: Array, pattern: Pattern) {
    let host = pattern.items::<T>(array.len(), 2);
    let mut items = gpu.upload(&host).unwrap();
    let greatest = array.map(&host, |line| vec![reference::argmax(line).map_or(u32::NONE, |at| at as u32)]);
    assert_eq!(gpu.download(&gpu.argmax(array.of(&items)).unwrap()).unwrap(), greatest, "{array:?}");
    let mut indices = gpu.zeros::<u64>(greatest.len()).unwrap();
    gpu.argmin_into(array.of(&items), &mut indices).unwrap();
    let least = array.map(&host, |line| vec![reference::argmin(line).map_or(u64::NONE, |at| at as u64)]);
    assert_eq!(gpu.download(&indices).unwrap(), least, "{array:?}");
    gpu.scan_in_place(array.of(&mut items), Op::Max).unwrap();
    assert_same_bits(&gpu.download(&items).unwrap(), &array.map(&host, |line| reference::scan(line, Op::Max)), array);
}

fn check_transpose<T: Item>(gpu: &Gpu, array: Array) {
    let host = Pattern::Bits.items::<T>(array.len(), 3);
    let slabs = host.chunks((array.1 * array.2).max(1));
    let expected = Vec::from_iter(slabs.flat_map(|slab| reference::transpose(slab, array.2)));
    let results = gpu.transpose(array.of(&gpu.upload(&host).unwrap())).unwrap();
    assert_same_bits(&gpu.download(&results).unwrap(), &expected, array);
}

fn check_softmax(gpu: &Gpu, array: Array) -> Result<()> {
    let host = Pattern::Bell.items::<bf16>(array.len(), 4);
    let assert_near = |actual: &Buffer<f32>, expected: Vec<f64>| {
        let is_near = |(&a, b): (&f32, f64)| f64::from(a) == b || (f64::from(a) - b).abs() <= 1e-4 * b.abs() + 1e-6;
        assert_eq!(actual.len(), expected.len());
        assert!(gpu.download(actual).unwrap().iter().zip(expected).all(is_near), "{array:?}");
    };
    let (items, mut results, mut totals) = (gpu.upload(&host)?, gpu.zeros(host.len())?, gpu.zeros(array.0 * array.2)?);
    gpu.softmax_into(array.of(&items), &mut results)?;
    assert_near(&results, array.map(&host, reference::softmax));
    gpu.log_sum_exp_into(array.of(&items), &mut totals)?;
    assert_near(&totals, array.map(&host, |line| vec![reference::log_sum_exp(line)]));
    let mut wide = gpu.upload(&Vec::from_iter(host.iter().map(|item| item.to_f32())))?;
    gpu.log_softmax_in_place(array.of(&mut wide))?;
    assert_near(&wide, array.map(&host, reference::log_softmax));
    Ok(())
}

fn check_sorts(gpu: &Gpu, array: Array) -> Result<()> {
    let (host, order) = (Pattern::Tied.items::<f16>(array.len(), 5), Order::DESCENDING);
    let expected = array.map(&host, |line| picked(line, reference::argsort(line, &order)));
    let mut keys = gpu.upload(&host)?;
    let sorted = gpu.argsort(array.of(&keys), Order::DESCENDING)?;
    assert_eq!(gpu.download(&sorted.keys)?, expected, "{array:?}");
    assert_eq!(gpu.download(&sorted.indices)?, array.map(&host, |line| narrow(reference::argsort(line, &order))));

    let pairs = Vec::from_iter(host.iter().zip(0u64..).map(|(&key, at)| (key, [at, !at])));
    let mut values = gpu.upload(&Vec::from_iter(pairs.iter().map(|pair| pair.1)))?;
    gpu.sort_pairs(array.of(&mut keys), &mut values, Order::DESCENDING)?;
    let moved = array.map(&pairs, |line| {
        let (keys, values): (Vec<_>, Vec<_>) = line.iter().copied().unzip();
        picked(&values, reference::argsort(&keys, &order))
    });
    assert!(gpu.download(&keys)? == expected && gpu.download(&values)? == moved, "{array:?}");

    let mut keys = gpu.upload(&host)?;
    gpu.sort(array.of(&mut keys), Order::DESCENDING)?;
    assert_eq!(gpu.download(&keys)?, expected, "{array:?}");
    Ok(())
}

fn check_selections(gpu: &Gpu, array: Array) -> Result<()> {
    let (host, k) = (Pattern::Bell.items::<f32>(array.len(), 6), TopK::smallest(array.1.min(4)));
    let items = gpu.upload(&host)?;
    let top = gpu.top_k(array.of(&items), k)?;
    assert_eq!(gpu.download(&top.values)?, array.map(&host, |line| picked(line, reference::top_k(line, k))));
    assert_eq!(gpu.download(&top.indices)?, array.map(&host, |line| narrow(reference::top_k(line, k))));

    // Each item's own index is its bits.
    let own = gpu.upload(&Vec::from_iter(host.iter().map(|item| u64::from(item.to_bits()))))?;
    let (mut values, mut indices) = (gpu.zeros(top.values.len())?, gpu.zeros(top.values.len())?);
    gpu.top_k_indexed_into(array.of(&items), &own, k, &mut values, &mut indices)?;
    assert!(gpu.download(&top.values)?.iter().map(|item| u64::from(item.to_bits())).eq(gpu.download(&indices)?));

    let rising = array.map(&host, |line| {
        let mut indices = Vec::from_iter(reference::top_k(line, line.len().min(4)).into_iter().map(|at| at as i32));
        indices.sort();
        indices.resize(4, -1);
        indices
    });
    assert_eq!(gpu.download(&gpu.top_k_indices(array.of(&items), 4)?)?, rising, "{array:?}");

    if array.1 > 0 {
        let ranks = [Rank::MEDIAN, Rank::FromGreatest(0)];
        let found = |line: &[f32]| picked(line, ranks.map(|rank| reference::kth_value(line, rank).unwrap()).into());
        assert_eq!(gpu.download(&gpu.kth_value(array.of(&items), &ranks)?.values)?, array.map(&host, found));
    }
    Ok(())
}

fn multiprocessors(gpu: &Gpu) -> usize {
    gpu.stream().context().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap() as usize
}

/// So long and few lines that a top-k starts from group maxima. Their last group is cut short.
fn long_lines<T>(gpu: &Gpu, outer: usize, inner: usize) -> Array {
    let items = multiprocessors(gpu) << if size_of::<T>() == 2 { 17 } else { 15 };
    Array(outer, (items / (outer * inner) + 1) | 1, inner)
}

/// The best `k` of each line, with their values and as indices alone.
fn check_top_k<T: Item>(gpu: &Gpu, array: Array, k: usize, pattern: Pattern) {
    let (host, context) = (pattern.items::<T>(array.len(), k as u64), (array, k, pattern));
    let (items, best) =
        (gpu.upload(&host).unwrap(), if k.is_multiple_of(2) { TopK::largest(k) } else { TopK::smallest(k) });
    let (mut values, mut indices) =
        (gpu.zeros(array.0 * k * array.2).unwrap(), gpu.zeros::<u64>(array.0 * k * array.2).unwrap());
    gpu.top_k_into(array.of(&items), best.first_index(1 << 40), &mut values, &mut indices).unwrap();
    let expected = array.map(&host, |line| reference::top_k(line, best));
    assert!(
        gpu.download(&indices).unwrap().into_iter().eq(expected.iter().map(|&at| at as u64 + (1 << 40))),
        "{context:?}"
    );
    let best_items = array.map(&host, |line| picked(line, reference::top_k(line, best)));
    assert_same_bits(&gpu.download(&values).unwrap(), &best_items, context);

    let rising = Array(array.0, k, array.2).map(&expected, |line| {
        let mut indices = Vec::from_iter(line.iter().map(|&at| at as i32));
        indices.sort();
        indices
    });
    assert_eq!(gpu.download(&gpu.top_k_indices(array.of(&items), best).unwrap()).unwrap(), rising, "{context:?}");
}

kernel_tests! {
    fn smoke_every_algorithm_on_a_small_array() {
        let gpu = gpu();
        check_totals::<f32, f32>(&gpu, SMALL, Op::Sum, Op::Sum.into());
        check_extremes::<bf16>(&gpu, SMALL, Pattern::Extremes);
        check_totals::<u32, u32>(&gpu, SPLIT, Op::Sum, Op::Sum.into());
        check_transpose::<u16>(&gpu, SMALL);
        check_transpose::<u32>(&gpu, Array(1, 60, 120));
        check_softmax(&gpu, SMALL).and(check_sorts(&gpu, SMALL)).and(check_selections(&gpu, SMALL)).unwrap();
    }

    fn reductions_and_scans_of_every_kind_of_box() {
        let gpu = gpu();
        for (number, array) in ARRAYS.into_iter().chain(EMPTY).chain(Array::random(12)).enumerate() {
            let scan = if number % 2 == 0 { Op::Sum.into() } else { Scan::exclusive(Op::Sum).initial(7) };
            check_totals::<u32, u32>(&gpu, array, Op::Sum, scan);
        }
        for array in ARRAYS.into_iter().take(8).chain(EMPTY) {
            check_extremes::<f32>(&gpu, array, Pattern::Extremes);
        }
        check_extremes::<f64>(&gpu, SPLIT, Pattern::Bell);
    }

    fn every_type_and_operator() {
        let gpu = gpu();
        for_each_type!(check_operators(&gpu));
        for_each_type!(check_extremes(&gpu, SMALL, Pattern::Extremes));
    }

    fn sums_of_short_lines_in_narrow_rows() {
        for array in [Array(700, 8, 8), Array(90, 13, 4), Array(5, 16, 8), Array(300, 5, 4)] {
            check_totals::<f32, f32>(&gpu(), array, Op::Sum, Op::Sum.into());
        }
    }

    fn smoke_bytes_are_scanned_four_at_a_time() {
        let gpu = gpu();
        for array in [Array(2, 37, 12), Array(1, 7000, 4), Array(3, 5, 160)] {
            check_scans::<u8>(&gpu, array, 200);
            check_scans::<i8>(&gpu, array, -7);
        }
    }

    fn wider_results() {
        let gpu = gpu();
        check_totals::<u8, u32>(&gpu, SMALL, Op::Sum, Op::Sum.into());
        check_totals::<u8, u64>(&gpu, SMALL, Op::Product, Op::Product.into());
        check_totals::<u32, u64>(&gpu, SMALL, Op::Sum, Op::Sum.into());
        check_totals::<i32, i64>(&gpu, SPLIT, Op::Sum, Scan::exclusive(Op::Sum).initial(-1 << 40));
        check_totals::<f16, f32>(&gpu, SMALL, Op::Sum, Scan::inclusive(Op::Sum).initial(0.25));
        check_totals::<f32, f64>(&gpu, SMALL, Op::Sum, Scan::inclusive(Op::Sum).initial(1e12));
        check_totals::<bf16, f32>(&gpu, SMALL, Op::Sum, Op::Sum.into());
    }

    fn smoke_neighbours_round_alike_wherever_they_lie() {
        let gpu = gpu();
        for array in [Array(2, 37, 6), Array(3, 4, 132), Array(1, 7000, 4), Array(2, 70, 12)] {
            check_totals::<bf16, bf16>(&gpu, array, Op::Sum, Scan::exclusive(Op::Sum).initial(bf16::ONE));
            check_totals::<f16, f32>(&gpu, array, Op::Product, Op::Product.into());
            let host = Pattern::Bell.items::<f16>(array.len(), 7);
            let [aligned, unaligned] = [4, 1].map(|shift| {
                let buffer = shifted(&gpu, &host, shift);
                let (items, mut sums) = (buffer.slice(shift..).unwrap(), gpu.zeros::<f32>(array.0 * array.2).unwrap());
                gpu.reduce_into(array.of(&items), Op::Sum, &mut sums).unwrap();
                (gpu.download(&sums).unwrap(), gpu.download(&gpu.scan(array.of(&items), Op::Sum).unwrap()).unwrap())
            });
            assert!(aligned == unaligned, "{array:?}");
            let [aligned, unaligned] = [4, 1].map(|shift| {
                let buffer = shifted(&gpu, &Pattern::Bell.items::<f32>(array.len(), 7), shift);
                gpu.download(&gpu.reduce(array.of(&buffer.slice(shift..).unwrap()), Op::Sum).unwrap()).unwrap()
            });
            assert_same_bits(&aligned, &unaligned, array);
        }
    }

    fn float_sums_in_parts_are_repeatable() {
        let gpu = gpu();
        let items = gpu.upload(&Pattern::Bell.items::<f32>(SPLIT.len(), 7)).unwrap();
        let run = || {
            let results = [gpu.reduce(SPLIT.of(&items), Op::Sum), gpu.scan(SPLIT.of(&items), Op::Sum)];
            results.map(|results| gpu.download(&results.unwrap()).unwrap()).concat()
        };
        assert_same_bits(&run(), &run(), SPLIT);
    }

    fn a_graph_replays_a_reduction_in_parts() {
        replay::<u32, u32>(
            &gpu(),
            (SPLIT.len(), SPLIT.2),
            |gpu, items, totals| gpu.reduce_into(SPLIT.of(items), Op::Sum, totals),
            |items, totals| assert_eq!(totals, SPLIT.map(items, |line| vec![reference::reduce(line, Op::Sum)])),
        );
    }

    fn a_graph_replays_a_scan_in_parts() {
        replay::<u32, u32>(
            &gpu(),
            (SPLIT.len(), SPLIT.len()),
            |gpu, items, totals| gpu.scan_into(SPLIT.of(items), Op::Sum, totals),
            |items, totals| assert_eq!(totals, SPLIT.map(items, |line| reference::scan(line, Op::Sum))),
        );
    }

    fn transposes() {
        let gpu = gpu();
        for array in ARRAYS.into_iter().chain(EMPTY) {
            check_transpose::<f32>(&gpu, array);
        }
        for array in Array::random(8) {
            check_transpose::<u8>(&gpu, array);
            check_transpose::<f64>(&gpu, array);
        }
        let items = gpu.upload(&[1, 2, 3, 4, 5, 6]).unwrap();
        assert_eq!(gpu.download(&gpu.transpose(rows(&items, 2)).unwrap()).unwrap(), [1, 3, 5, 2, 4, 6]);
        for refused in [gpu.transpose(&items), gpu.transpose(strided_rows(&items, 2, 3))] {
            assert!(matches!(refused, Err(Error::InvalidArgument { what: "the shape of a transpose", .. })));
        }
        assert!(matches!(gpu.transpose(rows(&items, 4)), Err(Error::BadRows { .. })));
        let short = gpu.transpose_into(rows(&items, 2), &mut gpu.zeros(5).unwrap());
        assert!(matches!(short, Err(Error::WrongLength { .. })));
    }

    fn softmax_sorts_and_selections() {
        let gpu = gpu();
        for array in [Array(5, 3, 9), Array(3, 1, 7), Array(3, 50, 1), Array(1, 40, 36)].into_iter().chain(EMPTY) {
            let checked = check_softmax(&gpu, array).and(check_sorts(&gpu, array)).and(check_selections(&gpu, array));
            checked.unwrap_or_else(|error| panic!("{array:?}: {error}"));
        }
    }

    fn smoke_top_k_of_short_lines_and_of_long_ones() {
        let gpu = gpu();
        check_top_k::<f32>(&gpu, Array(3, 300, 5), 6, Pattern::Bell);
        check_top_k::<bf16>(&gpu, Array(1, 700, 9), 50, Pattern::Bell);
        check_top_k::<f64>(&gpu, long_lines::<f64>(&gpu, 1, 3), 3, Pattern::Bell);
    }

    fn top_k_of_lines_on_every_pattern() {
        let gpu = gpu();
        for pattern in Pattern::ALL {
            check_top_k::<f32>(&gpu, Array(2, 61, 9), 50, pattern);
            check_top_k::<f16>(&gpu, Array(1, 500, 11), 85, pattern);
        }
        for_each_type!(check_top_k(&gpu, Array(1, 100, 17), 2, Pattern::Extremes));
    }

    fn top_k_of_long_lines() {
        let gpu = gpu();
        check_top_k::<i32>(&gpu, long_lines::<i32>(&gpu, 1, 17), 2, Pattern::Masked);
        check_top_k::<f32>(&gpu, long_lines::<f32>(&gpu, 2, 5), 7, Pattern::Extremes);
        check_top_k::<bf16>(&gpu, long_lines::<bf16>(&gpu, 1, 8), 8, Pattern::Ascending);
        check_top_k::<f64>(&gpu, long_lines::<f64>(&gpu, 1, 2), 60, Pattern::Tied);
    }

    fn top_k_of_random_lines() {
        let gpu = gpu();
        for (number, array) in Array::random(24).enumerate() {
            let (k, pattern) = (random_size(&mut rng(number as u64), 0.0..7.0).min(array.1), Pattern::ALL[number % 9]);
            if number % 2 == 0 { check_top_k::<f32>(&gpu, array, k, pattern) } else { check_top_k::<i16>(&gpu, array, k, pattern) }
        }
    }

    fn top_k_of_lines_that_take_several_chunks() {
        let gpu = gpu();
        let lines = 4 * multiprocessors(&gpu);
        for (k, pattern) in [(8, Pattern::Bell), (50, Pattern::Tied), (51, Pattern::Descending), (2, Pattern::Ascending)] {
            check_top_k::<f32>(&gpu, Array(1, 1301, lines + 1), k, pattern);
        }
    }

    fn softmax_of_long_and_of_wide_lines() {
        for array in [SPLIT, Array(2, 300, 270), Array(40, 17, 3)] {
            check_softmax(&gpu(), array).unwrap();
        }
    }

    fn long_lines_of_equal_keys_get_their_indices() {
        let (gpu, array) = (gpu(), Array(1, 8000, 2));
        let sorted = gpu.argsort(array.of(&gpu.zeros::<f32>(array.len()).unwrap()), Order::ASCENDING).unwrap();
        assert!(gpu.download(&sorted.indices).unwrap().into_iter().eq((0..array.len() as u32).map(|at| at / 2)));
    }

    fn sizes_that_do_not_fit_are_refused() {
        let gpu = gpu();
        let (items, mut none) = (gpu.zeros::<f32>(24).unwrap(), gpu.zeros::<f32>(0).unwrap());
        for array in [Array(2, 3, 5), Array(2, 0, 12), Array((1 << 63) + 3, 4, 2)] {
            let error = gpu.scan(array.of(&items), Op::Sum).unwrap_err();
            assert!(matches!(error, Error::WrongLength { what: "the buffer of an axis", .. }), "{error}");
        }
        assert!(matches!(gpu.reduce(axis(&none, 1 << 40, 0, 1 << 40), Op::Sum), Err(Error::TooLarge { .. })));
        assert!(matches!(gpu.top_k(axis(&items, 2, 3, 4), 4), Err(Error::TooLarge { what: "k", .. })));

        // With no items and no results, there is nothing to do however great the other sizes are.
        for array in [Array(1 << 30, 0, 1 << 30), Array(1 << 60, 0, 1), Array(0, usize::MAX, usize::MAX)] {
            gpu.scan_in_place(array.of(&mut none), Op::Sum).unwrap();
            gpu.softmax_in_place(array.of(&mut none)).unwrap();
            gpu.sort(array.of(&mut none), Order::ASCENDING).unwrap();
            assert!(gpu.transpose(array.of(&none)).unwrap().is_empty());
        }
    }

    fn an_expression_knows_its_line_and_its_place_in_it() {
        let gpu = gpu();
        for array in [SMALL, SPLIT, Array(150, 16, 2), Array(2, 70, 65), Array(3, 50, 1), EMPTY[0], EMPTY[1], EMPTY[2]] {
            let Array(outer, length, inner) = array;
            let [items, of_lines, along] = [array.len(), outer * inner, length].map(|len| Pattern::Bits.items::<i32>(len, len as u64));
            let on_card = [&items, &of_lines, &along].map(|items| gpu.upload(items).unwrap());
            let x = Expr::of(&on_card[0]) ^ Expr::per_row(&on_card[1]) ^ Expr::per_column(&on_card[2]);
            let value = |at: usize| items[at] ^ of_lines[at / (length * inner) * inner + at % inner] ^ along[at / inner % length];
            let values = Vec::from_iter((0..array.len()).map(value));
            let check = |results: &Buffer<i32>, each: &dyn Fn(&[i32]) -> Vec<i32>| {
                assert_same_bits(&gpu.download(results).unwrap(), &array.map(&values, each), array);
            };

            check(&gpu.transform(array.of(x)).unwrap(), &|line| line.to_vec());
            check(&gpu.transform_scan(array.of(x), Op::Sum).unwrap(), &|line| reference::scan(line, Op::Sum));
            for op in [Op::Sum, Op::Min] {
                check(&gpu.transform_reduce(array.of(x), op).unwrap(), &|line| vec![reference::reduce(line, op)]);
            }
            // So many totals leave a block fewer shares.
            let ops = [Op::Sum, Op::Min, Op::Max, Op::Xor, Op::Or];
            for (results, op) in gpu.transform_reduce_each(array.of(Expr::zip([x; 5])), ops).unwrap().iter().zip(ops) {
                check(results, &|line| vec![reference::reduce(line, op)]);
            }
            if length > 0 {
                check(&gpu.top_k(array.of(x), 1).unwrap().values, &|line| vec![reference::reduce(line, Op::Max)]);
            }
        }
    }

    fn other_algorithms_refuse_it_by_name() {
        let gpu = gpu();
        let (mut items, indices) = (gpu.zeros::<f32>(24).unwrap(), gpu.zeros::<u32>(2).unwrap());
        let mut slots = gpu.slots(&[Sampling::greedy(); 24]).unwrap();
        // SAFETY: neither touches any memory.
        let (add, less) = unsafe { (Operator::new("f32", "warpkit::Sum{}", ""), Comparator::new("f32", "warpkit::Less{}", "")) };
        for array in [Array(2, 3, 4), Array(2, 12, 1)] {
            let errors = [
                gpu.reduce_with(array.of(&items), &add).err(),
                gpu.scan_with(array.of(&items), &add).err(),
                gpu.sort_by(array.of(&mut items), &less).err(),
                gpu.reduce_with(array.of(Expr::of(&items)), &add).err(),
                gpu.unique(array.of(&items)).err(),
                gpu.histogram(array.of(&items), Bins::even(1, 0.0..=1.0)).err(),
                gpu.sample(array.of(&items), &mut slots).err(),
                gpu.route(array.of(&items), Routing::softmax(1)).err(),
                gpu.scatter_reduce(array.of(&items), &indices, Op::Sum, 1).err(),
                gpu.gather_rows(array.of(&items), &indices, 1).err(),
            ];
            for (number, error) in errors.into_iter().enumerate() {
                let message = error.map_or("no error".into(), |error| error.to_string());
                assert!(message.contains("other than an `axis`"), "call {number}: {message}");
            }
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn huge_lines_look_back_through_many_windows() {
    let gpu = gpu();
    for array in [Array(1, 3_000_001, 3), Array(1, 1_000_000, 17), Array(3, 50_000, 100)] {
        check_totals::<u32, u32>(&gpu, array, Op::Sum, Scan::exclusive(Op::Sum).initial(7));
        check_extremes::<f32>(&gpu, array, Pattern::Bell);
    }
}
