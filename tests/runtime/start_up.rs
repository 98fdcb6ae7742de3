//! What a server does at start-up leaves its first requests nothing to load.

use warpkit::memory::{BuddyAllocator, Budget, Pool};
use warpkit::{Buffer, Diagnostics, Expr, Gpu, Op, Order, Result, Sampling, Slots, rows};

use crate::support::busy::{Spin, is_busy};
use crate::support::gpu;
use crate::support::process::alone;
use crate::support::watched::{Watched, assert_has};

fn serve(gpu: &Gpu, logits: &Buffer<f32>, slots: &mut Slots) -> Result<()> {
    let input = rows(logits, logits.len() / slots.len());
    gpu.top_k(input, 50)?;
    gpu.sample(input, slots)?;
    gpu.softmax(input)?;
    gpu.scan(input, Op::Sum)?;
    gpu.argsort(input, Order::DESCENDING).map(drop)
}

kernel_tests! {
    fn nothing_loads_after_start_up() {
        alone(|| {
            let watched = Watched::new("images", Diagnostics::default());
            let gpu = &watched.gpu;
            let total = |logits: &Buffer<f32>, columns, scale: f32| {
                gpu.transform_reduce(rows(Expr::of(logits) * scale, columns), Op::Sum).unwrap()
            };
            gpu.load_kernels().unwrap();
            total(&gpu.zeros(1).unwrap(), 1, 1.0);
            assert_has(&watched.take(), &["softmax: embedded image", "transform_reduce_kernel"]);

            let (logits, mut slots) = (gpu.zeros(4000).unwrap(), gpu.slots(&[Sampling::seeded(1); 2]).unwrap());
            serve(gpu, &logits, &mut slots).unwrap();
            total(&logits, 2000, 0.5);
            assert_eq!(watched.take(), "");
        });
    }
}

#[test]
#[ignore = "needs a real GPU"]
fn gpu_only_first_calls_do_not_wait_after_start_up() {
    alone(|| {
        let gpu = gpu();
        let pool = Pool::new(BuddyAllocator::new(gpu.stream().context(), Budget::Bytes(256 << 20)).unwrap()).unwrap();
        let (gpu, spin) = (gpu.with_pool(&pool).unwrap(), Spin::load(gpu.stream().context()));
        let (logits, mut slots) = (gpu.zeros(8 * 151_936).unwrap(), gpu.slots(&[Sampling::seeded(1); 8]).unwrap());
        gpu.load_kernels().unwrap();

        // This stream is busy for just as long as the first kernel runs.
        let spun = gpu.stream().context().new_stream().unwrap();
        spin.launch(gpu.stream());
        spun.join(gpu.stream()).unwrap();
        serve(&gpu, &logits, &mut slots).unwrap();
        assert!(is_busy(&spun), "a call waited for the kernel ahead of it");
    });
}
