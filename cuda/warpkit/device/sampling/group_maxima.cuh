// One read of a row that keeps the maxima of its groups of items, so that only a few need be read again.
//
// A cluster deals the row's vectors round-robin into GROUPS_PER_THREAD groups for each thread, which keeps each group's
// two best keys in registers. Given a threshold, it reads again just the groups that reach it, and of most only the
// vector that held the best.
#pragma once
#include <warpkit/detail/cluster.cuh>
#include <warpkit/device/top_k/ranked_row.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

// A block also has room for as many candidates, and as many packed keys again to work in.
WARPKIT_MIRROR constexpr u32 GROUPS_PER_THREAD = 4;

// Where a range of keys lies. One in the middle of the ranking has far more groups listed than it has items, and is
// only for logits that hold no NaN.
enum class Lies { AT_TOP, IN_MIDDLE };

// Row is a RankedRow, or extends one.
template <class Row>
class GroupMaxima {
 public:
  using T = typename Row::Stored;
  using K = Key<T>;
  using S = PackedKey<T>;
  static constexpr u32 WIDTH = Row::WIDTH;

  const Row row;
  const Cluster cluster;

  // `listed` is in shared memory, and must be zero for each new list.
  WARPKIT_FN GroupMaxima(Row row, Cluster cluster, u32& listed) : row(row), cluster(cluster), listed_(listed) {}

  // Dynamic shared memory starts with room for the candidates: the items that reach a threshold.
  WARPKIT_FN static u32 capacity() { return GROUPS_PER_THREAD * blockDim.x; }
  WARPKIT_FN static S* candidates() { return dynamic_shared<S>(); }

  // Calls f(group, vector's index, vector) on this thread's share of the row's vectors. A second pass goes BACKWARD, to
  // start with what is still in the caches.
  template <bool BACKWARD, class F>
  WARPKIT_FN void stream(F f) const {
    const u32 step = BACKWARD ? 0 - groups() : groups();
    u32 first = member(threadIdx.x) + (BACKWARD ? (row.vectors - 1) & step : 0);
    if (BACKWARD && first >= row.vectors) first += step;
    for (; first < row.vectors; first += step) {
      Array<typename Row::Loaded, GROUPS_PER_THREAD> loaded;
#pragma unroll
      for (u32 group = 0, at = first; group < GROUPS_PER_THREAD; group++, at += members()) {
        if (at < row.vectors) loaded[group] = row.load(at);
      }
#pragma unroll
      for (u32 group = 0, at = first; group < GROUPS_PER_THREAD; group++, at += members()) {
        if (at < row.vectors) f(group, at, row.vector(loaded[group], at));
      }
    }
  }

  // Reads the row, and shows `watch` this thread's share of its vectors, each with its best key.
  template <class Watch>
  WARPKIT_FN void read(Watch watch) {
#pragma unroll
    for (u32 group = 0; group < GROUPS_PER_THREAD; group++)
      best_key_[group] = second_key_[group] = 0, best_vector_[group] = member(threadIdx.x) + group * members();
    stream<false>([&](u32 group, u32 index, PackedVector<T> vector) {
      const K key = row.best_key(vector);
      second_key_[group] = max(second_key_[group], min(key, best_key_[group]));
      if (key > best_key_[group]) best_key_[group] = key, best_vector_[group] = index;
      watch(vector, key);
    });
    if constexpr (Row::SCALARS_AT_ONCE > 1) renew_registers();
    stream_scalars(one_by_one([&](S packed_key) {
      second_scalar_ = max(second_scalar_, min(key_of(packed_key), key_of(best_scalar_)));
      best_scalar_ = Max{}(best_scalar_, packed_key);
    }));
  }

  WARPKIT_FN void read() {
    read([](PackedVector<T>, K) {});
  }

  // Lists this block's groups that may hold a key of `bound` or better. The list fills from the front with the first
  // vectors of groups that must be read whole, and from the back with the best vectors of those whose others are all
  // worse.
  WARPKIT_FN void list_groups(S bound) {
    constexpr u32 WHOLE = 1, SINGLE = 1 << 16;
    Array<u32, GROUPS_PER_THREAD> kinds;
#pragma unroll
    for (u32 group = 0; group < GROUPS_PER_THREAD; group++) {
      const bool reaches = best_vector_[group] < row.vectors && bound <= group_key(group, 0);
      kinds[group] = !reaches ? 0 : second_key_[group] < key_of(bound) ? SINGLE : WHOLE;
    }
    u32 taken = reserve(&listed_, thread_reduce(kinds, Sum{}));
#pragma unroll
    for (u32 group = 0; group < GROUPS_PER_THREAD; taken += kinds[group++]) {
      if (kinds[group] == WHOLE) workspace<u32>()[taken % SINGLE] = member(threadIdx.x) + group * members();
      if (kinds[group] == SINGLE) workspace<u32>()[capacity() - 1 - taken / SINGLE] = best_vector_[group];
    }
    __syncthreads();
  }

  // After `read`: calls f on the keys of this thread's share of the scalars, and on some zeros.
  template <class F>
  WARPKIT_FN void each_scalar(F f) const {
    visit_scalars(1, one_by_one(f));
  }

  // Calls f on the key of each item in the range, which the listed groups cover, and on some outside it.
  template <Lies LIES, class F>
  WARPKIT_FN void each_in(KeyRange<S> range, F f) const {
    visit<LIES>(range, one_by_one(f));
  }

