// Finds the best items of a row in little more than one read.
//
// A cluster deals the row's vectors round-robin into cells, CELLS to a thread, and remembers only each cell's best.
// The k-th best of those is a bound that at least k items reach, and only about k cells can hold such items. So those
// cells alone are read again, and their survivors are sorted in the shared memory of the cluster's first block.
// Neither the order of the row nor its ties make the bound wrong. They can make it loose, and then histograms of the
// same cells tighten it.
#pragma once
#include <warpkit/block/extent.cuh>
#include <warpkit/block/standings.cuh>
#include <warpkit/core/extreme.cuh>
#include <warpkit/device/ranked_row.cuh>

namespace warpkit::detail {

// Cells for each thread. A block also has room for that many survivors, and as many standings again to work in.
WARPKIT_MIRROR constexpr u32 CELLS = 4;

template <class T>
struct SieveStorage {
  SelectStorage select;
  ExtentStorage<Key<T>> extent;
  Window<Standing<T>> own_window, window;
  u32 listed, survivors;
  u32 pooled[16];  // Each block's survivors.
};

template <class T>
class Sieve {
 public:
  using S = Standing<T>;
  using Row = RankedRow<T>;
  static constexpr u32 WIDTH = Row::WIDTH;

  const Row row;
  const Cluster cluster;

  WARPKIT_FN Sieve(Row row, Cluster cluster, SieveStorage<T>& storage) : row(row), cluster(cluster), storage_(storage) {
    storage.select.counts[threadIdx.x] = 0;
    forget();
  }

  WARPKIT_FN static u32 capacity() { return CELLS * blockDim.x; }
  WARPKIT_FN static S* survivors() { return dynamic_shared<S>(); }

  // Calls f(cell, vector's index, vector) on this thread's share of the row's middle. A second pass goes BACKWARD, to
  // start with what is still in the caches.
  template <bool BACKWARD, class F>
  WARPKIT_FN void stream(F f) const {
    const u32 step = BACKWARD ? 0 - cells() : cells();
    u32 first = member(threadIdx.x) + (BACKWARD ? (row.vectors - 1) & step : 0);
    if (BACKWARD && first >= row.vectors) first += step;
    for (; first < row.vectors; first += step) {
      Array<Vector<T>, CELLS> loaded;
#pragma unroll
      for (u32 cell = 0, at = first; cell < CELLS; cell++, at += members()) {
        if (at < row.vectors) loaded[cell] = row.vector(at);
      }
#pragma unroll
      for (u32 cell = 0, at = first; cell < CELLS; cell++, at += members()) {
        if (at < row.vectors) f(cell, at, loaded[cell]);
      }
    }
  }

  // Reads the row. Returns a window that holds its best k items or more, and starts at the best key.
  WARPKIT_FN Window<S> survey(u32 k) {
#pragma unroll
    for (u32 cell = 0; cell < CELLS; cell++)
      best_key_[cell] = 0, best_vector_[cell] = member(threadIdx.x) + cell * members();
    stream<false>([&](u32 cell, u32 index, Vector<T> vector) {
      const Key<T> key = greatest_key(vector, row.order);
      if (key > best_key_[cell]) best_key_[cell] = key, best_vector_[cell] = index;
    });

    // A large k would need thousands of delegates in every block. But then each block has enough for a fair share of
    // the k, and the loosest of their bounds is nearly as good.
    const bool is_shared_out = cluster.size > 1 && k > 256 && k <= members() / 2 && row.vectors >= members();
    const u32 share = is_shared_out ? (k + cluster.size - 1) >> bit_width(cluster.size - 1) : k;
    const Cluster voters = is_shared_out ? Cluster{} : cluster;
    const Window<S> window = bound_delegates(elect_delegates(share, voters), share, voters);
    return is_shared_out ? widest(window) : window;
  }

  // Lists this block's cells that may hold a standing of `bound` or better.
  WARPKIT_FN void list_cells(S bound) {
    u32 hits = 0;
#pragma unroll
    for (u32 cell = 0; cell < CELLS; cell++) {
      hits |= (best_vector_[cell] < row.vectors && bound <= cell_standing(cell, 0)) << cell;
    }
    u32 at = reserve(&storage_.listed, __popc(hits));
#pragma unroll
    for (u32 cell = 0; cell < CELLS; cell++) {
      if (hits >> cell & 1) workspace<u32>()[at++] = member(threadIdx.x) + cell * members();
    }
    __syncthreads();
  }

