//! One call of each algorithm, with its input and the right answer.

use anyhow::{Result, ensure};
use warpkit::{Bins, Buffer, Element, Expr, Float, Gpu, Keep, Op, Order, Sampling, bf16, reference, rows, segments};

/// Only so many results at the end of the output are checked.
const CHECKED: usize = 1 << 16;

pub trait Trial {
    /// Queues one call.
    fn run(&mut self, gpu: &Gpu) -> warpkit::Result<()>;
    /// Makes one call from a fresh start, and fails unless its answer is right.
    fn check(&mut self, gpu: &Gpu) -> Result<()>;
}

type Call<T, R> = Box<dyn FnMut(&Gpu, &Buffer<T>, &mut Buffer<R>) -> warpkit::Result<()>>;

struct Checked<T, R> {
    input: Buffer<T>,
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
        Ok(Self { input: gpu.upload(items)?, output: gpu.uninit(outputs)?, call, expected, agree: |a, b| a == b })
    }
}

impl<T: Element, R: Element> Trial for Checked<T, R> {
    fn run(&mut self, gpu: &Gpu) -> warpkit::Result<()> {
        (self.call)(gpu, &self.input, &mut self.output)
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

pub trait Logit: Float {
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

pub fn top_k<T: Logit>(gpu: &Gpu, count: usize, length: usize) -> Result<Box<dyn Trial>> {
    const K: usize = 50;
    let mut values = gpu.uninit::<T>(count * K)?;
    let answer = |row: &[T]| reference::top_k(row, K).into_iter().map(|at| at as u32).collect();
    let call: Call<T, u32> =
        Box::new(move |gpu, input, indices| gpu.top_k_into(rows(input, length), K, &mut values, indices));
    Ok(Box::new(Checked::new(gpu, &logits(count * length), length, count * K, answer, call)?))
}

/// One step with a top-k and one without, since both go by the same policy.
pub fn sample<T: Logit>(gpu: &Gpu, count: usize, length: usize) -> Result<Box<dyn Trial>> {
    let request = |row: usize| Sampling::new(row as u64).temperature(0.8).top_p(0.9);
    let mut with_top_k = gpu.slots(&vec![request(0).top_k(50); count])?;
    let mut without = gpu.slots(&Vec::from_iter((0..count).map(request)))?;
    let answer = |row: &[T]| {
        Vec::from_iter(reference::sample(row, &request(count - 1)).ok().flatten().map(|token| token as u32))
    };
    let call: Call<T, u32> = Box::new(move |gpu, input, tokens| {
        gpu.sample_into(rows(input, length), &mut with_top_k, tokens)?;
        gpu.set_slot(&mut without, count - 1, &request(count - 1))?;
        gpu.sample_into(rows(input, length), &mut without, tokens)
    });
    Ok(Box::new(Checked::new(gpu, &logits(count * length), length, count, answer, call)?))
}

pub fn softmax<T: Logit>(gpu: &Gpu, count: usize, length: usize) -> Result<Box<dyn Trial>> {
    let answer = |row: &[T]| reference::softmax(row).into_iter().map(|p| T::from_f32(p as f32)).collect();
    let call: Call<T, T> = Box::new(move |gpu, input, output| gpu.softmax_into(rows(input, length), output));
    let trial = Checked::new(gpu, &logits(count * length), length, count * length, answer, call)?;
    Ok(Box::new(Checked { agree: |a: T, b: T| (a.as_() - b.as_()).abs() <= 0.01 * b.as_(), ..trial }))
}

/// A trial on `count` rows of random words, with so many `outputs` in all.
fn of_words<T: Element + From<u32>>(
    gpu: &Gpu,
    [count, length, outputs]: [usize; 3],
    answer: impl Fn(&[T]) -> Vec<T>,
    call: impl FnMut(&Gpu, &Buffer<T>, &mut Buffer<T>) -> warpkit::Result<()> + 'static,
) -> Result<Box<dyn Trial>> {
    let items = Vec::from_iter(random_words(count * length).map(T::from));
    Ok(Box::new(Checked::new(gpu, &items, length, outputs, answer, Box::new(call))?))
}

/// Even keys alone, and uneven ones with their indices, since both go by the same policy.
pub fn sort(gpu: &Gpu, count: usize, length: usize) -> Result<Box<dyn Trial>> {
    let answer = |row: &[u32]| {
        let mut sorted = row.to_vec();
        sorted.sort_unstable();
        sorted
    };
    let uneven = gpu.upload(&logits::<f32>(count * length))?;
    let (mut keys, mut indices) = (gpu.uninit::<f32>(uneven.len())?, gpu.uninit::<u32>(uneven.len())?);
    of_words(gpu, [count, length, count * length], answer, move |gpu, input, sorted| {
        gpu.argsort_into(rows(&uneven, length), Order::ASCENDING, &mut keys, &mut indices)?;
        gpu.sort_into(rows(input, length), Order::ASCENDING, sorted)
    })
}

pub fn reduce(gpu: &Gpu, count: usize, length: usize) -> Result<Box<dyn Trial>> {
    let answer = |row: &[u32]| vec![reference::reduce(row, Op::Sum)];
    of_words(gpu, [count, length, count], answer, move |gpu, input, sums| {
        gpu.reduce_into(rows(input, length), Op::Sum, sums)
    })
}

/// The segments are of random lengths, and `length` is their average.
pub fn reduce_segments(gpu: &Gpu, count: usize, length: usize) -> Result<Box<dyn Trial>> {
    let len = count * length;
    let mut cuts = Vec::from_iter(random_words(count - 1).map(|word| word % len as u32).chain([0, len as u32]));
    cuts.sort_unstable();
    let offsets = gpu.upload(&cuts)?;
    let answer = |items: &[u32]| {
        cuts.windows(2).map(|ends| reference::reduce(&items[ends[0] as usize..ends[1] as usize], Op::Sum)).collect()
    };
    of_words(gpu, [1, len, count], answer, move |gpu, input, sums| {
        gpu.reduce_into(segments(input, &offsets), Op::Sum, sums)
    })
}

pub fn scan<T: Element + From<u32>>(gpu: &Gpu, length: usize, op: Op) -> Result<Box<dyn Trial>> {
    let answer = |items: &[T]| reference::scan(items, op);
    of_words(gpu, [1, length, length], answer, move |gpu, input, output| gpu.scan_into(input, op, output))
}

pub fn transform(gpu: &Gpu, length: usize) -> Result<Box<dyn Trial>> {
    let answer = |items: &[u32]| items.iter().map(|item| item.wrapping_mul(3).wrapping_add(1)).collect();
    of_words(gpu, [1, length, length], answer, |gpu, input, output| gpu.transform_into(Expr::of(input) * 3 + 1, output))
}

/// Keeps the odd items.
pub fn select(gpu: &Gpu, length: usize) -> Result<Box<dyn Trial>> {
    let is_odd = Vec::from_iter(random_words(length).map(|word| word as u8 & 1));
    let answer = |items: &[u32]| reference::partition(items, |at| is_odd[at] == 1).0;
    let kept = is_odd.iter().filter(|&&flag| flag == 1).count();
    let (flags, mut count) = (gpu.upload(&is_odd)?, gpu.uninit(1)?);
    of_words(gpu, [1, length, kept], answer, move |gpu, input, kept| {
        gpu.select_into(input, Keep::flags(&flags), kept, &mut count)
    })
}

/// Rising keys, in runs of four on average, and how many runs there are.
fn short_runs(length: usize) -> (Vec<u32>, usize) {
    let mut key = 0;
    let keys = Vec::from_iter(random_words(length).map(|word| {
        key += u32::from(word % 4 == 0);
        key
    }));
    let runs = (key - keys[0] + 1) as usize;
    (keys, runs)
}

pub fn run_lengths(gpu: &Gpu, length: usize) -> Result<Box<dyn Trial>> {
    let (keys, runs) = short_runs(length);
    let (mut first_keys, mut count) = (gpu.uninit(runs)?, gpu.uninit(1)?);
    let answer = |keys: &[u32]| reference::runs(keys).into_iter().map(|(_, run)| run.len() as u32).collect();
    let call: Call<u32, u32> =
        Box::new(move |gpu, keys, lengths| gpu.run_lengths_into(keys, &mut first_keys, lengths, &mut count));
    Ok(Box::new(Checked::new(gpu, &keys, length, runs, answer, call)?))
}

pub fn sum_by_key(gpu: &Gpu, length: usize) -> Result<Box<dyn Trial>> {
    let (host_keys, runs) = short_runs(length);
    let (keys, mut first_keys, mut count) = (gpu.upload(&host_keys)?, gpu.uninit(runs)?, gpu.uninit(1)?);
    let answer = |values: &[u32]| reference::reduce_by_key(&host_keys, values, Op::Sum).1;
    of_words(gpu, [1, length, runs], answer, move |gpu, values, sums| {
        gpu.reduce_by_key_into(&keys, values, Op::Sum, &mut first_keys, sums, &mut count)
    })
}

pub fn histogram(gpu: &Gpu, length: usize) -> Result<Box<dyn Trial>> {
    const BINS: usize = 1024;
    let items = Vec::from_iter(random_words(length).map(|word| word % BINS as u32));
    let answer = |items: &[u32]| reference::histogram(items, &Vec::from_iter(0..=BINS as u32));
    let call: Call<u32, u32> = Box::new(|gpu, input, counts| gpu.histogram_into(input, Bins::integers(BINS), counts));
    Ok(Box::new(Checked::new(gpu, &items, length, BINS, answer, call)?))
}
