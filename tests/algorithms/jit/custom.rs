//! Users' operators, comparators and whole kernels.

use bytemuck::{Pod, Zeroable};
use rand::Rng;
use rand::seq::SliceRandom;
use warpkit::cudarc::driver::{LaunchConfig, PushKernelArg};
use warpkit::{Comparator, Diagnostics, Error, Expr, Gpu, Operator, Scan, segments};

use super::{assert_instructions_at_most, laid_out, layouts};
use crate::support::inputs::{Layout, Pattern, rng};
use crate::support::watched::{Watched, assert_has};
use crate::support::{gpu, on_simulator};

/// An upper triangular 2×2 matrix. No vector holds a whole number of them.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Matrix(u32, u32, u32);

/// Every matrix here has an odd diagonal, so padding would trap.
const MATRIX: &str = "
    struct Matrix { u32 a, b, d; };
    Matrix product(Matrix x, Matrix y) {
      if (x.a % 2 == 0 || y.a % 2 == 0) __trap();
      return {x.a * y.a, x.a * y.b + x.b * y.d, x.d * y.d};
    }
    bool before(const Matrix& x, const Matrix& y) { return x.b % 50 > y.b % 50; }";

fn product(x: Matrix, y: Matrix) -> Matrix {
    Matrix(x.0.wrapping_mul(y.0), x.0.wrapping_mul(y.1).wrapping_add(x.1.wrapping_mul(y.2)), x.2.wrapping_mul(y.2))
}

fn matrices(len: usize) -> Vec<Matrix> {
    let mut rng = rng(len as u64);
    (0..len).map(|_| Matrix(rng.random::<u32>() | 1, rng.random(), rng.random::<u32>() | 1)).collect()
}

fn operator<T: Pod>(type_name: &str, function: &str, source: &str) -> Operator<T> {
    // SAFETY: the tests' functions touch no memory, and meet no value that they trap on.
    unsafe { Operator::new(type_name, function, source) }
}

/// Maps each of N states to the next.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
struct Table<const N: usize>([u8; N]);

// SAFETY: it is nothing but bytes.
unsafe impl<const N: usize> Pod for Table<N> {}
// SAFETY: as above.
unsafe impl<const N: usize> Zeroable for Table<N> {}

/// Scans and reduces tables, by following one and then the other.
fn check_large_type<const N: usize>(has_identity: bool) {
    let source = format!(
        "struct Table {{ u8 next[{N}]; }};
        Table then(Table f, Table g) {{ for (int i = 0; i < {N}; i++) f.next[i] = g.next[f.next[i]]; return f; }}"
    );
    let then = |f: Table<N>, g: Table<N>| Table(f.0.map(|state| g.0[usize::from(state)]));
    let (watched, identity) =
        (Watched::new("ptx", Diagnostics::default()), Table(std::array::from_fn(|state| state as u8)));
    let (gpu, mut rng, op) = (&watched.gpu, rng(N as u64), operator("Table", "then", &source));
    let (op, nothing) = if has_identity { (op.identity(identity), identity) } else { (op, Table::zeroed()) };
    let layout = Layout::ragged(gpu, &[3, 0, 600, 1], 2);
    let mut items = vec![identity; layout.len];
    items.iter_mut().for_each(|table| table.0.shuffle(&mut rng));
    let (buffer, start) = (gpu.upload(&items).unwrap(), items[0]);
    let rows = || layout.segments.iter().map(|segment| items[segment.clone()].iter().copied());

    let scanned = gpu.scan_with(layout.cut(&buffer), Scan::exclusive(&op).initial(start)).unwrap();
    assert_instructions_at_most(&watched, 14_000);
    let due =
        rows().map(|row| row.scan(start, |total, item| Some(std::mem::replace(total, then(*total, item)))).collect());
    assert!(gpu.download(&scanned).unwrap() == laid_out(&layout, vec![Table::zeroed(); layout.len], due));

    let totals = gpu.reduce_with(layout.cut(&buffer), &op).unwrap();
    assert_instructions_at_most(&watched, 14_000);
    assert!(gpu.download(&totals).unwrap().into_iter().eq(rows().map(|row| row.reduce(then).unwrap_or(nothing))));
}

