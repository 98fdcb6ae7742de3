// Finds the best items of a row in little more than one read.
//
// The k-th best of its cells gives a bound that at least k items reach, and only about k cells can hold such items. So
// those alone are read again, and their survivors are sorted in the shared memory of the cluster's first block.
// Neither the order of the row nor its ties make the bound wrong. They can make it loose, and then histograms of the
// same cells tighten it.
#pragma once
#include <warpkit/block/extent.cuh>
#include <warpkit/block/standings.cuh>
#include <warpkit/device/cells.cuh>

namespace warpkit::detail {

// For keys of type K.
template <class K>
struct SieveStorage {
  SelectStorage select;
  ExtentStorage<K> extent;
  Window<Standing<K>> own_window, window;
  u32 listed, survivors;
  u32 pooled[16];  // Each block's survivors.
};

template <class Row>
class Sieve : public Cells<Row> {
  using Base = Cells<Row>;
  using Base::best_edge_, Base::best_vector_, Base::cell_standing, Base::members, Base::reserve;

 public:
  using K = typename Base::K;
  using S = typename Base::S;
  using Base::capacity, Base::cluster, Base::row, Base::survivors;

  WARPKIT_FN Sieve(Row row, Cluster cluster, SieveStorage<K>& storage)
      : Base(row, cluster, storage.listed), storage_(storage) {
    storage.select.counts[threadIdx.x] = 0;
    forget();
  }

  // After `read`: a window that holds the best k items or more, and starts at the best key. This includes a barrier for
  // the cluster.
  WARPKIT_FN Window<S> survey(u32 k) {
    // A large k would need thousands of delegates in every block. But then each block has enough for a fair share of
    // the k, and the loosest of their bounds is nearly as good.
    const bool is_shared_out = cluster.size > 1 && k > 256 && k <= members() / 2 && row.vectors >= members();
    const u32 share = is_shared_out ? (k + cluster.size - 1) >> bit_width(cluster.size - 1) : k;
    const Cluster voters = is_shared_out ? Cluster{} : cluster;
    const Window<S> window = bound_delegates(elect_delegates(share, voters), share);
    return is_shared_out ? widest(window) : window;
  }

  // Drops the keys at either end of a window that no item has.
  WARPKIT_FN Window<S> trim(Window<S> window) const {
    K least = ~K(0), greatest = 0;
    this->template each_in<Lies::IN_MIDDLE>(window, [&](S standing) {
      if (window.holds(standing)) least = min(least, key_of(standing)), greatest = max(greatest, key_of(standing));
    });
    block_extent(least, greatest, storage_.extent);
    const Window<S> taken = widest({make_standing(least, 1), make_standing(greatest, FIRST_PLACE)});
    return {max(window.low, taken.low), min(window.high, taken.high)};
  }

  // Copies the window's items to the first block's survivors, and returns how many there are. That block must then
  // `sort` them. If they do not fit, returns 0 and is ready to try again.
  template <Lies LIES>
  WARPKIT_FN u32 gather(Window<S> window) {
    this->template visit<LIES>(window, [&](const auto& standings) {
      constexpr u32 N = sizeof(standings) / sizeof(S);
      u32 hits = 0;
#pragma unroll
      for (u32 i = 0; i < N; i++)
        hits |= (LIES == Lies::AT_TOP ? window.low <= standings[i] : window.holds(standings[i])) << i;
      u32 at = reserve(&storage_.survivors, __popc(hits));
      if (__any_sync(ALL_LANES, at + __popc(hits) > capacity())) return false;
#pragma unroll
      for (u32 i = 0; i < N; i++) {
        if (hits >> i & 1) survivors()[at++] = standings[i];
      }
      return true;
    });
    cluster.sync();

    const u32 count = cluster.size == 1 ? storage_.survivors : pool_survivors();
    if (count > capacity()) {
      cluster.sync();
      if (threadIdx.x == 0) storage_.survivors = 0;
      return 0;
    }
    if (cluster.size == 1) return count;
    cluster.arrive();
    cluster.rank == 0 ? __syncthreads() : cluster.wait();
    return count;
  }

  // Gathers at least the best k items, from a window that `survey` gave and whose cells are listed, and returns how
  // many. If k is past the capacity, it gathers none, and leaves exactly those k in the window.
  WARPKIT_FN u32 gather_best(Window<S>& window, u32 k) {
    const bool fits = k <= capacity();
    while (true) {
      if (const u32 count = fits ? gather<Lies::AT_TOP>(window) : 0) return count;
      const auto each = [&](auto f) { this->template each_in<Lies::AT_TOP>(window, f); };
      window.low = select_bound<S>(each, window, k, fits ? capacity() - k : 0, cluster, storage_.select);
      if (!fits) return 0;
    }
  }

  // In the first block: sorts the best k of the `count` survivors to the front.
  WARPKIT_FN void sort(Window<S> window, u32 count, u32 k) {
    sort_standings<CELLS>(survivors(), count, k, window, Base::template workspace<u32>(), storage_.select);
    cluster.wait();
  }

  // Forgets the list and the survivors. Barriers must come before and after.
  WARPKIT_FN void forget() {
    if (threadIdx.x == 0) storage_.listed = storage_.survivors = 0;
  }

 private:
  SieveStorage<K>& storage_;

  // In the workspace's second half, since others may still read them while this block lists its cells.
  WARPKIT_FN static S* own_delegates() { return Base::template workspace<S>() + capacity() / 2; }

