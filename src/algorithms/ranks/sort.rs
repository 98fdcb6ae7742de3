//! A stable sort of a split array: a local sort, exact splitters, one all-to-all, and merges of the runs that arrive.

use std::marker::PhantomData;
use std::mem;

use bytemuck::Pod;

use super::Group;
use super::exchange::Message;
use super::shard::{Kind, Split};
use crate::algorithms::radix_sort::arguments::checked_value_bytes;
use crate::call::Call;
use crate::runtime::Launch;
use crate::runtime::abi::{SPLITTER_BITS, SplitterArguments};
use crate::types::buffer::Read;
use crate::{Element, Error, Order, RawSlice, Readable, Result, Writable, kernels};

/// From [`Group::plan_sort`]. `V` is the values' type, if there are any.
#[derive(Debug)]
pub struct SortPlan<K, V = ()> {
    split: Split,
    order: Order,
    types: PhantomData<(K, V)>,
}

impl Group {
    /// Plans a stable sort of an array of which this rank holds `len` items. `V` is `()` for keys alone.
    ///
    /// The results are those of one card, split evenly whatever the keys: the ranks' shares differ by at most one item.
    /// A run takes a collective for each byte of a key, and two more. It waits for the host once, so a graph cannot
    /// capture it. Its scratch is a copy of the shard, one of the share, and that of [`Gpu::sort`](crate::Gpu::sort).
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] for values that are not of 1, 2, 4, 8 or 16 bytes, or for a bad range of bits.
    /// - [Those of any plan](crate::ranks#errors).
    pub fn plan_sort<K: Element, V: Pod>(&self, len: usize, order: Order) -> Result<SortPlan<K, V>> {
        checked_value_bytes(size_of::<V>().max(1), &[])?;
        let terms = [
            ("the values' size", size_of::<V>() as u64),
            ("the sort's direction", order.descending.into()),
            ("the bits that count", order.arguments(K::TYPE)?.key_mask),
        ];
        Ok(SortPlan { split: Split::agree(self, Kind::Sort, K::TYPE, [1, len], &terms)?, order, types: PhantomData })
    }
}

impl<K: Element> SortPlan<K> {
    /// Writes this rank's [`share`](Self::share) of the sorted keys.
    pub fn run(&self, keys: &impl Readable<K>, sorted: &mut impl Writable<K>) -> Result<()> {
        let mut call = self.split.group.gpu().call()?;
        let input = self.split.read(&mut call, &keys)?.items;
        let output = self.split.write(&mut call, "the sorted keys", sorted, self.share())?;
        let (input_values, output_values) =
            (self.split.scratch(&mut call, input.items())?, self.split.scratch(&mut call, output.items())?);
        self.sort(&mut call, Items(input, input_values), Items(output, output_values))
    }
}

impl<K: Element, V: Pod> SortPlan<K, V> {
    /// How many items this rank ends with.
    pub fn share(&self) -> usize {
        let rank = self.split.group.rank();
        (self.first_of(rank + 1) - self.first_of(rank)) as usize
    }

    /// Writes this rank's [`share`](Self::share) of the sorted keys, and their values.
    pub fn run_pairs(
        &self,
        keys: &impl Readable<K>,
        values: &impl Readable<V>,
        sorted_keys: &mut impl Writable<K>,
        sorted_values: &mut impl Writable<V>,
    ) -> Result<()> {
        let (split, share) = (&self.split, self.share());
        let mut call = split.group.gpu().call()?;
        let input = Items(split.read(&mut call, &keys)?.items, split.read(&mut call, &values)?.items);
        let sorted_keys = split.write(&mut call, "the sorted keys", sorted_keys, share)?;
        let output = Items(sorted_keys, split.write(&mut call, "the sorted values", sorted_values, share)?);
        checked_value_bytes(size_of::<V>().max(1), &[output.1.start()])?;
        self.sort(&mut call, input, output)
    }

    /// Where a rank's share begins in the sorted array.
    fn first_of(&self, rank: usize) -> u64 {
        self.split.whole_columns() * rank as u64 / self.split.group.size() as u64
    }

    fn sort(&self, call: &mut Call, input: Items<K, V>, output: Items<K, V>) -> Result<()> {
        call.check_not_capturing("a sort across ranks")?;
        let (split, group) = (&self.split, &self.split.group);
        group.together(|| {
            let mut scratch = |len| Ok::<_, Error>(Items::<K, V>(split.scratch(call, len)?, split.scratch(call, len)?));
            let (mut sorted, spare) = (scratch(split.columns())?, scratch(self.share())?);
            match size_of::<V>() {
                0 => group.gpu().sort_into(&input.0, self.order.clone(), &mut sorted.0)?,
                _ => {
                    group.gpu().sort_pairs_into(&input.0, &input.1, self.order.clone(), &mut sorted.0, &mut sorted.1)?
                }
            }
            let cuts = self.find_cuts(call, &sorted.0)?;

            // Each round of merges changes buffers, and the last must end in the output.
            let rounds = group.size().next_power_of_two().ilog2();
            let (mut from, mut to) = if rounds % 2 == 0 { (output, spare) } else { (spare, output) };
            let mut runs = self.exchange(&cuts, &sorted, &from)?;
            for _ in 0..rounds {
                runs = self.merge_pairs_of_runs(&runs, &from, &to)?;
                mem::swap(&mut from, &mut to);
            }
            Ok(())
        })
    }

