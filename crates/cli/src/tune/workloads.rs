//! What each algorithm is tuned on, and the right answers.

use std::fmt;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use warpkit::{Buffer, Element, Float, Gpu, Op, Order, Sampling, Shaped, bf16, reference, rows};

pub const ALGORITHMS: [&str; 7] = ["top_k", "sample", "sort", "reduce", "scan", "running_sum", "softmax"];

/// Only so many results at the end of the output are checked.
const CHECKED: usize = 1 << 16;
const BATCHES: [u64; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];

/// The sizes that one policy is for.
pub struct Class {
    pub algorithm: &'static str,
    pub width: usize,
    pub rows: RangeInclusive<u64>,
    pub length: RangeInclusive<u64>,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} × {}, {} bytes each", self.algorithm, self.rows.end(), self.length.end(), self.width)
    }
}

/// It is measured at the top of its class, where a policy is likeliest to run out of multiprocessors.
pub struct Workload {
    pub class: Class,
    make: Maker,
}

type Maker = fn(&Gpu, usize, usize) -> Result<Box<dyn Trial>>;

impl Workload {
    pub fn prepare(&self, gpu: &Gpu) -> Result<Box<dyn Trial>> {
        (self.make)(gpu, *self.class.rows.end() as usize, *self.class.length.end() as usize)
    }
}

pub fn workloads(algorithm: &'static str) -> Vec<Workload> {
    // Rows come in powers of two, and each class reaches down to half of its size.
    let grid = |width, make: Maker, rows: &[u64], lengths: &[u64]| {
        let class = |rows: u64, length: u64| Class {
            algorithm,
            width,
            rows: rows / 2 + 1..=rows,
            length: length / 2 + 1..=length,
        };
        Vec::from_iter(
            rows.iter()
                .flat_map(|&rows| lengths.iter().map(move |&length| Workload { class: class(rows, length), make })),
        )
    };
    let logits = |of_f32, of_bf16| {
        [(4, of_f32), (2, of_bf16)]
            .into_iter()
            .flat_map(move |(width, make)| grid(width, make, &BATCHES, &[50_304, 151_936]))
    };
    let whole = |width, make, powers: RangeInclusive<u32>| {
        grid(width, make, &[1], &Vec::from_iter(powers.map(|power| 1 << power)))
    };
    match algorithm {
        "top_k" => logits(top_k::<f32>, top_k::<bf16>).collect(),
        "sample" => logits(sample::<f32>, sample::<bf16>).collect(),
        "softmax" => logits(softmax::<f32>, softmax::<bf16>).collect(),
        "sort" => whole(4, sort, 21..=25),
        "reduce" => whole(4, reduce, 12..=26).into_iter().chain(grid(4, reduce, &BATCHES[1..], &[151_936])).collect(),
        "scan" => whole(4, |gpu, rows, length| scan::<u32>(gpu, rows, length, Op::Xor), 12..=26),
        _ => [whole(4, running_sum::<u32>, 12..=26), whole(8, running_sum::<u64>, 12..=25)]
            .into_iter()
            .flatten()
            .collect(),
    }
}

pub trait Trial {
    /// Queues one call.
    fn run(&mut self, gpu: &Gpu) -> warpkit::Result<()>;
    /// Makes one call from a fresh start, and fails unless its answer is right.
    fn check(&mut self, gpu: &Gpu) -> Result<()>;
}

type Call<T, R> = Box<dyn FnMut(&Gpu, Shaped<&Buffer<T>>, &mut Buffer<R>) -> warpkit::Result<()>>;

struct Checked<T, R> {
    input: Buffer<T>,
    length: usize,
    output: Buffer<R>,
    call: Call<T, R>,
    /// How the output ends.
    expected: Vec<R>,
    agree: fn(R, R) -> bool,
}

impl<T: Element, R: Element> Checked<T, R> {
    /// `answer` gives the right results for the last row, and `call` leaves `outputs` in all.
    fn new(
        gpu: &Gpu,
        items: &[T],
        length: usize,
        outputs: usize,
        answer: impl Fn(&[T]) -> Vec<R>,
        call: Call<T, R>,
    ) -> Result<Self> {
        let mut expected = answer(&items[items.len() - length..]);
        expected.drain(..expected.len().saturating_sub(CHECKED));
        Ok(Self {
            input: gpu.upload(items)?,
            length,
            output: gpu.uninit(outputs)?,
            call,
            expected,
            agree: |a, b| a == b,
        })
    }
}

impl<T: Element, R: Element> Trial for Checked<T, R> {
    fn run(&mut self, gpu: &Gpu) -> warpkit::Result<()> {
        (self.call)(gpu, rows(&self.input, self.length), &mut self.output)
    }

    fn check(&mut self, gpu: &Gpu) -> Result<()> {
        gpu.stream().memset_zeros(&mut self.output)?;
        self.run(gpu)?;
        let actual = gpu.download(&self.output.as_view().slice(self.output.len() - self.expected.len()..))?;
        ensure!(actual.into_iter().zip(&self.expected).all(|(a, &b)| (self.agree)(a, b)), "the answer is wrong");
        Ok(())
    }
}

fn random_words(len: usize) -> impl Iterator<Item = u32> {
    let mut rng = fastrand::Rng::with_seed(1);
    (0..len).map(move |_| rng.u32(..))
}

