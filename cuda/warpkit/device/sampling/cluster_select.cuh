// Threshold select: the best items of a row in little more than one read.
//
// The k-th largest group maximum is a lower bound of the k-th largest item, since k different items reach it.
//   1. A cluster reads the row, and keeps the maxima of its groups (group_maxima.cuh).
//   2. It takes a few times k of them as samples, whose k-th is the threshold.
//   3. It reads again the groups that reach it, and gathers their candidates in its first block, which sorts them.
// Neither the order of the row nor its ties make the threshold wrong. They can make it loose, and if the candidates
// overflow, radix select (cluster_radix_select.cuh) tightens it.
#pragma once
#include <warpkit/detail/block_all_reduce.cuh>
#include <warpkit/device/sampling/group_maxima.cuh>
#include <warpkit/device/sampling/sort_candidates.cuh>

namespace warpkit::detail {

// For keys of type K.
template <class K>
struct ClusterSelectStorage {
  ClusterRadixStorage select;
  MinMaxStorage<K> min_max;
  KeyRange<PackedKey<K>> own_range, range;
  u32 listed, candidates;
  u32 pooled[16];  // Each block's count of candidates.
};

template <class Row>
class ClusterSelect : public GroupMaxima<Row> {
  using Base = GroupMaxima<Row>;
  using Base::best_scalar_, Base::best_vector_, Base::group_key, Base::members, Base::reserve;

 public:
  using K = typename Base::K;
  using S = typename Base::S;
  using Base::capacity, Base::cluster, Base::row, Base::candidates;

  WARPKIT_FN ClusterSelect(Row row, Cluster cluster, ClusterSelectStorage<K>& storage)
      : Base(row, cluster, storage.listed), storage_(storage) {
    storage.select.counts[threadIdx.x] = 0;
    forget();
  }

  // After `read`: a range that holds the best k items or more, and starts at the best key. This includes a barrier for
  // the cluster.
  WARPKIT_FN KeyRange<S> find_threshold(u32 k) {
    // A large k would need thousands of samples in every block. But then each block has enough for a fair share of the
    // k, and the loosest of their thresholds is nearly as good.
    const bool is_shared_out = cluster.size > 1 && k > 256 && k <= members() / 2 && row.vectors >= members();
    const u32 share = is_shared_out ? (k + cluster.size - 1) >> bit_width(cluster.size - 1) : k;
    const Cluster contributors = is_shared_out ? Cluster{} : cluster;
    const KeyRange<S> range = bound_samples(take_samples(share, contributors), share);
    return is_shared_out ? widest(range) : range;
  }

  // Drops the keys at either end of a range that no item has.
  WARPKIT_FN KeyRange<S> trim(KeyRange<S> range) const {
    K least = ~K(0), greatest = 0;
    this->template each_in<Lies::IN_MIDDLE>(range, [&](S packed_key) {
      if (range.holds(packed_key)) least = min(least, key_of(packed_key)), greatest = max(greatest, key_of(packed_key));
    });
    block_min_max(least, greatest, storage_.min_max);
    const KeyRange<S> taken = widest({pack_key(least, 1), pack_key(greatest, BEST_TIEBREAK)});
    return {max(range.low, taken.low), min(range.high, taken.high)};
  }

  // Copies the range's items to the first block's candidates, and returns how many there are. That block must then
  // `sort` them. If they do not fit, returns 0 and is ready to try again.
  template <Lies LIES>
  WARPKIT_FN u32 gather(KeyRange<S> range) {
    this->template visit<LIES>(range, [&](const auto& packed_keys) {
      constexpr u32 N = sizeof(packed_keys) / sizeof(S);
      u32 hits = 0;
#pragma unroll
      for (u32 i = 0; i < N; i++)
        hits |= (LIES == Lies::AT_TOP ? range.low <= packed_keys[i] : range.holds(packed_keys[i])) << i;
      u32 at = reserve(&storage_.candidates, __popc(hits));
      if (__any_sync(ALL_LANES, at + __popc(hits) > capacity())) return false;
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (hits >> i & 1) candidates()[at++] = packed_keys[i];
      }
      return true;
    });
    cluster.sync();

