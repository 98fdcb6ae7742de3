// Segmented reduction by a commutative monoid, straight from global memory, balanced by merge path.
//
// It adapts Merrill and Garland, "Merge-based Parallel Sparse Matrix-Vector Multiplication". The path takes a step for
// each item and SEGMENT_END_COST steps for each segment's end, and warps get equal parts of it. So neither long
// segments nor many empty ones unbalance them.
//   1. Each warp searches for the segment in which its part starts.
//   2. It walks its part, 32 segments at a time, and stores the totals of those that lie wholly inside.
//   3. A segmented scan with decoupled look-back completes the segments that cross from one part to the next.
#pragma once
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/common/row_group.cuh>
#include <warpkit/device/common/tile.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 SEGMENT_END_COST = 8;

// The total of the share of `count` items from `begin` that falls to thread `rank` of `lanes`. The vectors are aligned
// by index, not by address, so that a sum's rounding does not depend on where the buffer lies. The first is aligned to
// `alignment` items, if that is more.
template <class Loader, class Monoid>
WARPKIT_FN auto reduce_share(const Loader& load, const Monoid& monoid, u64 begin, u32 count, u32 rank, u32 lanes,
                             u32 alignment) {
  constexpr u32 N = REDUCED_AT_ONCE<typename Monoid::Item>, BATCH = 3;
  const u32 head = min((0 - u32(begin)) & (max(N, alignment) - 1), count), body = (count - head) / N * N;
  const u32 scalars = count - body;
  const auto scalar_at = [&](u32 i) { return begin + (i < head ? i : i + body); };

  // Most threads have at most one item of the unaligned head and tail, and it travels with the vectors.
  Uninitialized<typename Monoid::Item> scalar;
  if (rank < scalars) scalar[0] = load(scalar_at(rank));

  // Reduce the whole vectors. A lone lane comes back to each cache line, but a group reads it once, and so streams.
  auto total = reduce_vectors(load, monoid, begin + head, body, rank, lanes, alignment > 1);

  // Reduce the unaligned head and tail, item by item.
  if (rank < scalars) total = monoid(total, monoid.map(scalar[0], scalar_at(rank)));
#pragma unroll 1
  for (u32 first = rank + lanes; first < scalars; first += BATCH * lanes) {
    Uninitialized<typename Monoid::Item, BATCH> items;
#pragma unroll
    for (u32 j = 0, i = first; j < BATCH; j++, i += lanes) items[j] = load(scalar_at(i < scalars ? i : first));
#pragma unroll
    for (u32 j = 0, i = first; j < BATCH; j++, i += lanes) {
      if (i < scalars) total = monoid(total, monoid.map(items[j], scalar_at(i)));
    }
  }
  return total;
}

// The total of `count` items from `begin`, for each group of `lanes` lanes.
template <class Loader, class Monoid>
WARPKIT_FN auto reduce_piece(const Loader& load, const Monoid& monoid, u64 begin, u32 count, u32 lanes) {
  const auto total = reduce_share(load, monoid, begin, count, lane_index() & (lanes - 1), lanes, lanes);
  // With a constant, the shuffles unroll.
  return lanes == WARP_SIZE ? monoid.across_lanes(total, WARP_SIZE) : monoid.across_lanes(total, lanes);
}

