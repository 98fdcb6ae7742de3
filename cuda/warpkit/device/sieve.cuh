// Finds the best items of a row in little more than one read.
//
// A cluster deals the row's vectors round-robin into cells, CELLS to a thread, and remembers only each cell's best.
// The k-th best of those is a bound that at least k items reach, and only about k cells can hold such items. So those
// cells alone are read again, and their survivors are sorted in the shared memory of the cluster's first block.
// Neither the order of the row nor its ties make the bound wrong. They can make it loose, and then histograms of the
// same cells tighten it.
#pragma once
#include <warpkit/block/standings.cuh>
#include <warpkit/core/extreme.cuh>
#include <warpkit/device/ranked_row.cuh>

namespace warpkit::detail {

// Cells for each thread. A block also has room for that many survivors, and as many standings again to work in.
WARPKIT_MIRROR constexpr u32 CELLS = 4;

template <class T>
struct SieveStorage {
  SelectStorage select;
  BlockStorage<Key<T>, DYNAMIC> least, greatest;
  u32 listed, survivors, overflowed;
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
    cluster.announce_start();
    if (threadIdx.x == 0) storage.listed = storage.survivors = storage.overflowed = 0;
  }

  WARPKIT_FN static u32 capacity() { return CELLS * blockDim.x; }
  WARPKIT_FN static S* survivors() { return dynamic_shared<S>(); }

