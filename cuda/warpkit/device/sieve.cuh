// Finds the best items of a row in little more than one read.
//
// A cluster deals the row's vectors round-robin into cells, CELLS to a thread, and remembers only each cell's two best.
// The k-th best cell gives a bound that at least k items reach, and only about k cells can hold such items. So those
// cells alone are read again, most of them for just one vector, and their survivors are sorted in the shared memory of
// the cluster's first block.
// Neither the order of the row nor its ties make the bound wrong. They can make it loose, and then histograms of the
// same cells tighten it.
#pragma once
#include <warpkit/block/extent.cuh>
#include <warpkit/block/standings.cuh>
#include <warpkit/device/ranked_row.cuh>

namespace warpkit::detail {

// Cells for each thread. A block also has room for that many survivors, and as many standings again to work in.
WARPKIT_MIRROR constexpr u32 CELLS = 4;

// For keys of type K.
template <class K>
struct SieveStorage {
  SelectStorage select;
  ExtentStorage<K> extent;
  Window<Standing<K>> own_window, window;
  u32 listed;  // Cells that are listed whole and, in the high half, those listed for their best vector.
  u32 survivors;
  u32 pooled[16];  // Each block's survivors.
};

// Where a window lies. One in the middle of the ranking has far more cells listed than it has items, and is only for
// logits that hold no NaN.
enum class Lies { AT_TOP, IN_MIDDLE };

// Row is a RankedRow, or extends one.
template <class Row>
class Sieve {
 public:
  using T = typename Row::Stored;
  using K = Key<T>;
  using S = Standing<T>;
  static constexpr u32 WIDTH = Row::WIDTH;

  const Row row;
  const Cluster cluster;

  WARPKIT_FN Sieve(Row row, Cluster cluster, SieveStorage<K>& storage) : row(row), cluster(cluster), storage_(storage) {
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
      Array<typename Row::Loaded, CELLS> loaded;
#pragma unroll
      for (u32 cell = 0, at = first; cell < CELLS; cell++, at += members()) {
        if (at < row.vectors) loaded[cell] = row.load(at);
      }
#pragma unroll
      for (u32 cell = 0, at = first; cell < CELLS; cell++, at += members()) {
        if (at < row.vectors) f(cell, at, row.vector(loaded[cell], at));
      }
    }
  }

  // Reads the row, and shows `watch` this thread's share of its vectors, each with its best key.
  template <class Watch>
  WARPKIT_FN void read(Watch watch) {
#pragma unroll
    for (u32 cell = 0; cell < CELLS; cell++)
      best_key_[cell] = second_key_[cell] = 0, best_vector_[cell] = member(threadIdx.x) + cell * members();
    stream<false>([&](u32 cell, u32 index, PackedVector<T> vector) {
      const K key = row.best_key(vector);
      second_key_[cell] = max(second_key_[cell], min(key, best_key_[cell]));
      if (key > best_key_[cell]) best_key_[cell] = key, best_vector_[cell] = index;
      watch(vector, key);
    });
    best_edge_ = 0, second_edge_ = 0;
    stream_edges(one_by_one([&](S standing) {
      second_edge_ = max(second_edge_, min(key_of(standing), key_of(best_edge_)));
      best_edge_ = Max{}(best_edge_, standing);
    }));
  }

