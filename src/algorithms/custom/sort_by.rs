//! A stable sort by a comparator of the user's.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::Function;
use crate::algorithms::fold::most_items;
use crate::runtime::Launch;
use crate::runtime::abi::{SHAPE_ROWS, SORT_BY_THREADS, SortByArguments};
use crate::types::buffer::Write;
use crate::types::shape::Segmentation;
use crate::{Gpu, InOut, Result};

const HEADER: &str = "merge/merge_sort";

/// Whether one `T` comes before another, as CUDA source, for [`Gpu::sort_by`].
#[derive(Clone, Debug)]
pub struct Comparator<T> {
    function: Function,
    item: PhantomData<T>,
}

impl<T: Pod> Comparator<T> {
    /// `function(a, b)` is true if `a` must come before `b`. The texts are as for [`Operator::new`](crate::Operator::new).
    ///
    /// If it is no strict weak order, as `<` is not among NaNs, a sort may lose or repeat items. It still ends, and
    /// touches nothing else.
    ///
    /// # Safety
    ///
    /// As for [`Operator::new`](crate::Operator::new).
    pub unsafe fn new(type_name: &str, function: &str, source: &str) -> Self {
        Self { function: Function::new::<T>(type_name, function, source), item: PhantomData }
    }
}

impl Gpu {
    /// Sorts each segment in place by a [`Comparator`]. Items of which neither comes first keep their order.
    ///
    /// This is a merge sort, with one copy of the items as scratch. For plain keys [`sort`](Self::sort) is much faster.
    ///
    /// ```no_run
    /// use warpkit::{Comparator, Gpu};
    ///
    /// // SAFETY: it touches no memory, and ends.
    /// let nearer = unsafe { Comparator::<i32>::new("i32", "nearer", "bool nearer(i32 a, i32 b) { return abs(a) < abs(b); }") };
    /// let gpu = Gpu::new(0)?;
    /// let mut items = gpu.upload(&[2, -3, -2, 1])?;
    /// gpu.sort_by(&mut items, &nearer)?;
    /// assert_eq!(gpu.download(&items)?, [1, 2, -2, -3]);
    /// # Ok::<(), warpkit::Error>(())
    /// ```
    pub fn sort_by<T: Pod>(&self, mut items: impl InOut<T>, comparator: &Comparator<T>) -> Result<()> {
        sort_by(self, items.parts_mut(), &comparator.function)
    }
}

fn sort_by(gpu: &Gpu, (items, cut): (&mut dyn Write, Segmentation), function: &Function) -> Result<()> {
    let mut call = gpu.call()?;
    let (shape, items) = (call.shape(cut, items.items())?, call.write(items)?);
    // Odd, so that threads work in different banks, and few enough to stay in registers.
    let each = (64 / (function.text.size as u32 + 4)).min(7) | 1;
    let kernel = |call: &_, template| function.kernel(call, HEADER, template, SORT_BY_THREADS, format_args!("{each}"));
    let sort_tiles = kernel(&call, "sort_by_tiles")?;
    let (total, tile) = (most_items(&shape), u64::from(SORT_BY_THREADS * each));
    if shape.count == 0 || total == 0 {
        return Ok(());
    }

    let group = if shape.kind == SHAPE_ROWS { shape.longest * (tile / shape.longest).max(1) } else { total };
    let tiles = group.div_ceil(tile);
    let passes = tiles.next_power_of_two().ilog2();
    let launch = Launch::new(total.div_ceil(group) * tiles, SORT_BY_THREADS);
    let mut arguments =
        SortByArguments { shape, items, group, tiles: tiles as u32, to_alternate: passes % 2, run: tile, alternate: 0 };
    // All that can fail comes before the first launch.
    let merge = (passes > 0).then(|| kernel(&call, "sort_by_merge")).transpose()?;
    if passes > 0 {
        arguments.alternate = call.scratch(total as usize * function.text.size)?;
    }

    // SAFETY: the shape fits the items, the spare copy holds all that it covers, and the comparator's maker vouched for it.
    unsafe { call.launch(&sort_tiles, launch, &arguments)? };
    for merge in merge.iter().cycle().take(passes as usize) {
        arguments.to_alternate ^= 1;
        // SAFETY: as above.
        unsafe { call.launch(merge, launch, &arguments)? };
        arguments.run *= 2;
    }
    Ok(())
}