/// A bell curve with a standard deviation of about 3.
fn logits<T: Logit>(len: usize) -> Vec<T> {
    let bell = |word: u32| word.to_le_bytes().into_iter().map(f32::from).sum::<f32>() + word as f32 / u32::MAX as f32;
    random_words(len).map(|word| T::from_f32((bell(word) - 510.5) / 49.0)).collect()
}

trait Logit: Float {
    fn from_f32(value: f32) -> Self;
}

impl Logit for f32 {
    fn from_f32(value: f32) -> Self {
        value
    }
}

impl Logit for bf16 {
    fn from_f32(value: f32) -> Self {
        Self::from_f32(value)
    }
}

fn top_k<T: Logit>(gpu: &Gpu, rows: usize, length: usize) -> Result<Box<dyn Trial>> {
    const K: usize = 50;
    let mut values = gpu.uninit::<T>(rows * K)?;
    let answer = |row: &[T]| reference::top_k(row, K).into_iter().map(|at| at as u32).collect();
    let call: Call<T, u32> = Box::new(move |gpu, input, indices| gpu.top_k_into(input, K, &mut values, indices));
    Ok(Box::new(Checked::new(gpu, &logits(rows * length), length, rows * K, answer, call)?))
}

/// One step with a top-k and one without, since both go by the same policy.
fn sample<T: Logit>(gpu: &Gpu, rows: usize, length: usize) -> Result<Box<dyn Trial>> {
    let request = |row: usize| Sampling::seeded(row as u64).temperature(0.8).top_p(0.9);
    let mut with_top_k = gpu.slots(&vec![request(0).top_k(50); rows])?;
    let mut without = gpu.slots(&Vec::from_iter((0..rows).map(request)))?;
    let answer =
        |row: &[T]| Vec::from_iter(reference::sample(row, &request(rows - 1)).ok().flatten().map(|token| token as u32));
    let call: Call<T, u32> = Box::new(move |gpu, input, tokens| {
        gpu.sample_into(input, &mut with_top_k, tokens)?;
        gpu.set_slot(&mut without, rows - 1, &request(rows - 1))?;
        gpu.sample_into(input, &mut without, tokens)
    });
    Ok(Box::new(Checked::new(gpu, &logits(rows * length), length, rows, answer, call)?))
}

fn softmax<T: Logit>(gpu: &Gpu, rows: usize, length: usize) -> Result<Box<dyn Trial>> {
    let answer = |row: &[T]| reference::softmax(row).into_iter().map(|p| T::from_f32(p as f32)).collect();
    let call: Call<T, T> = Box::new(|gpu, input, output| gpu.softmax_into(input, output));
    let trial = Checked::new(gpu, &logits(rows * length), length, rows * length, answer, call)?;
    Ok(Box::new(Checked { agree: |a: T, b: T| (a.as_() - b.as_()).abs() <= 0.01 * b.as_(), ..trial }))
}

fn of_words<T: Element + From<u32>>(
    gpu: &Gpu,
    [rows, length, outputs]: [usize; 3],
    answer: impl Fn(&[T]) -> Vec<T>,
    call: Call<T, T>,
) -> Result<Box<dyn Trial>> {
    let items = Vec::from_iter(random_words(rows * length).map(T::from));
    Ok(Box::new(Checked::new(gpu, &items, length, rows * outputs, answer, call)?))
}

fn sort(gpu: &Gpu, rows: usize, length: usize) -> Result<Box<dyn Trial>> {
    let answer = |row: &[u32]| {
        let mut sorted = row.to_vec();
        sorted.sort_unstable();
        sorted
    };
    of_words(
        gpu,
        [rows, length, length],
        answer,
        Box::new(|gpu, input, sorted| gpu.sort_into(input, Order::ASCENDING, sorted)),
    )
}

fn reduce(gpu: &Gpu, rows: usize, length: usize) -> Result<Box<dyn Trial>> {
    let answer = |row: &[u32]| vec![reference::reduce(row, Op::Sum)];
    of_words(gpu, [rows, length, 1], answer, Box::new(|gpu, input, sums| gpu.reduce_into(input, Op::Sum, sums)))
}

fn scan<T: Element + From<u32>>(gpu: &Gpu, rows: usize, length: usize, op: Op) -> Result<Box<dyn Trial>> {
    let call: Call<T, T> = Box::new(move |gpu, input, output| gpu.scan_into(input, op, output));
    of_words(gpu, [rows, length, length], |row| reference::scan(row, op), call)
}

fn running_sum<T: Element + From<u32>>(gpu: &Gpu, rows: usize, length: usize) -> Result<Box<dyn Trial>> {
    scan::<T>(gpu, rows, length, Op::Sum)
}

#[cfg(test)]
mod tests {
    use warpkit::Tuning;

    use super::*;

    #[test]
    #[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
    fn each_algorithm_has_knobs_and_a_workload_that_checks_out() {
        let (gpu, _) = crate::device::open().unwrap();
        for algorithm in ALGORITHMS {
            assert!(Tuning::knobs(algorithm).count() > 0, "{algorithm}");
            let mut trial = (workloads(algorithm)[0].make)(&gpu, 2, 3_000).unwrap();
            (0..2).for_each(|_| trial.check(&gpu).unwrap());
        }
    }
}