kernel_tests! {
    fn a_struct_of_expressions_keeps_its_order_on_every_shape() {
        let (gpu, op) = (gpu(), operator::<[u32; 3]>("Matrix", "product", MATRIX));
        for layout in layouts(&gpu, 3001) {
            let items = Pattern::Bits.items::<u32>(layout.len, 1);
            let on_card = gpu.upload(&items).unwrap();
            let x = Expr::of(&on_card);
            let input = layout.cut(Expr::zip([x | 1, Expr::column().cast(), (x >> 8) | 1]));
            let running = Vec::from_iter(layout.segments.iter().map(|row| {
                let matrices = items[row.clone()].iter().zip(0..).map(|(x, column)| Matrix(x | 1, column, (x >> 8) | 1));
                let step = |total: &mut Matrix, next| {
                    *total = product(*total, next);
                    Some([total.0, total.1, total.2])
                };
                Vec::from_iter(matrices.scan(Matrix(1, 0, 1), step))
            }));
            let totals = Vec::from_iter(running.iter().map(|row| row.last().copied().unwrap_or_default()));
            assert!(gpu.download(&gpu.reduce_with(input, &op).unwrap()).unwrap() == totals, "{layout:?}");
            let scanned = gpu.download(&gpu.scan_with(input, &op).unwrap()).unwrap();
            assert!(scanned == laid_out(&layout, vec![[0; 3]; layout.len], running), "{layout:?}");
        }
    }

    /// The user's names are also names in warpkit's headers, and the operator has the kernels for an identity.
    fn smoke_a_commutative_operator_takes_an_expression() {
        let source = "using Formula = u32; Formula reduce(Formula a, Formula b) { return a + b; }";
        let (gpu, add) = (gpu(), operator::<u32>("Formula", "reduce", source).commutative().identity(0));
        for len in [1, 383, 9001] {
            let odd = (Expr::index().cast::<u32>() * 2 + 1).with_len(len as usize);
            assert_eq!(gpu.download(&gpu.reduce_with(odd, &add).unwrap()).unwrap(), [len * len]);
            let squares = gpu.download(&gpu.scan_with(odd, Scan::exclusive(&add)).unwrap()).unwrap();
            assert!(squares.into_iter().eq((0..len).map(|at| at * at)), "{len}");
        }
    }

    fn the_kernels_of_a_large_type_stay_small() {
        check_large_type::<128>(false);
        check_large_type::<127>(true);
    }

    fn a_large_aligned_type_is_reduced_in_any_order() {
        let source = "struct Sums { u64 of[16]; }; Sums add(Sums a, Sums b) { for (int i = 0; i < 16; i++) a.of[i] += b.of[i]; return a; }";
        let (gpu, add) = (gpu(), operator::<[u64; 16]>("Sums", "add", source).commutative());
        let items = Vec::from_iter((0..3000).map(|at| std::array::from_fn(|field| at << (3 * field))));
        let (buffer, offsets) = (gpu.upload(&items).unwrap(), gpu.upload(&[0u32, 3000]).unwrap());
        let due: [u64; 16] = std::array::from_fn(|field| items.iter().map(|item| item[field]).fold(0, u64::wrapping_add));
        assert_eq!(gpu.download(&gpu.reduce_with(&buffer, &add).unwrap()).unwrap(), [due]);
        assert_eq!(gpu.download(&gpu.reduce_with(segments(&buffer, &offsets), &add).unwrap()).unwrap(), [due]);
    }

    fn an_operator_keeps_its_operands_in_order_and_sees_no_padding() {
        let (gpu, op, start) = (gpu(), operator("Matrix", "product", MATRIX), Matrix(3, 1, 5));
        for layout in layouts(&gpu, 5003) {
            let items = matrices(layout.len);
            let rows = || layout.segments.iter().map(|segment| items[segment.clone()].iter().copied());
            let mut buffer = gpu.upload(&items).unwrap();

            let totals = rows().map(|row| row.reduce(product).unwrap_or(Matrix::zeroed()));
            assert!(gpu.download(&gpu.reduce_with(layout.cut(&buffer), &op).unwrap()).unwrap().into_iter().eq(totals), "{layout:?}");

            let inclusive = rows().map(|row| row.scan(None, |total, item| Some(*total.insert(total.map_or(item, |total| product(total, item))))).collect());
            let expected = laid_out(&layout, vec![Matrix::zeroed(); layout.len], inclusive);
            assert!(gpu.download(&gpu.scan_with(layout.cut(&buffer), &op).unwrap()).unwrap() == expected, "{layout:?}");

            let exclusive = rows().map(|row| row.scan(start, |total, item| Some(std::mem::replace(total, product(*total, item)))).collect());
            gpu.scan_with_in_place(layout.cut(&mut buffer), Scan::exclusive(&op).initial(start)).unwrap();
            assert!(gpu.download(&buffer).unwrap() == laid_out(&layout, items.clone(), exclusive), "{layout:?}");
        }
    }

    fn an_identity_is_the_total_of_nothing() {
        let (gpu, least) = (gpu(), operator("u16", "warpkit::Min{}", "").commutative().identity(u16::MAX));
        let items = Vec::from_iter((0..20_001u32).map(|at| (30_000 - at + at * 7919 % 1009) as u16));
        let buffer = gpu.upload(&items).unwrap();
        assert_eq!(gpu.download(&gpu.reduce_with(&buffer, &least).unwrap()).unwrap(), [*items.iter().min().unwrap()]);
        assert_eq!(gpu.download(&gpu.reduce_with(&gpu.zeros(0).unwrap(), &least).unwrap()).unwrap(), [u16::MAX]);
    }

    fn a_scan_with_an_identity_keeps_its_operands_in_order() {
        let source = "struct Line { u32 a, b; }; Line then(Line f, Line g) { return {g.a * f.a, g.a * f.b + g.b}; }";
        let then = |f: [u32; 2], g: [u32; 2]| [g[0].wrapping_mul(f[0]), g[0].wrapping_mul(f[1]).wrapping_add(g[1])];
        let (gpu, op) = (gpu(), operator("Line", "then", source).identity([1, 0]));
        for len in [1, 777, 20_001] {
            let items = Vec::from_iter(matrices(len).iter().map(|matrix| [matrix.0, matrix.1]));
            let results = gpu.scan_with(&gpu.upload(&items).unwrap(), Scan::exclusive(&op)).unwrap();
            let expected = items.iter().scan([1, 0], |total, &item| Some(std::mem::replace(total, then(*total, item))));
            assert!(gpu.download(&results).unwrap().into_iter().eq(expected), "{len}");
        }
    }

    fn sort_by_is_stable_on_every_shape() {
        // SAFETY: it touches no memory.
        let (gpu, before) = (gpu(), unsafe { Comparator::new("Matrix", "before", MATRIX) });
        for layout in layouts(&gpu, 7001) {
            let mut items = matrices(layout.len);
            let mut buffer = gpu.upload(&items).unwrap();
            gpu.sort_by(layout.cut(&mut buffer), &before).unwrap();
            for segment in &layout.segments {
                items[segment.clone()].sort_by_key(|item| std::cmp::Reverse(item.1 % 50));
            }
            assert!(gpu.download(&buffer).unwrap() == items, "{layout:?}");
        }
    }

    /// Their sizes give the merges every kind of copy and of block, and they lie off a vector's boundary.
    fn sort_by_takes_records_of_any_size() {
        fn check<const N: usize>(gpu: &Gpu, len: usize) where [u8; N]: Pod {
            let source = format!("struct R {{ u8 b[{N}]; }}; bool before(const R& x, const R& y) {{ return x.b[1] < y.b[1]; }}");
            // SAFETY: it touches no memory.
            let before = unsafe { Comparator::<[u8; N]>::new("R", "before", &source) };
            let mut items: Vec<[u8; N]> = bytemuck::cast_slice(&Pattern::Bits.items::<u8>(N * len, 1)).to_vec();
            let mut buffer = gpu.upload(&items).unwrap();
            gpu.sort_by(&mut buffer.slice_mut(1..).unwrap(), &before).unwrap();
            items[1..].sort_by_key(|item| item[1]);
            assert!(gpu.download(&buffer).unwrap() == items, "{N} bytes");
        }
        let (gpu, large) = (gpu(), if on_simulator() { 25_000 } else { 900_000 });
        check::<2>(&gpu, 12_000);
        check::<12>(&gpu, 5000);
        check::<32>(&gpu, large);
        check::<128>(&gpu, large / 3);
    }

    /// Long enough for each block to merge several tiles.
    fn sort_by_is_stable_on_long_segments() {
        // SAFETY: it touches no memory.
        let before = unsafe { Comparator::new("u32", "before", "bool before(u32 a, u32 b) { return a >> 20 < b >> 20; }") };
        let (gpu, len) = (gpu(), if on_simulator() { 250_001 } else { 20_000_001 });
        for layout in [Layout::whole(len), Layout::rows(3, 9001), Layout::first(&gpu, 8000, 20_000), Layout::ragged(&gpu, &[len / 3, 5, len / 7], 2)] {
            let mut items = Pattern::Bits.items::<u32>(layout.len, 1);
            let mut buffer = gpu.upload(&items).unwrap();
            gpu.sort_by(layout.cut(&mut buffer), &before).unwrap();
            layout.segments.iter().for_each(|segment| items[segment.clone()].sort_by_key(|item| item >> 20));
            assert!(gpu.download(&buffer).unwrap() == items, "{layout:?}");
        }
    }

    fn a_bad_order_or_bad_offsets_stay_within_the_buffer() {
        let erratic = "bool erratic(u32 a, u32 b) { return (a * 2654435761u ^ b * 40503u) >> 13 & 1; }";
        // SAFETY: it touches no memory.
        let erratic = unsafe { Comparator::new("u32", "erratic", erratic) };
        let watched = Watched::new("memory", Diagnostics::default());
        let gpu = &watched.gpu;
        let items = Vec::from_iter(0..8002u32);
        for offsets in [&[0u32, 8000][..], &[10, 7000, 3, 90_000, 5000, u32::MAX]] {
            let (mut buffer, offsets) = (gpu.upload(&items).unwrap(), gpu.upload(offsets).unwrap());
            gpu.sort_by(segments(&mut buffer.as_view_mut().slice_mut(1..8001), &offsets), &erratic).unwrap();
            assert_has(&watched.take(), &["warpkit memory: scratch: 32000 bytes"]);
            let after = gpu.download(&buffer).unwrap();
            assert!(after[0] == 0 && after[8001] == 8001 && after[1..8001].iter().all(|item| (1..8001).contains(item)));
        }
    }

    fn a_compile_error_quotes_the_users_line() {
        let gpu = gpu();
        let items = gpu.zeros::<[u32; 2]>(1).unwrap();
        let reason = |source| match gpu.reduce_with(&items, &operator("Pair", "first", source)) {
            Err(error @ Error::Compile { .. }) => error.to_string(),
            other => panic!("{other:?}"),
        };
        let misspelt = "struct Pair { u32 a, b; };\nPair first(Pair x, Pair y) { return ex; }";
        assert_has(&reason(misspelt), &["source.cu(2)", "return ex;"]);
        assert_has(&reason("using Pair = u32; Pair first(Pair x, Pair) { return x; }"), &["has 8 bytes in Rust"]);
        assert_has(&reason("using Pair = u64; Pair first(Pair x, Pair) { return x; }"), &["aligned to 4 in Rust"]);

        let huge = gpu.reduce_with(&gpu.zeros::<[u64; 17]>(1).unwrap(), &operator("Huge", "first", ""));
        assert!(matches!(huge, Err(Error::TooLarge { .. })));
        assert_has(&gpu.compile("", &["--no-such-option"]).unwrap_err().to_string(), &["--no-such-option"]);
        assert!(matches!(gpu.compile("\0", &[]), Err(Error::InvalidArgument { .. })));
    }

    fn a_users_kernel_compiles_against_the_headers() {
        let source = r#"
            #include <warpkit/warp/reduce.cuh>
            extern "C" __global__ void total(int* x) { x[threadIdx.x] = warpkit::warp_reduce(x[threadIdx.x], warpkit::Sum{}); }"#;
        let gpu = gpu();
        let kernel = gpu.compile(source, &[]).unwrap().load_function("total").unwrap();
        let mut items = gpu.upload(&Vec::from_iter(0..32)).unwrap();
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (32, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: there is an item for each thread.
        unsafe { gpu.stream().launch_builder(&kernel).arg(&mut items).launch(config) }.unwrap();
        assert_eq!(gpu.download(&items).unwrap()[0], 496);
    }
}