  // Returns how many survivors the cluster has. If they fit, the first block appends the others' to its own.
  WARPKIT_FN u32 pool_survivors() const {
    // A group of threads asks each block for its count and, without waiting for that, for its first few survivors.
    const u32 bits = bit_width(blockDim.x - 1) - bit_width(cluster.size - 1), threads = 1 << bits;
    const u32 block = threadIdx.x >> bits, mine = threadIdx.x & (threads - 1);
    const bool fetches = cluster.rank == 0 && block > 0;
    const S* from = cluster.peer(survivors(), block);
    const u32 theirs = *cluster.peer(&storage_.survivors, block);
    const S first = fetches ? from[mine] : 0;
    if (mine == 0) storage_.pooled[block] = theirs;
    __syncthreads();

    const u32 each = lane_index() < cluster.size ? storage_.pooled[lane_index()] : 0;
    const u32 count = warp_reduce(each, Sum{});
    if (cluster.rank > 0 || count > capacity()) return count;
    S* to = survivors() + shuffle(warp_inclusive_scan(each, Sum{}), block) - theirs;
    if (fetches && mine < theirs) to[mine] = first;
#pragma unroll 2
    for (u32 at = mine + threads; fetches && at < theirs; at += threads) to[at] = from[at];
    return count;
  }

  // Each voting block holds them all, dealt to its threads.
  struct Delegates {
    Array<S, CELLS> mine;
    u32 count;  // With the zeros that stand for empty cells.
    u32 live;   // Without them.
  };

  // Picks the best of each group of the voting blocks' cells. A different item stands at or above each. Groups are as
  // large as leaves several delegates for each of the k.
  WARPKIT_FN Delegates elect_delegates(u32 k, Cluster voters) {
    Array<S, CELLS> best;
#pragma unroll
    for (u32 cell = 0; cell < CELLS; cell++)
      best[cell] = best_vector_[cell] < row.vectors ? cell_standing(cell, Row::WIDTH - 1) : 0;
    best[0] = Max{}(best[0], best_edge_);

    const u32 threads = voters.size * blockDim.x;
    u32 count = min(max(row.vectors, min(row.edge_count(), threads)), CELLS * threads);
    const bool merges = k <= min(count, threads) / 2;
    if (merges) {
      count = min(count, threads);
#pragma unroll
      for (u32 cell = 1; cell < CELLS; cell++) best[0] = Max{}(best[0], best[cell]), best[cell] = 0;
    }
    if (voters.size == 1) return {best, merges ? threads : capacity(), count};

    // Publish this block's.
    const u32 wanted = min(max(4 * min(k, capacity()), 256u), capacity());
    const u32 cell_bits = bit_width(max(count, WARP_SIZE * voters.size) - 1);
    const u32 lane_bits = min(u32(max(i32(cell_bits - bit_width(wanted - 1)), 0)), 5u), lanes = 1 << lane_bits;
    const u32 block_bits = cell_bits - bit_width(voters.size - 1);

#pragma unroll
    for (u32 cell = 0, at = threadIdx.x; cell < CELLS; cell++, at += blockDim.x) {
      if (at >> block_bits) break;
      const S delegate = warp_reduce(best[cell], Max{}, lanes);
      if ((at & (lanes - 1)) == 0) own_delegates()[at >> lane_bits] = delegate;
    }
    voters.sync();

    // Fetch everyone's.
    Delegates all = {{}, 1u << (cell_bits - lane_bits), (count + lanes - 1) >> lane_bits};
    const u32 shift = block_bits - lane_bits;
#pragma unroll
    for (u32 i = 0, at = threadIdx.x; i < CELLS; i++, at += blockDim.x) {
      if (at >= all.count) break;
      all.mine[i] = voters.peer(own_delegates(), at >> shift)[at & ((1 << shift) - 1)];
    }
    return all;
  }

  // A window from the best delegate's key down to a little past the k-th.
  WARPKIT_FN Window<S> bound_delegates(Delegates elected, u32 k) {
    // Find a range of keys that k of them are in. Where half of them would do, the worse of each pair can be left out.
    K least = ~K(0), greatest = 0;
#pragma unroll
    for (u32 pair = 0; pair < CELLS; pair += 2) {
      K high = 0, low = ~K(0);
#pragma unroll
      for (u32 i = pair; i < pair + 2; i++) {
        if (S(0) < elected.mine[i]) low = min(low, key_of(elected.mine[i]));
        high = max(high, key_of(elected.mine[i]));
      }
      least = min(least, 2 * k <= elected.live ? max(low, high) : low), greatest = max(greatest, high);
    }
    block_extent(least, greatest, storage_.extent);

    const S high = make_standing(greatest, FIRST_PLACE);
    if (elected.live < k) return {1, high};
    if (k == 1) return {make_standing(greatest, 1), high};
    const auto each = [&](auto f) {
      f(elected.mine[0]);
      if (elected.count <= blockDim.x) return;
#pragma unroll
      for (u32 i = 1; i < CELLS; i++) f(elected.mine[i]);
    };
    return {select_bound<S>(each, {make_standing(least, 1), high}, k, k / 16 + 16, Cluster{}, storage_.select), high};
  }

  // The window that covers every block's.
  WARPKIT_FN Window<S> widest(Window<S> own) const {
    if (threadIdx.x == 0) storage_.own_window = own;
    cluster.sync();
    if (warp_index() == 0) {
      const Window<S> theirs = *cluster.peer(&storage_.own_window, lane_index() & (cluster.size - 1));
      const Window<S> all = {warp_reduce(theirs.low, Min{}, cluster.size),
                             warp_reduce(theirs.high, Max{}, cluster.size)};
      if (lane_index() == 0) storage_.window = all;
    }
    __syncthreads();
    return storage_.window;
  }
};

}  // namespace warpkit::detail
