// Decoupled look-back: a tile learns the total of all the tiles before it, in a single pass over the input.
//
// It follows Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled Look-back", but looks back over a
// fixed window. So the order of the operations never depends on timing, and floats give the same bits on every run.
//   1. A block takes its tile's number from a counter, so it only ever waits for blocks that are running.
//   2. It publishes the tile's own total (its aggregate).
//   3. Each of its threads waits for one earlier tile. The furthest gives its inclusive prefix, and the others their
//      aggregates. That prefix is old enough to be there already, so no wait ripples from tile to tile.
//   4. It publishes its own inclusive prefix.
//
// The state starts as zeros and is never cleared between launches, since every status carries its launch's epoch:
//
//   | launches: 32, tickets: 32 | most words ever used: 64 | padding | aggregates | inclusive prefixes |
#pragma once
#include <warpkit/device/common/tile_status.cuh>
#include <warpkit/warp/reduce.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u64 LOOK_BACK_HEADER_WORDS = 16;

// The tickets and the statuses of one launch.
template <class T>
class LookBackState {
  // Epochs repeat after 2^31 launches. Twice as often, statuses that smaller launches no longer overwrite are cleared.
  static constexpr u32 EPOCH_IS_SET = 1u << 31, SWEEP_PERIOD = 1u << 30;

 public:
  // The launch publishes all of so many `statuses`. `resident` says that it keeps all of its blocks running. The
  // `ticket` is in shared memory.
  WARPKIT_FN LookBackState(void* state, u64 statuses, bool resident, u64& ticket)
      : state_(static_cast<u64*>(state)), statuses_(statuses), resident_(resident), ticket_(ticket) {}

  // Returns this block's tile. Every thread of the grid calls `acquire_tile`, starts its loads, and then calls
  // `acquire_epoch`.
  WARPKIT_FN u32 acquire_tile() const {
    if (resident_) return blockIdx.x;
    take_ticket();
    __syncthreads();
    return u32(ticket_);
  }

  // Resident blocks go by their own index, and need the counter only for the epoch, so their loads need not wait for
  // it. A barrier must come between this and the other threads' use of the epoch.
  WARPKIT_FN void acquire_epoch() const {
    if (resident_ && gridDim.x > 1) take_ticket();
  }

  WARPKIT_FN u32 epoch() const { return ticket_ >> 32 | EPOCH_IS_SET; }
  WARPKIT_FN TileStatus<T> status(u32 index) const { return {state_ + LOOK_BACK_HEADER_WORDS, index}; }

 protected:
  WARPKIT_FN static bool is_last_thread() { return threadIdx.x == blockDim.x - 1; }

 private:
  WARPKIT_FN void take_ticket() const {
    if (!is_last_thread()) return;
    const u64 ticket = ticket_ = Atomic<u64>(state_).fetch_add(1);
    if (u32(ticket) == gridDim.x - 1) prepare_next_launch(ticket >> 32);
  }

  // Run by whoever takes the last ticket.
  WARPKIT_FN void prepare_next_launch(u32 launch) const {
    Atomic<u64>(state_).store(u64(launch + 1) << 32);
    const u64 used = statuses_ * TileStatus<T>::WORDS;
    const Atomic<u64> most_used(state_ + 1);
    most_used.fetch_max(used);
    if ((launch + 1) % SWEEP_PERIOD == 0) {
#pragma unroll 1
      for (u64 stale = most_used.load(); stale > used; stale--)
        TileStatus<u32>(state_ + LOOK_BACK_HEADER_WORDS + stale - 1, 0).clear();
    }
  }

  u64* state_;
  u64 statuses_;
  bool resident_;
  u64& ticket_;
};

// The look-back of tiles that have one total each.
template <class T>
class LookBack : public LookBackState<T> {
  using State = LookBackState<T>;
  using State::epoch, State::is_last_thread, State::status;

 public:
  struct Storage {
    u64 ticket;
    Uninitialized<T, WARP_SIZE> groups;  // Each warp's part of the window.
  };

  // The first `tiles` of the grid's blocks get work.
  WARPKIT_FN LookBack(void* state, u32 tiles, bool resident, Storage& storage)
      : State(state, u64(tiles) * (tiles > blockDim.x ? 2 : 1), resident, storage.ticket),
        tiles_(tiles),
        storage_(storage) {}

  // Here and in `before`, only the last thread's `total` counts.
  WARPKIT_FN void publish(u32 tile, T total) const {
    if (is_last_thread() && gridDim.x > 1) status(tile).publish(total, epoch());
  }

  // Waits for the total that a tile publishes. In a resident grid that may be a later one.
  WARPKIT_FN T total_of(u32 tile) const { return status(tile).wait(epoch()); }

  // Combines the totals of the tiles before this one, which has published its own. The whole block calls it, in whole
  // warps. If the operator would discard all that comes before tile `earliest`, nothing waits for that.
  template <class Op>
  WARPKIT_FN T before(u32 tile, T total, Op op, T identity, u32 earliest = 0) const {
    if (gridDim.x == 1) return identity;
    const u32 needed = tile - min(earliest, tile), window = min(needed, blockDim.x);
    if (warp_index() * WARP_SIZE < window) {
      const u32 running = threadIdx.x == 0 && window < needed ? tiles_ : 0;
      T earlier = identity;
      if (threadIdx.x < window) earlier = status(running + tile - window + threadIdx.x).wait(epoch());
      __syncwarp();  // Lanes leave their waits apart, and would shuffle on a slow path.
      earlier = warp_reduce(earlier, op);
      if (lane_index() == 0) storage_.groups[warp_index()] = earlier;
    }
    __syncthreads();

    T prefix = identity;
#pragma unroll 4
    for (u32 group = 0; group < div_ceil(window, WARP_SIZE); group++) prefix = op(prefix, storage_.groups[group]);
    if (is_last_thread() && has_running_totals()) status(tiles_ + tile).publish(op(prefix, total), epoch());
    return prefix;
  }

 private:
  WARPKIT_FN bool has_running_totals() const { return tiles_ > blockDim.x; }

  u32 tiles_;
  Storage& storage_;
};

}  // namespace warpkit::detail