    const u32 count = cluster.size == 1 ? storage_.candidates : pool_candidates();
    if (count > capacity()) {
      cluster.sync();
      if (threadIdx.x == 0) storage_.candidates = 0;
      return 0;
    }
    if (cluster.size == 1) return count;
    cluster.arrive();
    cluster.rank == 0 ? __syncthreads() : cluster.wait();
    return count;
  }

  // Gathers at least the best k items, from a range that `find_threshold` gave and whose groups are listed, and returns
  // how many. If k is past the capacity, it gathers none, and leaves exactly those k in the range.
  WARPKIT_FN u32 gather_best(KeyRange<S>& range, u32 k) {
    const bool fits = k <= capacity();
    while (true) {
      if (const u32 count = fits ? gather<Lies::AT_TOP>(range) : 0) return count;
      const auto each = [&](auto f) { this->template each_in<Lies::AT_TOP>(range, f); };
      range.low = cluster_radix_select<S>(each, range, k, fits ? capacity() - k : 0, cluster, storage_.select);
      if (!fits) return 0;
    }
  }

  // In the first block: sorts the best k of the `count` candidates to the front.
  WARPKIT_FN void sort(KeyRange<S> range, u32 count, u32 k) {
    sort_candidates<GROUPS_PER_THREAD>(candidates(), count, k, range, Base::template workspace<u32>(), storage_.select);
    cluster.wait();
  }

  // Forgets the list and the candidates. Barriers must come before and after.
  WARPKIT_FN void forget() {
    if (threadIdx.x == 0) storage_.listed = storage_.candidates = 0;
  }

 private:
  ClusterSelectStorage<K>& storage_;

  // In the workspace's second half, since others may still read them while this block lists its groups.
  WARPKIT_FN static S* own_samples() { return Base::template workspace<S>() + capacity() / 2; }

  // Returns how many candidates the cluster has. If they fit, the first block appends the others' to its own.
  WARPKIT_FN u32 pool_candidates() const {
    // Some threads ask each block for its count and, without waiting for that, for its first few candidates.
    const u32 bits = bit_width(blockDim.x - 1) - bit_width(cluster.size - 1), threads = 1 << bits;
    const u32 block = threadIdx.x >> bits, mine = threadIdx.x & (threads - 1);
    const bool fetches = cluster.rank == 0 && block > 0;
    const S* from = cluster.peer(candidates(), block);
    const u32 theirs = *cluster.peer(&storage_.candidates, block);
    const S first = fetches ? from[mine] : 0;
    if (mine == 0) storage_.pooled[block] = theirs;
    __syncthreads();

    const u32 each = lane_index() < cluster.size ? storage_.pooled[lane_index()] : 0;
    const u32 count = warp_reduce(each, Sum{});
    if (cluster.rank > 0 || count > capacity()) return count;
    S* to = candidates() + shuffle(warp_inclusive_scan(each, Sum{}), block) - theirs;
    if (fetches && mine < theirs) to[mine] = first;
#pragma unroll 2
    for (u32 at = mine + threads; fetches && at < theirs; at += threads) to[at] = from[at];
    return count;
  }

  // Each contributing block holds all the samples, dealt to its threads.
  struct Samples {
    Array<S, GROUPS_PER_THREAD> mine;
    u32 count;  // With the zeros that stand for empty groups.
    u32 live;   // Without them.
  };