  // Calls f(cell, vector's index, vector) on this thread's share of the row's middle.
  template <class F>
  WARPKIT_FN void stream(F f) const {
    for (u32 first = member(threadIdx.x); first < row.vectors; first += CELLS * members()) {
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
    stream([&](u32 cell, u32 index, Vector<T> vector) {
      const Key<T> key = greatest_key(vector, row.order);
      if (key > best_key_[cell]) best_key_[cell] = key, best_vector_[cell] = index;
    });

    const u32 count = share_delegates(k);
    const S* delegates = workspace<S>();
    Key<T> least = ~Key<T>(0), greatest = 0;
    const auto each = [&](auto f) {
#pragma unroll 1
      for (u32 i = threadIdx.x; i < count; i += blockDim.x) f(delegates[i]);
    };
    each([&](S delegate) { least = min(least, key_of(delegate)), greatest = max(greatest, key_of(delegate)); });
    const S high = make_standing(block_reduce<DYNAMIC>(greatest, Max{}, storage_.greatest), FIRST_PLACE);
    if (count < k) return {1, high};
    if (k == 1) return {make_standing(key_of(high), 1), high};
    const S low = make_standing(block_reduce<DYNAMIC>(least, Min{}, storage_.least), 1);
    return {select_bound<S>(each, {low, high}, k, k / 16 + 16, Cluster{}, storage_.select), high};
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

  // Copies the window's items to the first block's survivors. If they do not fit, says so and is ready to try again.
  WARPKIT_FN bool gather(Window<S> window) {
    S* destination = cluster.peer(survivors(), 0);
    visit([&](const Array<S, WIDTH>& standings) {
      u32 hits = 0;
#pragma unroll
      for (u32 i = 0; i < WIDTH; i++) hits |= window.holds(standings[i]) << i;
      u32 at = reserve(cluster.peer(&storage_.survivors, 0), __popc(hits));
      if (__any_sync(ALL_LANES, at + __popc(hits) > capacity())) {
        if (lane_index() < cluster.size) atomicOr(cluster.peer(&storage_.overflowed, lane_index()), 1);
        return false;
      }
#pragma unroll
      for (u32 i = 0; i < WIDTH; i++) {
        if (hits >> i & 1) destination[at++] = standings[i];
      }
      return true;
    });
    cluster.sync();
    if (!storage_.overflowed) return true;
    __syncthreads();
    if (threadIdx.x == 0) storage_.survivors = storage_.overflowed = 0;
    return false;
  }

  // Gathers at least the best k <= capacity() items, from a window that `survey` gave.
  WARPKIT_FN void gather_best(Window<S>& window, u32 k) {
    list_cells(window.low);
    while (!gather(window)) tighten(window, k, capacity() - k);
  }

  // In the first block: sorts the best k survivors to the front, and returns how many there are.
  WARPKIT_FN u32 sort(Window<S> window, u32 k) {
    const u32 count = storage_.survivors;
    sort_standings<CELLS>(survivors(), count, k, window, workspace<u32>(), storage_.select);
    return min(count, k);
  }

  // Forgets the list and the survivors. Barriers must come before and after.
  WARPKIT_FN void forget() {
    if (threadIdx.x == 0) storage_.listed = storage_.survivors = 0;
  }

 private:
  SieveStorage<T>& storage_;
  Array<Key<T>, CELLS> best_key_;
  Array<u32, CELLS> best_vector_;  // The first that holds the best key.

  // Holds the delegates, then the list of cells, then the sort's bins.
  template <class U>
  WARPKIT_FN static U* workspace() {
    return reinterpret_cast<U*>(survivors() + capacity());
  }

  // Threads of the cluster. The blocks' warps interleave, so that a short row loads them evenly.
  WARPKIT_FN u32 members() const { return cluster.size * blockDim.x; }
  WARPKIT_FN u32 member(u32 thread) const {
    return (thread / WARP_SIZE * cluster.size + cluster.rank) * WARP_SIZE + thread % WARP_SIZE;
  }

  // The cell's best standing, if that is at `offset` in its vector.
  WARPKIT_FN S cell_standing(u32 cell, u32 offset) const {
    return row.standing(best_key_[cell], row.vector_start(best_vector_[cell]) + offset);
  }

  // Claims `count` places after `counter`, with one atomic for the warp.
  WARPKIT_FN static u32 reserve(u32* counter, u32 count) {
    if (!__any_sync(ALL_LANES, count)) return 0;
    const u32 through = warp_inclusive_scan(count, Sum{});
    u32 base = 0;
    if (lane_index() == WARP_SIZE - 1) base = atomicAdd(counter, through);
    return shuffle(base, WARP_SIZE - 1) + through - count;
  }

  // Gives every block the best of each group of cells, and returns how many there are. A different item stands at or
  // above each. Groups are as large as leaves several delegates for each of the k.
  WARPKIT_FN u32 share_delegates(u32 k) {
    const u32 me = member(threadIdx.x);
    Array<S, CELLS> best;
#pragma unroll
    for (u32 cell = 0; cell < CELLS; cell++)
      best[cell] = best_vector_[cell] < row.vectors ? cell_standing(cell, WIDTH - 1) : 0;
    if (me < row.edges) best[0] = Max{}(best[0], row.standing_at(row.edge_position(me)));

    u32 count = min(max(row.vectors, row.edges), CELLS * members());
    if (k <= min(count, members()) / 2) {
      count = min(count, members());
#pragma unroll
      for (u32 cell = 1; cell < CELLS; cell++) best[0] = Max{}(best[0], best[cell]);
    }
    const u32 wanted = cluster.size == 1 ? capacity() : min(max(8 * min(k, capacity()), 256u), capacity());
    u32 shift = 0;
    while (shift < 5 && count > wanted << shift) shift++;

    cluster.await_start();
    const u32 lanes = 1 << shift;
#pragma unroll
    for (u32 cell = 0, at = me; cell < CELLS; cell++, at += members()) {
      if (at - lane_index() >= count) break;
      const S delegate = warp_reduce(best[cell], Max{}, lanes);
      if ((at & ~(lanes - 1)) >= count) continue;
#pragma unroll 1
      for (u32 block = at & (lanes - 1); block < cluster.size; block += lanes) {
        cluster.peer(workspace<S>(), block)[at >> shift] = delegate;
      }
    }
    cluster.sync();
    return (count + lanes - 1) >> shift;
  }

  // Calls f, a warp at a time, on the standings of the listed cells' vectors and of the edges, until it returns false.
  template <class F>
  WARPKIT_FN void visit(F f) const {
    const u32 listed = storage_.listed, cells = CELLS * members();
    const u32 vectors = listed * ((row.vectors + cells - 1) >> bit_width(cells - 1));
    const u32 jobs = vectors + (cluster.rank == 0 ? row.edges : 0);
    for (u32 job = threadIdx.x; job - lane_index() < jobs; job += blockDim.x) {
      Array<S, WIDTH> standings = {};
      if (job < vectors) {
        const u32 index = job / listed * cells + workspace<u32>()[job % listed];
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
