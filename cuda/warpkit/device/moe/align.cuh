// Orders routes by expert (alignment.cuh) with a stable counting sort. Each thread block takes a tile of the routes.
//
//   1. Count each expert's routes, and those before the tile. For a few thousand routes, every block reads them all.
//      For more, a kernel ahead counts each tile, and every block adds those up.
//   2. Scan the padded counts for where each run starts. A warp scans 32 experts, and adds their total to the starts of
//      all later 32s, which saves the barrier of a second level.
//   3. Place the tile's routes in rounds, one for each thread. A route comes after those of its expert in earlier
//      rounds, in earlier warps and in earlier lanes. An expert has a byte for each warp's count, so one load gives
//      them all.
//   4. Write a share of the padding and of the offsets.
//
// No two blocks write the same word, so none waits for another.
#pragma once
#include <warpkit/detail/branch_free.cuh>
#include <warpkit/detail/pdl.cuh>
#include <warpkit/device/moe/alignment.cuh>
#include <warpkit/warp/reduce.cuh>
#include <warpkit/warp/scan.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 ALIGN_THREADS = 512;
// Dynamic shared memory for each chunk of 32 experts, with one more expert than there are.
WARPKIT_MIRROR constexpr u32 ALIGN_CHUNK_BYTES = 32 * 28 + 16;

// Steps 2 to 4, for a thread block.
class BlockAligner {
  static constexpr u32 WARPS = ALIGN_THREADS / WARP_SIZE;
  static constexpr u32 EXPERT_BITS = 12;  // They tell every expert from DROPPED.
  using WarpCounts = Array<u32, WARPS / 4>;
  static_assert(ALIGN_CHUNK_BYTES >= WARP_SIZE * (sizeof(WarpCounts) + 3 * sizeof(u32)) + sizeof(u32));

  const AlignArguments& a_;
  const u32 chunks_;
  u8* const warp_counts_;

 public:
  // Each expert's routes before this round, and all its others.
  u32* const earlier;
  u32* const others;

  // Touches no global memory. A barrier must follow.
  WARPKIT_FN explicit BlockAligner(const AlignArguments& a)
      : a_(a),
        chunks_(a.experts / WARP_SIZE + 1),
        warp_counts_(dynamic_shared<u8>()),
        earlier(reinterpret_cast<u32*>(warp_counts_ + chunks_ * WARP_SIZE * WARPS)),
        others(earlier + chunks_ * WARP_SIZE),
        starts_(others + chunks_ * WARP_SIZE),
        chunk_starts_(starts_ + chunks_ * WARP_SIZE) {
#pragma unroll 1
    for (u32 i = threadIdx.x; i < chunks_ * (ALIGN_CHUNK_BYTES / 16); i += ALIGN_THREADS)
      dynamic_shared<uint4>()[i] = {};
  }

  // Scans the counts, which a barrier has completed, and places the routes from `begin` to `end`. `next_expert(route)`
  // is called once for each round, and gives DROPPED from `end` on.
  template <class NextExpert>
  WARPKIT_FN void scan_and_place(u32 begin, u32 end, NextExpert next_expert) const {
    u32 route = begin + threadIdx.x, expert = next_expert(route), peers = 0;
    scan();
    for (;;) {
      // Of the lanes that share an expert, the first counts for all.
      if (route - lane_index() < end) peers = lanes_sharing(expert);
      const bool leads = expert != DROPPED && (peers & lanes_before()) == 0;
      if (leads) warp_counts_[expert * WARPS + warp_index()] = __popc(peers);
      __syncthreads();
      if (expert != DROPPED) {
        a_.place(route, expert, first_block(expert), before_warp(expert) + __popc(peers & lanes_before()));
      } else if (route < end) {
        a_.places[route] = DROPPED;
      }
      if ((begin += ALIGN_THREADS) >= end) break;

      __syncthreads();
      if (leads) warp_counts_[expert * WARPS + warp_index()] = 0, atomicAdd(earlier + expert, __popc(peers));
      __syncwarp();
      expert = next_expert(route += ALIGN_THREADS);
    }
  }

  // This and the next two are called by thread number `thread` of `threads`.
  WARPKIT_FN void write_offsets(u32 thread, u32 threads) const {
#pragma unroll 1
    for (u32 expert = thread; expert <= a_.experts; expert += threads) a_.write_offset(expert, first_block(expert));
  }

  // Fills up each run's last block, with a few lanes for each.
  WARPKIT_FN void pad_runs(u32 thread, u32 threads) const {
    constexpr u32 LANES = 8;
#pragma unroll 1
    for (u32 expert = thread / LANES; expert < a_.experts; expert += threads / LANES) {
      const u32 end = first_block(expert + 1) * a_.block_size;
#pragma unroll 1
      for (u32 at = first_block(expert) * a_.block_size + others[expert] + thread % LANES; at < end; at += LANES)
        a_.sorted[at] = a_.routes;
    }
  }

  WARPKIT_FN void pad_past_runs(u32 thread, u32 threads) const {
    a_.pad_from(first_block(a_.experts), thread, threads);
  }

 private:
  // In blocks of rows: each run's start in its chunk, and each chunk's.
  u32* const starts_;
  u32* const chunk_starts_;

  WARPKIT_FN u32 first_block(u32 expert) const { return chunk_starts_[expert / WARP_SIZE] + starts_[expert]; }