  WARPKIT_FN void read() {
    read([](PackedVector<T>, K) {});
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

  // Lists this block's cells that may hold a standing of `bound` or better. The list fills from the front with their
  // first vectors, and from the back with the best vectors of those whose others are all worse.
  WARPKIT_FN void list_cells(S bound) {
    constexpr u32 WHOLE = 1, SINGLE = 1 << 16;
    Array<u32, CELLS> kinds;
#pragma unroll
    for (u32 cell = 0; cell < CELLS; cell++) {
      const bool reaches = best_vector_[cell] < row.vectors && bound <= cell_standing(cell, 0);
      kinds[cell] = !reaches ? 0 : second_key_[cell] < key_of(bound) ? SINGLE : WHOLE;
    }
    u32 taken = reserve(&storage_.listed, thread_reduce(kinds, Sum{}));
#pragma unroll
    for (u32 cell = 0; cell < CELLS; taken += kinds[cell++]) {
      if (kinds[cell] == WHOLE) workspace<u32>()[taken % SINGLE] = member(threadIdx.x) + cell * members();
      if (kinds[cell] == SINGLE) workspace<u32>()[capacity() - 1 - taken / SINGLE] = best_vector_[cell];
    }
    __syncthreads();
  }

  // After `read`: calls f on the standings of this thread's share of the edges, and on some zeros.
  template <class F>
  WARPKIT_FN void each_edge(F f) const {
    visit_edges(1, one_by_one(f));
  }

  // Calls f on the standing of each item in the window, which the listed cells cover, and on some outside it.
  template <Lies LIES, class F>
  WARPKIT_FN void each_in(Window<S> window, F f) const {
    visit<LIES>(window, one_by_one(f));
  }

  // Drops the keys at either end of a window that no item has.
  WARPKIT_FN Window<S> trim(Window<S> window) const {
    K least = ~K(0), greatest = 0;
    each_in<Lies::IN_MIDDLE>(window, [&](S standing) {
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
    visit<LIES>(window, [&](const auto& standings) {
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
      const auto each = [&](auto f) { each_in<Lies::AT_TOP>(window, f); };
      window.low = select_bound<S>(each, window, k, fits ? capacity() - k : 0, cluster, storage_.select);
      if (!fits) return 0;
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
  SieveStorage<K>& storage_;
  Array<K, CELLS> best_key_, second_key_;  // Each of another vector.
  Array<u32, CELLS> best_vector_;          // The first that holds the best key.
  S best_edge_;                            // Of this thread's share.
  K second_edge_;

  // Its first half holds the list of cells, and then the sort's bins.
  template <class U>
  WARPKIT_FN static U* workspace() {
    return reinterpret_cast<U*>(survivors() + capacity());
  }

  // Others may still read them while this block lists its cells.
  WARPKIT_FN static S* own_delegates() { return workspace<S>() + capacity() / 2; }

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
      best[cell] = best_vector_[cell] < row.vectors ? cell_standing(cell, WIDTH - 1) : 0;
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

  // A visitor takes an array of standings, a whole warp at a time, and returns whether to go on. This makes one.
  template <class F>
  WARPKIT_FN static auto one_by_one(F f) {
    return [f](const auto& standings) {
#pragma unroll
      for (u32 i = 0; i < sizeof(standings) / sizeof(S); i++) f(standings[i]);
      return true;
    };
  }

  template <class Visitor>
  WARPKIT_FN void stream_edges(Visitor f) const {
    const u32 edges = row.edge_count();
#pragma unroll 1
    for (u32 at = member(threadIdx.x); at - lane_index() < edges; at += Row::EDGES_AT_ONCE * members()) {
      if (!f(row.edge_standings(at, members())) || Row::EDGES_AT_ONCE == 1) return;
    }
  }

  // They are read again only if more than a thread's best may reach the bound.
  template <class Visitor>
  WARPKIT_FN void visit_edges(S bound, Visitor f) const {
    if (Row::EDGES_AT_ONCE > 1 && __any_sync(ALL_LANES, key_of(bound) <= second_edge_)) return stream_edges(f);
    if (__any_sync(ALL_LANES, bound <= best_edge_)) f(Array<S, 1>{best_edge_});
  }

  // The round of `stream` that reads a position, or else the nearest.
  WARPKIT_FN u32 round_of(u32 position) const {
    return min((max(position, row.head) - row.head) / WIDTH, row.vectors) >> bit_width(cells() - 1);
  }

  // Comparing logits takes far less than making their standings.
  WARPKIT_FN bool may_hold(Window<S> window, PackedVector<T> vector) const {
    const f32 low = f32(row.item_with(key_of(window.low))), high = f32(row.item_with(key_of(window.high)));
    bool holds = false;
#pragma unroll
    for (u32 i = 0; i < WIDTH; i++) holds |= !(vector.number(i) < low) && vector.number(i) <= high;
    return holds;
  }

  // Shows a visitor each standing in the window once, and some others.
  template <Lies LIES, class Visitor>
  WARPKIT_FN void visit(Window<S> window, Visitor f) const {
    constexpr u32 IN_FLIGHT = LIES == Lies::AT_TOP ? 1 : 4;

    // Each whole cell has a vector in each round. A window of ties covers only some rounds.
    u32 first_round = 0, rounds = (row.vectors + cells() - 1) >> bit_width(cells() - 1);
    if (LIES == Lies::IN_MIDDLE && key_of(window.low) == key_of(window.high)) {
      first_round = round_of(row.position_of(window.high));
      rounds = round_of(row.position_of(window.low)) + 1 - first_round;
    }

    const u32 whole = storage_.listed & 0xffff, of_whole = whole * rounds, jobs = of_whole + (storage_.listed >> 16);
    const auto vector_of = [&](u32 job) {
      if (job < of_whole) return (first_round + job / whole) * cells() + workspace<u32>()[job % whole];
      return job < jobs ? workspace<u32>()[capacity() - jobs + job] : row.vectors;
    };

    for (u32 job = threadIdx.x; job - lane_index() < jobs;) {
      // Start a few loads.
      Array<u32, IN_FLIGHT> index;
      Array<typename Row::Loaded, IN_FLIGHT> loaded;
#pragma unroll
      for (u32 i = 0, at = job; i < IN_FLIGHT; i++, at += blockDim.x) {
        index[i] = vector_of(at);
        loaded[i] = index[i] < row.vectors ? row.load(index[i]) : typename Row::Loaded{};
      }

      // Take them from the front, so that f is compiled once and they stay in registers.
#pragma unroll 1
      for (u32 left = IN_FLIGHT; left > 0 && job - lane_index() < jobs; left--, job += blockDim.x) {
        const u32 front = index[0];
        const PackedVector<T> vector = front < row.vectors ? row.vector(loaded[0], front) : PackedVector<T>{};
#pragma unroll
        for (u32 i = 1; i < IN_FLIGHT; i++) index[i - 1] = index[i], loaded[i - 1] = loaded[i];
        if constexpr (LIES == Lies::IN_MIDDLE) {
          if (!__any_sync(ALL_LANES, may_hold(window, vector))) continue;
        }
        if (!f(front < row.vectors ? row.standings(vector, front) : Array<S, WIDTH>{})) return;
      }
    }
    visit_edges(window.low, f);
  }
};

}  // namespace warpkit::detail
