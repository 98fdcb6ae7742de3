//! Seeded items and shapes to test on.

use std::ops::Range;

use num_traits::{AsPrimitive, Bounded};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use warpkit::{Buffer, Element, Gpu, Shaped, first, ragged_rows, ragged_rows_from, segments, strided_rows};

/// An element that tests can make up.
pub trait Item: Element + Bounded {
    fn from_f64(value: f64) -> Self;
}

impl<T: Element + Bounded> Item for T
where
    f64: AsPrimitive<T>,
{
    fn from_f64(value: f64) -> Self {
        value.as_()
    }
}

/// Calls a generic function with each element type.
macro_rules! for_each_type {
    ($check:ident($($argument:expr),*)) => {
        $check::<u8>($($argument),*);
        $check::<i8>($($argument),*);
        $check::<u16>($($argument),*);
        $check::<i16>($($argument),*);
        $check::<u32>($($argument),*);
        $check::<i32>($($argument),*);
        $check::<u64>($($argument),*);
        $check::<i64>($($argument),*);
        $check::<warpkit::f16>($($argument),*);
        $check::<warpkit::bf16>($($argument),*);
        $check::<f32>($($argument),*);
        $check::<f64>($($argument),*);
    };
}

#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    /// Any bits, so for floats also NaNs with signs and payloads.
    Bits,
    /// Three random words ANDed.
    SparseBits,
    Bell,
    Ascending,
    Descending,
    Constant,
    /// Sixteen distinct values.
    Tied,
    /// All but one in a hundred are as low as the type goes.
    Masked,
    /// Zeros, infinities and NaNs of both signs, and the type's bounds.
    Extremes,
}

impl Pattern {
    pub const ALL: [Self; 9] = [
        Self::Bits,
        Self::SparseBits,
        Self::Bell,
        Self::Ascending,
        Self::Descending,
        Self::Constant,
        Self::Tied,
        Self::Masked,
        Self::Extremes,
    ];

    pub fn items<T: Item>(self, len: usize, seed: u64) -> Vec<T> {
        let mut rng = rng(seed);
        let from_bits = |bits: u64| bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()]);
        let floats = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN].map(T::from_f64);
        let extremes = [&floats[..], &[T::min_value(), T::max_value(), from_bits(u64::MAX), from_bits(1)]].concat();
        let item = |i: usize| match self {
            Self::Bits => from_bits(rng.random()),
            Self::SparseBits => from_bits(rng.random::<u64>() & rng.random::<u64>() & rng.random::<u64>()),
            Self::Bell => T::from_f64((0..4).map(|_| rng.random_range(-2.6..2.6)).sum()),
            Self::Ascending => T::from_f64(i as f64),
            Self::Descending => T::from_f64((len - i) as f64),
            Self::Constant => T::from_f64(1.0),
            Self::Tied => T::from_f64(rng.random_range(0..16).into()),
            Self::Masked if rng.random_ratio(1, 100) => T::from_f64(rng.random_range(0.0..9.0)),
            Self::Masked => T::from_f64(f64::NEG_INFINITY),
            Self::Extremes => extremes[rng.random_range(0..extremes.len())],
        };
        (0..len).map(item).collect()
    }
}