  // Also leaves all of an expert's routes in `others`. The last warps go first, as the least likely to have routes.
  WARPKIT_FN void scan() const {
#pragma unroll 1
    for (u32 chunk = WARPS - 1 - warp_index(); chunk < chunks_; chunk += WARPS) {
      const u32 expert = chunk * WARP_SIZE + lane_index(), count = others[expert] += earlier[expert];
      const u32 blocks = a_.whole_blocks(count + a_.block_size - 1), total = warp_reduce(blocks, Sum{});
      starts_[expert] = warp_inclusive_scan(blocks, Sum{}) - blocks;
#pragma unroll
      for (u32 later = chunk + 1 + lane_index(), i = 0; i < 2; i++, later += WARP_SIZE) {
        if (later < chunks_) atomicAdd(chunk_starts_ + later, total);
      }
    }
  }

  // In two halves, as there are too few predicate registers for all the bits.
  WARPKIT_FN static u32 lanes_sharing(u32 expert) {
    constexpr u32 HALF = EXPERT_BITS / 2;
    return lanes_matching<HALF>(expert) & lanes_matching<HALF>(expert >> HALF);
  }

  // The expert's routes before this warp's.
  WARPKIT_FN u32 before_warp(u32 expert) const {
    const WarpCounts bytes = load_aligned<WARPS / 4>(reinterpret_cast<u32*>(warp_counts_) + expert * (WARPS / 4));
    u32 count = earlier[expert];
#pragma unroll
    for (u32 i = 0; i < WARPS / 4; i++) {
      const u32 earlier_warps = max(i32(warp_index() - 4 * i), 0);
      count = __dp4a(bytes[i], __funnelshift_lc(0x01010101, 0, 8 * earlier_warps), count);
    }
    return count;
  }
};

// Calls `visit(route, expert)` for the block's share of the routes from `begin` to `end` that are not dropped.
template <u32 BATCH, class Visit>
WARPKIT_FN void for_each_route(const AlignArguments& a, u32 begin, u32 end, Visit visit) {
#pragma unroll 1
  for (u32 first = begin + threadIdx.x; first < end; first += BATCH * ALIGN_THREADS) {
    Array<SplitIndex, BATCH> ids;
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) ids[i] = a.id(first + i * ALIGN_THREADS, end);
#pragma unroll
    for (u32 i = 0; i < BATCH; i++) {
      if (const u32 expert = a.local_expert(ids[i]); expert != DROPPED) visit(first + i * ALIGN_THREADS, expert);
    }
  }
}

WARPKIT_FN void count_tiles(const AlignArguments& a) {
  u32* const counts = dynamic_shared<u32>();
  for (u32 expert = threadIdx.x; expert < a.experts; expert += ALIGN_THREADS) counts[expert] = 0;
  __syncthreads();
  pdl_wait();
  pdl_launch_dependents();
  const u32 begin = blockIdx.x * a.tile_routes, end = min(begin + a.tile_routes, a.routes);
  for_each_route<4>(a, begin, end, [&](u32, u32 expert) { atomicAdd(counts + expert, 1); });
  __syncthreads();
  for (u32 expert = threadIdx.x; expert < a.experts; expert += ALIGN_THREADS)
    a.tile_counts[blockIdx.x * a.experts + expert] = counts[expert];
}

// A thread adds up one expert's counts in a batch of tiles.
WARPKIT_FN void add_tile_counts(const AlignArguments& a, const BlockAligner& aligner) {
  constexpr u32 BATCH = 16;
#pragma unroll 1
  for (u32 job = threadIdx.x; job < a.experts * div_ceil(gridDim.x, BATCH); job += ALIGN_THREADS) {
    const u32 expert = job % a.experts, first = job / a.experts * BATCH;
    u32 all = 0, earlier = 0;
#pragma unroll
    for (u32 i = 0, tile = first; i < BATCH; i++, tile++) {
      const u32 count = tile < gridDim.x ? a.tile_counts[tile * a.experts + expert] : 0;
      all += count, earlier += tile < blockIdx.x ? count : 0;
    }
    atomicAdd(aligner.earlier + expert, earlier), atomicAdd(aligner.others + expert, all - earlier);
  }
}

WARPKIT_FN void align_in_tiles(const AlignArguments& a) {
  const BlockAligner aligner(a);
  const u32 begin = blockIdx.x * a.tile_routes, end = min(begin + a.tile_routes, a.routes);
  const auto count = [&](u32 route, u32 expert) {
    atomicAdd((route < begin ? aligner.earlier : aligner.others) + expert, 1);
  };
  __syncthreads();
  pdl_wait();
  pdl_launch_dependents();
  SplitIndex id = a.id(begin + threadIdx.x, end);
  if (a.routes <= ALIGN_THREADS) {
    for_each_route<1>(a, 0, a.routes, count);
  } else if (!a.tile_counts) {
    for_each_route<8>(a, 0, a.routes, count);
  } else {
    add_tile_counts(a, aligner);
  }
  __syncthreads();
  aligner.scan_and_place(begin, end, [&](u32 route) {
    const u32 expert = a.local_expert(id);
    id = a.id(route + ALIGN_THREADS, end);
    return expert;
  });

  // Each job has warps of its own, so that a short tile's are all done at once.
  constexpr u32 QUARTER = ALIGN_THREADS / 4;
  if (threadIdx.x >= 2 * QUARTER) {
    aligner.pad_runs(blockIdx.x * 2 * QUARTER + threadIdx.x % (2 * QUARTER), gridDim.x * 2 * QUARTER);
  } else if (threadIdx.x >= QUARTER) {
    aligner.pad_past_runs(blockIdx.x * QUARTER + threadIdx.x % QUARTER, gridDim.x * QUARTER);
  } else if (warp_index() == QUARTER / WARP_SIZE - 1) {
    aligner.write_offsets(blockIdx.x * WARP_SIZE + lane_index(), gridDim.x * WARP_SIZE);
  }
}

}  // namespace warpkit::detail
