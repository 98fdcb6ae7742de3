//! Algorithms across ranks, which here are threads, against one card or the reference on the whole array.

mod group;
mod rows;
mod sampling;
mod sort;

use std::ops::Range;
use std::thread;
use std::time::Duration;

use warpkit::ranks::Group;
use warpkit::{Buffer, Element, Gpu, Shaped, strided_rows};

use crate::support::gpu;

/// Columns for each of 1 to 8 ranks: uneven, and some empty.
const SPLITS: [&[usize]; 5] =
    [&[300], &[1, 299], &[130, 0, 170], &[0, 7, 200, 90, 3], &[40, 35, 0, 45, 60, 20, 100, 0]];

fn groups(size: usize, timeout: Duration) -> Vec<Group> {
    Group::in_process(&Vec::from_iter((0..size).map(|_| gpu())), timeout).unwrap()
}

/// Runs `work` on a thread for each rank, and returns what each gives.
fn on_each_rank<R: Send>(size: usize, work: impl Fn(&Group) -> R + Sync) -> Vec<R> {
    thread::scope(|threads| {
        let spawn = |group| threads.spawn(|| work(&{ group }));
        let running = Vec::from_iter(groups(size, Duration::from_secs(600)).into_iter().map(spawn));
        running.into_iter().map(|rank| rank.join().unwrap()).collect()
    })
}

/// A rank's columns of some rows, with padding after each row.
struct Shard<T> {
    buffer: Buffer<T>,
    columns: Range<usize>,
    stride: usize,
}

impl<T: Element> Shard<T> {
    /// The padding is a copy of `padding`, which must change the results if it is read.
    fn new(group: &Group, split: &[usize], whole: &[T], padding: T) -> Self {
        let first: usize = split[..group.rank()].iter().sum();
        let (columns, pad) = (first..first + split[group.rank()], group.rank() % 3);
        let padded =
            whole.chunks(split.iter().sum()).flat_map(|row| [&row[columns.clone()], &vec![padding; pad]].concat());
        Self { buffer: group.gpu().upload(&Vec::from_iter(padded)).unwrap(), stride: columns.len() + pad, columns }
    }

    fn rows(&self) -> Shaped<'static, &Buffer<T>> {
        strided_rows(&self.buffer, self.columns.len(), self.stride)
    }
}

fn download<T: Element>(gpu: &Gpu, buffer: warpkit::Result<Buffer<T>>) -> Vec<T> {
    gpu.download(&buffer.unwrap()).unwrap()
}