  // Moves what `read` found to other registers. The assembler spills a value for its whole life, so without this a long
  // phase that is short of registers would make `read` work in local memory.
  WARPKIT_FN void renew_registers() {
    const auto renew = [](auto& value) { value = shuffle(value, lane_index()); };
    renew(best_key_), renew(second_key_), renew(best_vector_), renew(best_scalar_), renew(second_scalar_);
  }

 protected:
  u32& listed_;                                        // | groups listed for one vector: 16 | groups listed whole: 16 |
  Array<K, GROUPS_PER_THREAD> best_key_, second_key_;  // Each of another vector.
  Array<u32, GROUPS_PER_THREAD> best_vector_;          // The first that holds the best key.
  S best_scalar_ = 0;                                  // Of this thread's share.
  K second_scalar_ = 0;

  // As large as the candidates. Its first half holds the list of groups, and later the sort's bins.
  template <class U>
  WARPKIT_FN static U* workspace() {
    return reinterpret_cast<U*>(candidates() + capacity());
  }

  // Threads of the cluster. The blocks' warps interleave, so that a short row loads them evenly.
  WARPKIT_FN u32 members() const { return cluster.size * blockDim.x; }
  WARPKIT_FN u32 groups() const { return GROUPS_PER_THREAD * members(); }
  WARPKIT_FN u32 member(u32 thread) const {
    return (thread / WARP_SIZE * cluster.size + cluster.rank) * WARP_SIZE + thread % WARP_SIZE;
  }

  // The group's best packed key, if that is at `offset` in its vector.
  WARPKIT_FN S group_key(u32 group, u32 offset) const {
    return row.packed_key(best_key_[group], row.vector_start(best_vector_[group]) + offset);
  }

  // Claims `count` places after `counter`. The assembler merges the atomics of a whole warp, which pays unless only a
  // few lanes need one.
  WARPKIT_FN static u32 reserve(u32* counter, u32 count) {
    return __popc(__ballot_sync(ALL_LANES, count)) > 4 || count ? atomicAdd(counter, count) : 0;
  }

  // A visitor takes an array of packed keys, a whole warp at a time, and returns whether to go on. This makes one.
  template <class F>
  WARPKIT_FN static auto one_by_one(F f) {
    return [f](const auto& packed_keys) {
#pragma unroll
      for (u32 i = 0; i < sizeof(packed_keys) / sizeof(S); i++) f(packed_keys[i]);
      return true;
    };
  }

  template <class Visitor>
  WARPKIT_FN void stream_scalars(Visitor f) const {
    const u32 scalars = row.scalar_count();
#pragma unroll 1
    for (u32 at = member(threadIdx.x); at - lane_index() < scalars; at += Row::SCALARS_AT_ONCE * members()) {
      if (!f(row.scalar_keys(at, members())) || Row::SCALARS_AT_ONCE == 1) return;
    }
  }

  // The scalars are read again only if more than a thread's best may reach the bound.
  template <class Visitor>
  WARPKIT_FN void visit_scalars(S bound, Visitor f) const {
    if (Row::SCALARS_AT_ONCE > 1 && __any_sync(ALL_LANES, key_of(bound) <= second_scalar_)) return stream_scalars(f);
    if (__any_sync(ALL_LANES, bound <= best_scalar_)) f(Array<S, 1>{best_scalar_});
  }

  // The round of `stream` that reads a position, or else the nearest.
  WARPKIT_FN u32 round_of(u32 position) const {
    return min((max(position, row.head) - row.head) / WIDTH, row.vectors) >> bit_width(groups() - 1);
  }

  // Comparing logits takes far fewer instructions than packing their keys.
  WARPKIT_FN bool may_hold(KeyRange<S> range, PackedVector<T> vector) const {
    const f32 low = f32(row.item_with(key_of(range.low))), high = f32(row.item_with(key_of(range.high)));
    bool holds = false;
#pragma unroll
    for (u32 i = 0; i < WIDTH; i++) holds |= !(vector.number(i) < low) && vector.number(i) <= high;
    return holds;
  }

  // Shows a visitor each key in the range once, and some others.
  template <Lies LIES, class Visitor>
  WARPKIT_FN void visit(KeyRange<S> range, Visitor f) const {
    constexpr u32 IN_FLIGHT = LIES == Lies::AT_TOP ? 1 : 4;

    // Each whole group has a vector in each round. A range of ties covers only some rounds.
    u32 first_round = 0, rounds = (row.vectors + groups() - 1) >> bit_width(groups() - 1);
    if (LIES == Lies::IN_MIDDLE && key_of(range.low) == key_of(range.high)) {
      first_round = round_of(row.position_of(range.high));
      rounds = round_of(row.position_of(range.low)) + 1 - first_round;
    }

    const u32 whole = listed_ & 0xffff, of_whole = whole * rounds, jobs = of_whole + (listed_ >> 16);
    const auto vector_of = [&](u32 job) {
      if (job < of_whole) return (first_round + job / whole) * groups() + workspace<u32>()[job % whole];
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
          if (!__any_sync(ALL_LANES, may_hold(range, vector))) continue;
        }
        if (!f(front < row.vectors ? row.packed_keys(vector, front) : Array<S, WIDTH>{})) return;
      }
    }
    visit_scalars(range.low, f);
  }
};

}  // namespace warpkit::detail