// The total of each lane's own piece of a segment. Short pieces are reduced side by side, a lane to each, and longer
// ones in turn by groups of lanes.
template <class Loader, class Monoid>
WARPKIT_FN auto reduce_pieces(const Loader& load, const Monoid& monoid, u64 begin, u32 count) {
  constexpr u32 ITEMS_PER_LANE = 12 * REDUCED_AT_ONCE<typename Monoid::Item>, GROUP = 8;
  auto total = monoid.identity();
#pragma unroll 1
  for (u32 shortest; (shortest = warp_reduce(count - 1, Min{})) != ~0u;) {
    const u32 lanes = shortest < ITEMS_PER_LANE ? 1 : shortest < GROUP * ITEMS_PER_LANE ? GROUP : WARP_SIZE;
    const bool fits = count > 0 && (lanes == WARP_SIZE || count <= lanes * ITEMS_PER_LANE);
    const u32 group = ALL_LANES >> (WARP_SIZE - lanes) << (lane_index() & (0 - lanes));
    const u32 waiting = __ballot_sync(ALL_LANES, fits) & group, owner = __ffs(waiting) - 1;
    const u32 owned = shuffle(count, owner % WARP_SIZE);
    const auto piece = reduce_piece(load, monoid, shuffle(begin, owner % WARP_SIZE), waiting ? owned : 0, lanes);
    if (lane_index() == owner) total = piece, count = 0;
  }
  return total;
}

// The segment at step `diagonal` of the path, which is `fraction` of the way along. If the segments have about the same
// length, the first probe finds it.
WARPKIT_FN u64 find_segment(const FlatSegments& flat, u64 diagonal, f32 fraction) {
  const u64 count = flat.shape.count, guess = fraction * count, low = guess - min(guess, u64(WARP_SIZE / 2));
  const u64 probe = low + lane_index();
  const bool has_begun = flat.start(min(probe, count)) + probe * SEGMENT_END_COST <= diagonal && probe < count;
  const u32 begun = bit_width(__ballot_sync(ALL_LANES, has_begun));
  return 0 < begun && begun < WARP_SIZE ? low + begun - 1 : flat.warp_segment_at(diagonal, SEGMENT_END_COST);
}

// The segments at either end of a warp's part, which it shares with its neighbours.
template <class Total>
struct PartialSegments {
  Total first;  // What this warp has of its first segment. Only lane 0 has it, and `first_ends`.
  bool first_ends;
  SegmentedPair<Total> last;  // What it has of a segment that goes on. Any segment's end counts as a head.
};

// Stores the totals of the segments that end within `size` steps from `diagonal`, except that of segment `first`.
template <class Loader, class Monoid, class Storer>
WARPKIT_FN auto walk_path(const FlatSegments& flat, const Loader& load, const Monoid& monoid, const Storer& store,
                          u64 first, u64 diagonal, i32 size) {
  constexpr i32 END = SEGMENT_END_COST;
  const Shape& shape = flat.shape;
  // Only bad offsets could put more segments here.
  const u32 most = min(shape.count - first, u64(size / END + 2));
  const auto load_end = [&](u32 i) { return load_index(shape.bounds, shape.wide, first + min(i + 1, most)); };
  PartialSegments<typename Monoid::Total> ends = {monoid.identity(), false, {monoid.identity(), false}};

  // Each iteration takes a segment for each lane. Its offsets are loaded during the one before.
  u64 next = load_end(lane_index());
  i32 resume = 0;
#pragma unroll 1
  for (u32 i = lane_index();; i += WARP_SIZE) {
    const u64 segment = first + i, base = diagonal - segment * END;
    const i32 to = i < most ? min(max(i64(flat.position(next) - base), i64(-END)), i64(size)) : size;
    next = load_end(i + WARP_SIZE);
    const i32 after_previous = shuffle_up(to, 1) + END, from = lane_index() ? max(after_previous, resume) : resume;
    const u64 begin = flat.origin + base + from;
    const u32 count = i < most ? max(to - from, 0) : 0;
    const auto total = reduce_pieces(load, monoid, begin, count);

    const bool ends_here = 0 <= to && to < size;
    if (i == 0) ends.first = total, ends.first_ends = ends_here;
    if (i > 0 && ends_here) store(segment, total);
    ends.last.heads |= __any_sync(ALL_LANES, ends_here);
    if (const u32 beyond = __ballot_sync(ALL_LANES, to == size)) {
      ends.last.total = shuffle(total, __ffs(beyond) - 1);
      return ends;
    }
    // Offsets that run backward must not make the walk cover the same items again and again.
    resume = max(resume, warp_reduce(to, Max{}) + END);
  }
}

