//! What each algorithm is tuned on.

use std::fmt;
use std::ops::RangeInclusive;

use anyhow::Result;
use warpkit::{Gpu, Op, bf16};

use super::trials::{self, Trial};

const BATCHES: [u64; 9] = [1, 2, 4, 8, 16, 32, 64, 128, 256];

/// The sizes that one policy is for.
#[derive(Clone)]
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
#[derive(Clone)]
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
        "top_k" => logits(trials::top_k::<f32>, trials::top_k::<bf16>).collect(),
        "sample" => logits(trials::sample::<f32>, trials::sample::<bf16>).collect(),
        "softmax" => logits(trials::softmax::<f32>, trials::softmax::<bf16>).collect(),
        "sort" => whole(4, trials::sort, 21..=25),
        "reduce" => [whole(4, trials::reduce, 12..=26), grid(4, trials::reduce, &BATCHES[1..], &[151_936])].concat(),
        "segments" => grid(4, trials::reduce_segments, &[1 << 10, 1 << 14], &[16, 128, 1024]),
        "scan" => whole(4, |gpu, _, length| trials::scan::<u32>(gpu, length, Op::Xor), 12..=26),
        "running_sum" => [
            whole(4, |gpu, _, length| trials::scan::<u32>(gpu, length, Op::Sum), 12..=26),
            whole(8, |gpu, _, length| trials::scan::<u64>(gpu, length, Op::Sum), 12..=25),
        ]
        .concat(),
        "transform" => whole(4, |gpu, _, length| trials::transform(gpu, length), 18..=24),
        // The width counts all that is read for an item, and so tells these three apart.
        "columns" => [
            whole(4, |gpu, _, length| trials::run_lengths(gpu, length), 18..=24),
            whole(5, |gpu, _, length| trials::select(gpu, length), 18..=24),
            whole(8, |gpu, _, length| trials::sum_by_key(gpu, length), 18..=24),
        ]
        .concat(),
        "histogram" => whole(4, |gpu, _, length| trials::histogram(gpu, length), 18..=24),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use warpkit::{Diagnostics, Tuning};

    use super::*;

    #[test]
    #[cfg_attr(not(has_kernels), ignore = "built without nvcc: run `cargo xtask test`")]
    fn every_family_has_workloads_that_check_out_and_go_by_its_policy() {
        let lookups = Arc::new(Mutex::new(String::new()));
        let sink = lookups.clone();
        let diagnostics =
            Diagnostics::default().dump("policy").unwrap().sink(move |line| *sink.lock().unwrap() += line);
        let gpu = crate::device::open().unwrap().0.with_diagnostics(diagnostics).unwrap();
        for algorithm in Tuning::algorithms() {
            let mut workloads = workloads(algorithm);
            workloads.dedup_by_key(|workload| workload.class.width);
            assert!(!workloads.is_empty(), "{algorithm} has no workload");
            for Workload { class, make } in workloads {
                // Shorter rows may take a kernel that has no knobs.
                let (rows, length) = (2.min(*class.rows.end() as usize), 70_000);
                let mut trial = make(&gpu, rows, length).unwrap();
                (0..2).for_each(|_| trial.check(&gpu).unwrap());
                let lookup =
                    format!("{algorithm} at Size {{ width: {}, rows: {rows}, length: {length} }}", class.width);
                let seen = std::mem::take(&mut *lookups.lock().unwrap());
                assert!(seen.contains(&lookup), "{lookup} is not in:\n{seen}");
            }
        }
    }
}