  // Calls f on the standing of each item in the listed cells and the edges, and on some zeros.
  template <class F>
  WARPKIT_FN void each_listed(F f) const {
    visit([&](const Array<S, WIDTH>& standings) {
#pragma unroll
      for (u32 i = 0; i < WIDTH; i++) f(standings[i]);
      return true;
    });
  }

  // Raises the window's low end until only k to k + slack items are in it.
  WARPKIT_FN void tighten(Window<S>& window, u32 k, u32 slack) {
    window.low = select_bound<S>([&](auto f) { each_listed(f); }, window, k, slack, cluster, storage_.select);
  }

  // Copies the window's items to the first block's survivors, and returns how many there are. That block must then
  // `sort` them. If they do not fit, returns 0 and is ready to try again.
  WARPKIT_FN u32 gather(Window<S> window) {
    visit([&](const Array<S, WIDTH>& standings) {
      u32 hits = 0;
#pragma unroll
      for (u32 i = 0; i < WIDTH; i++) hits |= window.holds(standings[i]) << i;
      u32 at = reserve(&storage_.survivors, __popc(hits));
      if (__any_sync(ALL_LANES, at + __popc(hits) > capacity())) return false;
#pragma unroll
      for (u32 i = 0; i < WIDTH; i++) {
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

  // Gathers at least the best k <= capacity() items, from a window that `survey` gave.
  WARPKIT_FN u32 gather_best(Window<S>& window, u32 k) {
    list_cells(window.low);
    while (true) {
      if (const u32 count = gather(window)) return count;
      tighten(window, k, capacity() - k);
    }
  }

  // In the first block: sorts the best k of the `count` survivors to the front.
  WARPKIT_FN void sort(Window<S> window, u32 count, u32 k) {
    sort_standings<CELLS>(survivors(), count, k, window, workspace<u32>(), storage_.select);
    cluster.wait();
  }

  // Forgets the list and the survivors. Barriers must come before and after.
  WARPKIT_FN void forget() {
    if (threadIdx.x == 0) storage_.listed = storage_.survivors = 0;
  }

 private:
  SieveStorage<T>& storage_;
  Array<Key<T>, CELLS> best_key_;
  Array<u32, CELLS> best_vector_;  // The first that holds the best key.

  // Its first half holds the list of cells, and then the sort's bins.
  template <class U>
  WARPKIT_FN static U* workspace() {
    return reinterpret_cast<U*>(survivors() + capacity());
  }

  // Among several blocks they need only the workspace's second half, where they can stay while others may read them.
  WARPKIT_FN static S* own_delegates(Cluster voters) {
    return voters.size == 1 ? survivors() : workspace<S>() + capacity() / 2;
  }

  // Threads of the cluster. The blocks' warps interleave, so that a short row loads them evenly.
  WARPKIT_FN u32 members() const { return cluster.size * blockDim.x; }
  WARPKIT_FN u32 cells() const { return CELLS * members(); }
  WARPKIT_FN u32 member(u32 thread) const {
    return (thread / WARP_SIZE * cluster.size + cluster.rank) * WARP_SIZE + thread % WARP_SIZE;
  }

  // The cell's best standing, if that is at `offset` in its vector.
  WARPKIT_FN S cell_standing(u32 cell, u32 offset) const {
    return row.standing(best_key_[cell], row.vector_start(best_vector_[cell]) + offset);
  }

  // Claims `count` places after `counter`. The assembler merges the atomics of a whole warp, which pays unless only a
  // few lanes need one.
  WARPKIT_FN static u32 reserve(u32* counter, u32 count) {
    return __popc(__ballot_sync(ALL_LANES, count)) > 4 || count ? atomicAdd(counter, count) : 0;
  }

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

  struct Delegates {
    u32 count;  // In the cluster, with the zeros that stand for empty cells.
    u32 live;   // Without them.
    u32 shift;  // Each block has 2^shift.
  };

  // Picks the best of each group of the voting blocks' cells. A different item stands at or above each. Groups are as
  // large as leaves several delegates for each of the k.
  WARPKIT_FN Delegates elect_delegates(u32 k, Cluster voters) {
    const u32 me = member(threadIdx.x);
    Array<S, CELLS> best;
#pragma unroll
    for (u32 cell = 0; cell < CELLS; cell++)
      best[cell] = best_vector_[cell] < row.vectors ? cell_standing(cell, WIDTH - 1) : 0;
    if (me < row.edges) best[0] = Max{}(best[0], row.standing_at(row.edge_position(me)));

    const u32 threads = voters.size * blockDim.x;
    u32 count = min(max(row.vectors, row.edges), CELLS * threads);
    if (k <= min(count, threads) / 2) {
      count = min(count, threads);
#pragma unroll
      for (u32 cell = 1; cell < CELLS; cell++) best[0] = Max{}(best[0], best[cell]);
    }
    const u32 wanted = voters.size == 1 ? capacity() : min(max(4 * min(k, capacity()), 256u), capacity());
    const u32 cell_bits = bit_width(max(count, WARP_SIZE * voters.size) - 1);
    const u32 lane_bits = min(u32(max(i32(cell_bits - bit_width(wanted - 1)), 0)), 5u), lanes = 1 << lane_bits;
    const u32 block_bits = cell_bits - bit_width(voters.size - 1);

#pragma unroll
    for (u32 cell = 0, at = threadIdx.x; cell < CELLS; cell++, at += blockDim.x) {
      if (at >> block_bits) break;
      const S delegate = warp_reduce(best[cell], Max{}, lanes);
      if ((at & (lanes - 1)) == 0) own_delegates(voters)[at >> lane_bits] = delegate;
    }
    voters.sync();
    return {1u << (cell_bits - lane_bits), (count + lanes - 1) >> lane_bits, block_bits - lane_bits};
  }

  // A window from the best delegate's key down to a little past the k-th.
  WARPKIT_FN Window<S> bound_delegates(Delegates elected, u32 k, Cluster voters) {
    // Fetch them, and find a range of keys that k of them are in. Where half of them would do, the worse of each pair
    // can be left out.
    const u32 count = elected.count, shift = elected.shift;
    S* delegates = survivors();
    Key<T> least = ~Key<T>(0), greatest = 0;
#pragma unroll 1
    for (u32 first = threadIdx.x; first < count; first += 2 * blockDim.x) {
      Key<T> high = 0, low = ~Key<T>(0);
      Array<S, 2> pair = {};
#pragma unroll
      for (u32 i = 0, at = first; i < 2; i++, at += blockDim.x) {
        if (at < count) pair[i] = voters.peer(own_delegates(voters), at >> shift)[at & ((1 << shift) - 1)];
      }
#pragma unroll
      for (u32 i = 0, at = first; i < 2; i++, at += blockDim.x) {
        if (at < count) delegates[at] = pair[i];
        if (S(0) < pair[i]) low = min(low, key_of(pair[i])), high = max(high, key_of(pair[i]));
      }
      least = min(least, 2 * k <= elected.live ? max(low, high) : low), greatest = max(greatest, high);
    }
    block_extent(least, greatest, storage_.extent);

    const S high = make_standing(greatest, FIRST_PLACE);
    if (elected.live < k) return {1, high};
    if (k == 1) return {make_standing(greatest, 1), high};
    const auto each = [&](auto f) {
#pragma unroll 1
      for (u32 i = threadIdx.x; i < count; i += blockDim.x) f(delegates[i]);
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

  // Calls f, a warp at a time, on the standings of the listed cells' vectors and of the edges, until it returns false.
  template <class F>
  WARPKIT_FN void visit(F f) const {
    const u32 listed = storage_.listed;
    const u32 vectors = listed * ((row.vectors + cells() - 1) >> bit_width(cells() - 1));
    const u32 jobs = vectors + (cluster.rank == 0 ? row.edges : 0);
    for (u32 job = threadIdx.x; job - lane_index() < jobs; job += blockDim.x) {
      Array<S, WIDTH> standings = {};
      if (job < vectors) {
        const u32 index = job / listed * cells() + workspace<u32>()[job % listed];
        if (index < row.vectors) {
          const Vector<T> vector = row.vector(index);
#pragma unroll
          for (u32 i = 0; i < WIDTH; i++)
            standings[i] = row.standing(row.order.key(vector[i]), row.vector_start(index) + i);
        }
      } else if (job < jobs) {
        standings[0] = row.standing_at(row.edge_position(job - vectors));
      }
      if (!f(standings)) return;
    }
  }
};

}  // namespace warpkit::detail