// DRAM would idle while the warps find their segments. If those are alike, each warp has an even share of the items,
// and this prefetches its first so many.
template <class Loader>
WARPKIT_FN void prefetch_even_share(const Loader& load, Span items, u32 count) {
  if (count == 0 || lane_index() > 0) return;
  const u32 warps = blockDim.x / WARP_SIZE;
  const u64 share = items.length / (gridDim.x * warps);
  load.prefetch(items.begin + (blockIdx.x * warps + warp_index()) * share, min(share, u64(count)));
}

// Whether this warp's part of the path starts within `slack` items of its even share. The two lie SEGMENT_END_COST
// apart for each segment that is missing or extra before it, and one offset gives an estimate of those.
WARPKIT_FN bool is_near_even_share(const Shape& shape, u32 slack) {
  const u32 warps = blockDim.x / WARP_SIZE;
  const f32 fraction = __fdividef(blockIdx.x * warps + warp_index(), gridDim.x * warps), count = shape.count;
  const f32 origin = shape.bound(0), length = shape.bound(shape.count) - origin;
  const f32 offset = shape.bound(min(u64(fraction * count), shape.count)) - origin;
  return fabsf(offset - fraction * length) * count * SEGMENT_END_COST <= length * slack;
}

template <class Loader, class Monoid, class Storer>
WARPKIT_FN void reduce_segments(const WorkPlan& plan, const Loader& load, const Monoid& monoid, const Storer& store) {
  using Total = typename Monoid::Total;
  __shared__ typename LookBack<SegmentedPair<Total>>::Storage look_back_storage;
  __shared__ BlockStorage<SegmentedPair<Total>, TILE_MAX_THREADS> warp_storage;
  __shared__ u32 earliest;  // The tile in which this one's first segment starts.
  pdl_launch_dependents();
  pdl_wait();

  // Segments may cover little of their buffer, so only a quarter of the head start comes before that is known.
  prefetch_even_share(load, {0, plan.shape.longest}, plan.ahead / 4);
  const FlatSegments flat(plan.shape);
  if (plan.ahead && is_near_even_share(plan.shape, plan.ahead / 2))
    prefetch_even_share(load, {flat.origin, flat.length}, plan.ahead);

  // Acquire a tile, and walk each warp's part of it.
  const LookBack<SegmentedPair<Total>> look_back(plan.state, gridDim.x, plan.resident, look_back_storage);
  const u32 tile = look_back.acquire_tile(), warps = blockDim.x / WARP_SIZE;
  look_back.acquire_epoch();
  const u32 warp = tile * warps + warp_index(), all = gridDim.x * warps;
  const u32 size = div_ceil(flat.length + plan.shape.count * SEGMENT_END_COST, u64(all));
  const u64 diagonal = u64(warp) * size, first = find_segment(flat, diagonal, __fdividef(warp, all));
  if (threadIdx.x == 0) earliest = (flat.start(first) + first * SEGMENT_END_COST) / (warps * size);
  const PartialSegments<Total> ends = walk_path(flat, load, monoid, store, first, diagonal, size);

  // A warp's first segment gets the rest of its total from the warps and tiles before.
  const SegmentedOp<Monoid> join{monoid};
  const SegmentedPair<Total> none = {monoid.identity(), false};
  const auto here = scan_threads(lane_index() ? none : ends.last, join, blockDim.x, true, warp_storage);
  look_back.publish(tile, here.total);
  const SegmentedPair<Total> tiles = look_back.before(tile, here.total, join, none, earliest);
  if (ends.first_ends) store(first, monoid((threadIdx.x ? join(tiles, here.before) : tiles).total, ends.first));
}

}  // namespace warpkit::detail