pub fn rng(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

/// A size whose logarithm to base 2 is uniform in `bits`.
pub fn random_size(rng: &mut StdRng, bits: Range<f64>) -> usize {
    2f64.powf(rng.random_range(bits)) as usize
}

/// Fails at the first item whose bits differ.
#[track_caller]
pub fn assert_same_bits<T: Element>(actual: &[T], expected: &[T], case: impl std::fmt::Debug) {
    assert_eq!(actual.len(), expected.len(), "{case:?}");
    let differs = |&i: &usize| bytemuck::bytes_of(&actual[i]) != bytemuck::bytes_of(&expected[i]);
    if let Some(i) = (0..actual.len()).find(differs) {
        let item = std::any::type_name::<T>();
        panic!("{case:?}: {item} number {i} is {:?}, not {:?}", actual[i], expected[i]);
    }
}

/// A way to cut a buffer, known on the host as well as on the device.
#[derive(Debug)]
pub struct Layout {
    /// Items in the buffer.
    pub len: usize,
    pub segments: Vec<Range<usize>>,
    segmentation: Segmentation,
}

#[derive(Debug)]
enum Segmentation {
    Rows { columns: usize, stride: usize },
    RaggedRows { columns: usize, lengths: Buffer<i32> },
    RaggedRowsFrom { columns: usize, starts: Buffer<i64>, lengths: Buffer<i64> },
    Segments(Buffer<u32>),
    WideSegments(Buffer<u64>),
    First(Buffer<u32>),
}

impl Layout {
    pub fn whole(len: usize) -> Self {
        Self::rows(1, len)
    }

    /// A segment of that length, whose length the host knows or does not know. Those take different kernels.
    pub fn with_and_without_offsets(gpu: &Gpu, len: usize) -> [Self; 2] {
        [Self::ragged(gpu, &[len, 0], 1), Self::whole(len)]
    }

    pub fn rows(rows: usize, columns: usize) -> Self {
        Self::strided(rows, columns, columns)
    }

    /// The last row has no padding.
    pub fn strided(rows: usize, columns: usize, stride: usize) -> Self {
        let segments: Vec<_> = (0..rows).map(|row| row * stride..row * stride + columns).collect();
        Self {
            len: segments.last().map_or(0, |last| last.end),
            segments,
            segmentation: Segmentation::Rows { columns, stride },
        }
    }

    /// The lengths go to the device as they are, even if they are negative or too long.
    pub fn ragged_rows(gpu: &Gpu, columns: usize, lengths: &[i32]) -> Self {
        let parts = lengths.iter().map(|&length| (0, length.into()));
        Self::parts_of_rows(columns, parts, Segmentation::RaggedRows { columns, lengths: gpu.upload(lengths).unwrap() })
    }

    /// The same with a start and a length for each row.
    pub fn ragged_rows_from(gpu: &Gpu, columns: usize, parts: &[(i64, i64)]) -> Self {
        let (starts, lengths): (Vec<_>, Vec<_>) = parts.iter().copied().unzip();
        let (starts, lengths) = (gpu.upload(&starts).unwrap(), gpu.upload(&lengths).unwrap());
        Self::parts_of_rows(columns, parts.iter().copied(), Segmentation::RaggedRowsFrom { columns, starts, lengths })
    }

    /// Seeded starts and lengths, some of which leave their row at either end.
    pub fn random_ragged_rows(gpu: &Gpu, rows: usize, columns: usize) -> Self {
        let (mut rng, most) = (rng((rows * columns) as u64), columns as i64);
        let part = |_| (rng.random_range(-1..=most / 2), rng.random_range(-1..=most + 1));
        Self::ragged_rows_from(gpu, columns, &Vec::from_iter((0..rows).map(part)))
    }

    fn parts_of_rows(columns: usize, parts: impl Iterator<Item = (i64, i64)>, segmentation: Segmentation) -> Self {
        let within = |number: i64, most: usize| number.clamp(0, most as i64) as usize;
        let segments = Vec::from_iter(parts.enumerate().map(|(row, (start, length))| {
            let start = within(start, columns);
            let begin = row * columns + start;
            begin..begin + within(length, columns - start)
        }));
        Self { len: segments.len() * columns, segments, segmentation }
    }

    /// Segments by offsets, with `margin` uncovered items at either end. An odd number of segments gets 64-bit offsets.
    pub fn ragged(gpu: &Gpu, lengths: &[usize], margin: usize) -> Self {
        let mut offsets = vec![margin];
        lengths.iter().for_each(|length| offsets.push(offsets[offsets.len() - 1] + length));
        let segmentation = match lengths.len() % 2 {
            0 => Segmentation::Segments(gpu.upload(&Vec::from_iter(offsets.iter().map(|&at| at as u32))).unwrap()),
            _ => Segmentation::WideSegments(gpu.upload(&Vec::from_iter(offsets.iter().map(|&at| at as u64))).unwrap()),
        };
        Self {
            len: offsets[lengths.len()] + margin,
            segments: offsets.windows(2).map(|at| at[0]..at[1]).collect(),
            segmentation,
        }
    }

    pub fn first(gpu: &Gpu, count: u32, len: usize) -> Self {
        let segments = std::iter::once(0..len.min(count as usize)).collect();
        Self { len, segments, segmentation: Segmentation::First(gpu.upload(&[count]).unwrap()) }
    }

    pub fn cut<B>(&self, buffer: B) -> Shaped<'_, B> {
        match &self.segmentation {
            Segmentation::Rows { columns, stride } => strided_rows(buffer, *columns, *stride),
            Segmentation::RaggedRows { columns, lengths } => ragged_rows(buffer, *columns, lengths),
            Segmentation::RaggedRowsFrom { columns, starts, lengths } => {
                ragged_rows_from(buffer, *columns, starts, lengths)
            }
            Segmentation::Segments(offsets) => segments(buffer, offsets),
            Segmentation::WideSegments(offsets) => segments(buffer, offsets),
            Segmentation::First(count) => first(buffer, count),
        }
    }
}

/// The same `gpu` with an algorithm's knobs fixed, as in `threads = 128`.
pub fn tuned(gpu: &Gpu, algorithm: &str, knobs: &[(&str, u32)]) -> Gpu {
    let knobs: String = knobs.iter().map(|(knob, value)| format!("{knob} = {value}\n")).collect();
    gpu.with_tuning(format!("version = 1\n[[policy]]\nalgorithm = '{algorithm}'\n{knobs}").parse().unwrap())
}