    /// For each rank, where each share begins among its sorted keys, and then their end.
    fn find_cuts(&self, call: &mut Call, sorted: &RawSlice<K>) -> Result<Vec<Vec<u64>>> {
        let (group, ranks, order) = (&self.split.group, self.split.group.size(), self.order.arguments(K::TYPE)?);
        let (counts, mut bounds) = (ranks << SPLITTER_BITS, group.gpu().uninit::<u64>(2 * ranks)?);
        let mut writing = group.gpu().call()?;
        let mut arguments = SplitterArguments {
            order: order.order,
            key_mask: order.key_mask,
            keys: sorted.start(),
            length: sorted.items() as u64,
            whole_length: self.split.whole_columns(),
            splitters: call.scratch(ranks * size_of::<u64>())?,
            counts: call.scratch(counts * size_of::<u64>())?,
            bounds: writing.write(&mut bounds)?,
            known_bits: 0,
        };
        let kernel = call.kernel(kernels::ranks_splitters(K::TYPE))?;
        for known_bits in (0..=K::TYPE.bits()).step_by(SPLITTER_BITS as usize) {
            arguments.known_bits = known_bits;
            // SAFETY: the scratch has a splitter, its counts and its bounds for each block.
            unsafe {
                if known_bits > 0 {
                    group.all_sum(arguments.counts, counts)?;
                }
                call.launch(&kernel, Launch::new(ranks as u64, 1 << SPLITTER_BITS), &arguments)?;
            }
        }
        drop(writing);

        // Of the keys that equal a splitter, those of the earlier ranks go first. That keeps the sort stable.
        let bounds = group.gather_to_host(&bounds)?;
        let bounds_of = |rank: usize, share: usize| [0, 1].map(|side| bounds[2 * (rank * ranks + share) + side]);
        let mut cuts = vec![Vec::new(); ranks];
        for share in 0..ranks {
            let less: u64 = (0..ranks).map(|rank| bounds_of(rank, share)[0]).fold(0, u64::saturating_add);
            let mut equal = self.first_of(share).saturating_sub(less);
            for (rank, cuts) in cuts.iter_mut().enumerate() {
                let [lower, upper] = bounds_of(rank, share);
                let taken = equal.min(upper.saturating_sub(lower));
                cuts.push(lower + taken);
                equal -= taken;
            }
        }
        cuts.iter_mut().zip(self.split.starts.windows(2)).for_each(|(cuts, shard)| cuts.push(shard[1] - shard[0]));

        // Only a rank that runs another plan, and so sent other numbers, can fail this.
        let is_even = |share: usize| cuts.iter().map(|cuts| cuts[share]).sum::<u64>() == self.first_of(share);
        let are_sound = cuts.iter().all(|cuts| cuts.is_sorted()) && (0..ranks).all(is_even);
        if are_sound { Ok(cuts) } else { Err(crate::error::RanksError::Aborted.into()) }
    }

    /// Sends each item to the rank whose share it is in. Returns where the runs that arrive begin, and their end.
    fn exchange(&self, cuts: &[Vec<u64>], sorted: &Items<K, V>, arrived: &Items<K, V>) -> Result<Vec<usize>> {
        let (me, mut sent, mut received, mut runs) = (self.split.group.rank(), Vec::new(), Vec::new(), vec![0]);
        for (peer, theirs) in cuts.iter().enumerate() {
            sent.extend(sorted.part(cuts[me][peer] as usize, cuts[me][peer + 1] as usize).messages(peer));
            runs.push(runs[peer] + (theirs[me + 1] - theirs[me]) as usize);
            received.extend(arrived.part(runs[peer], runs[peer + 1]).messages(peer));
        }
        // SAFETY: these are parts of buffers that the call holds.
        unsafe { self.split.group.all_to_all(&sent, &received) }.map(|()| runs)
    }

    /// Returns the new runs. One without a partner is merged with nothing, which copies it.
    fn merge_pairs_of_runs(&self, runs: &[usize], from: &Items<K, V>, to: &Items<K, V>) -> Result<Vec<usize>> {
        let (gpu, last, mut merged_runs) = (self.split.group.gpu(), runs.len() - 1, vec![0]);
        for at in (0..last).step_by(2) {
            let [begin, middle, end] = [at, at + 1, at + 2].map(|at| runs[at.min(last)]);
            let (a, b, mut merged) = (from.part(begin, middle), from.part(middle, end), to.part(begin, end));
            match size_of::<V>() {
                0 => gpu.merge_into(&a.0, &b.0, self.order.clone(), &mut merged.0)?,
                _ => gpu.merge_pairs_into(
                    (&a.0, &a.1),
                    (&b.0, &b.1),
                    self.order.clone(),
                    (&mut merged.0, &mut merged.1),
                )?,
            }
            merged_runs.push(end);
        }
        Ok(merged_runs)
    }
}

/// Keys and their values, which may be of no size.
struct Items<K, V>(RawSlice<K>, RawSlice<V>);

impl<K, V> Items<K, V> {
    fn part(&self, begin: usize, end: usize) -> Self {
        Self(self.0.part(begin, end - begin), self.1.part(begin, end - begin))
    }

    fn messages(&self, peer: usize) -> impl Iterator<Item = Message> + use<K, V> {
        let columns = [(self.0.start(), size_of::<K>()), (self.1.start(), size_of::<V>())];
        let messages = columns.map(|(address, each)| Message { peer, address, bytes: self.0.items() * each });
        messages.into_iter().filter(|message| message.bytes > 0)
    }
}