  // Merges the contributing blocks' groups into as few larger ones as leaves several for each of the k, and takes the
  // maximum of each as a sample. Each sample is reached by an item of its own, so k items reach the k-th sample.
  WARPKIT_FN Samples take_samples(u32 k, Cluster contributors) {
    Array<S, GROUPS_PER_THREAD> best;
#pragma unroll
    for (u32 group = 0; group < GROUPS_PER_THREAD; group++)
      best[group] = best_vector_[group] < row.vectors ? group_key(group, Row::WIDTH - 1) : 0;
    best[0] = Max{}(best[0], best_scalar_);

    const u32 threads = contributors.size * blockDim.x;
    u32 count = min(max(row.vectors, min(row.scalar_count(), threads)), GROUPS_PER_THREAD * threads);
    const bool merges = k <= min(count, threads) / 2;
    if (merges) {
      count = min(count, threads);
#pragma unroll
      for (u32 group = 1; group < GROUPS_PER_THREAD; group++) best[0] = Max{}(best[0], best[group]), best[group] = 0;
    }
    if (contributors.size == 1) return {best, merges ? threads : capacity(), count};

    // Publish this block's.
    const u32 wanted = min(max(4 * min(k, capacity()), 256u), capacity());
    const u32 group_bits = bit_width(max(count, WARP_SIZE * contributors.size) - 1);
    const u32 lane_bits = min(u32(max(i32(group_bits - bit_width(wanted - 1)), 0)), 5u), lanes = 1 << lane_bits;
    const u32 block_bits = group_bits - bit_width(contributors.size - 1);

#pragma unroll
    for (u32 group = 0, at = threadIdx.x; group < GROUPS_PER_THREAD; group++, at += blockDim.x) {
      if (at >> block_bits) break;
      const S sample = warp_reduce(best[group], Max{}, lanes);
      if ((at & (lanes - 1)) == 0) own_samples()[at >> lane_bits] = sample;
    }
    contributors.sync();

    // Fetch everyone's.
    Samples all = {{}, 1u << (group_bits - lane_bits), (count + lanes - 1) >> lane_bits};
    const u32 shift = block_bits - lane_bits;
#pragma unroll
    for (u32 i = 0, at = threadIdx.x; i < GROUPS_PER_THREAD; i++, at += blockDim.x) {
      if (at >= all.count) break;
      all.mine[i] = contributors.peer(own_samples(), at >> shift)[at & ((1 << shift) - 1)];
    }
    return all;
  }

  // A range from the best sample's key down to a little past the k-th.
  WARPKIT_FN KeyRange<S> bound_samples(Samples samples, u32 k) {
    // Find a range of keys that k of them are in. Where half of them would do, the worse of each pair can be left out.
    K least = ~K(0), greatest = 0;
#pragma unroll
    for (u32 pair = 0; pair < GROUPS_PER_THREAD; pair += 2) {
      K high = 0, low = ~K(0);
#pragma unroll
      for (u32 i = pair; i < pair + 2; i++) {
        if (S(0) < samples.mine[i]) low = min(low, key_of(samples.mine[i]));
        high = max(high, key_of(samples.mine[i]));
      }
      least = min(least, 2 * k <= samples.live ? max(low, high) : low), greatest = max(greatest, high);
    }
    block_min_max(least, greatest, storage_.min_max);

    const S high = pack_key(greatest, BEST_TIEBREAK);
    if (samples.live < k) return {1, high};
    if (k == 1) return {pack_key(greatest, 1), high};
    const auto each = [&](auto f) {
      f(samples.mine[0]);
      if (samples.count <= blockDim.x) return;
#pragma unroll
      for (u32 i = 1; i < GROUPS_PER_THREAD; i++) f(samples.mine[i]);
    };
    return {cluster_radix_select<S>(each, {pack_key(least, 1), high}, k, k / 16 + 16, Cluster{}, storage_.select),
            high};
  }

  // The range that covers every block's.
  WARPKIT_FN KeyRange<S> widest(KeyRange<S> own) const {
    if (threadIdx.x == 0) storage_.own_range = own;
    cluster.sync();
    if (warp_index() == 0) {
      const KeyRange<S> theirs = *cluster.peer(&storage_.own_range, lane_index() & (cluster.size - 1));
      const KeyRange<S> all = {warp_reduce(theirs.low, Min{}, cluster.size),
                               warp_reduce(theirs.high, Max{}, cluster.size)};
      if (lane_index() == 0) storage_.range = all;
    }
    __syncthreads();
    return storage_.range;
  }
};

}  // namespace warpkit::detail
