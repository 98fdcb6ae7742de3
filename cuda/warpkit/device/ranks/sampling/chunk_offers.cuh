// The draw in index order (sampling/index_order.cuh), from chunks that are on different ranks.
//
// A chunk needs nothing from the rest of its row. So a rank offers each of its whole chunks: the best logit, the
// weight, and the token that the first attempt would draw from it. A chunk that several ranks share is a *seam*. They
// send its logits, and each makes that offer itself.
//
//   chunks:  |   0   |   1   |   2   |   3   |   4   |   5  |
//   rank 0:  | whole | whole |tail|
//   rank 1:                       |hd| whole |tail|
//   rank 2:                                       |hd| whole|
#pragma once
#include <warpkit/device/ranks/sampling/shard.cuh>
#include <warpkit/device/sampling/index_order.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 OFFER_WARPS = 4;

constexpr u32 NO_SEAM = ~0u;

WARPKIT_MIRROR struct ChunkOffer {
  u64 weight;
  u64 drawn;  // A packed key.
  u32 best_key;
  u32 seam;  // Which it is, or NO_SEAM.
};

// One rank's shard.
WARPKIT_MIRROR struct ShardChunks {
  u32 head;  // Its tokens before its whole chunks.
  u32 tail;  // And after them.
  u32 first_chunk;
  u32 chunks;
  u32 edges_before;  // The heads and tails of the ranks before it.
};

WARPKIT_MIRROR struct ChunkArguments {
  ShardRows rows;
  const ShardChunks* shards;
  const u32* chunk_of_seam;
  ChunkOffer* offers;  // [ranks][rows][most_chunks]
  void* edges;         // [ranks][rows][most_edges]: a head, and then a tail.
  void* seams;         // [rows][seam_count][chunk_tokens]
  u32 most_chunks;
  u32 most_edges;
  u32 seam_count;
  u32 chunk_tokens;

  WARPKIT_FN u32 chunks() const { return div_ceil(rows.vocabulary, chunk_tokens); }
  WARPKIT_FN u64 part(u32 rank, u32 row) const { return rank * rows.plain.shape.count + row; }
};

// A chunk's logits, for one warp.
template <class T>
struct ChunkLogits {
  RawRow<T> logits;
  u32 first_token;

  WARPKIT_FN ChunkLogits(const ChunkArguments& a, u32 index, const T* items)
      : logits(items, min(a.chunk_tokens, a.rows.vocabulary - index * a.chunk_tokens)),
        first_token(index * a.chunk_tokens) {}

  WARPKIT_FN static ChunkLogits of_shard(const ChunkArguments& a, u32 row, u32 index) {
    const T* const shard = static_cast<const T*>(a.rows.plain.logits) + row * a.rows.plain.shape.stride;
    return {a, index, shard + (index * a.chunk_tokens - a.rows.first_token)};
  }

  WARPKIT_FN static ChunkLogits of_seam(const ChunkArguments& a, u32 row, u32 seam) {
    return {a, a.chunk_of_seam[seam],
            static_cast<const T*>(a.seams) + (u64(row) * a.seam_count + seam) * a.chunk_tokens};
  }

  WARPKIT_FN ChunkOffer offer(f32 scale, RandomStream random, u32 seam) const {
    ChunkOffer offer = {0, 0, 0, seam};
#pragma unroll 1
    for (u32 first = 0; first < logits.length; first += TILE)
      offer.best_key = max(offer.best_key, thread_reduce(logits.load(first).best_keys(), Max{}));
#pragma unroll 1
    for (u32 first = 0; first < logits.length; first += TILE)
      offer.weight += warp_sum(sum_of(weigh_tile(logits.load(first), logit_of_key(offer.best_key), scale)));
    offer.drawn = draw(offer, scale, random, 0);
    return offer;
  }

  // The packed key of the token that an attempt draws, once it has drawn this chunk.
  WARPKIT_FN u64 draw(const ChunkOffer& offer, f32 scale, RandomStream random, u32 attempt) const {
    u64 point = random.point(DRAW_ATTEMPTS + 2 * attempt + 1, offer.weight);
#pragma unroll 1
    for (u32 first = 0; first < logits.length; first += TILE) {
      const u32 place = locate_in_tile(weigh_tile(logits.load(first), logit_of_key(offer.best_key), scale), point);
      // In a chunk without a token, the place may be past the end.
      if (place < min(TILE, logits.length - first))
        return pack_token(logits.logit(first + place), first_token + first + place);
    }
    return 0;
  }
};

// A warp takes each whole chunk, and a row's blocks share its head and its tail.
template <class T>
WARPKIT_FN void offer_chunks(const ChunkArguments& a) {
  const u32 blocks = gridDim.x / u32(a.rows.plain.shape.count), row = blockIdx.x / blocks;
  const u32 thread = blockIdx.x % blocks * blockDim.x + threadIdx.x, chunk = shuffle(thread / WARP_SIZE, 0);
  const u64 part = a.part(a.rows.rank, row);
  pdl_wait();
  pdl_launch_dependents();
  if (const Method method = a.rows.method(row); method == Method::IDLE || method == Method::CANDIDATES) return;

  const ShardChunks mine = a.shards[a.rows.rank];
  const u32 edges = mine.head + mine.tail, between = u32(a.rows.plain.shape.longest) - edges;
  const T* const shard = static_cast<const T*>(a.rows.plain.logits) + row * a.rows.plain.shape.stride;
  for (u32 i = thread; i < edges; i += blocks * blockDim.x)
    static_cast<T*>(a.edges)[part * a.most_edges + i] = shard[i < mine.head ? i : i + between];

  if (chunk >= mine.chunks) return;
  const f32 scale = a.rows.plain.slots[a.rows.plain.slot_index(row)].scale;
  const ChunkOffer offer =
      ChunkLogits<T>::of_shard(a, row, mine.first_chunk + chunk).offer(scale, a.rows.random(row), NO_SEAM);
  if (lane_index() == 0) a.offers[part * a.most_chunks + chunk] = offer;
}

// After the all-gather, a block lays all of a row's offers out in shared memory. This ends in a barrier.
template <class T>
WARPKIT_FN void collect_offers(const ChunkArguments& a, u32 row, f32 scale, RandomStream random, ChunkOffer* offers) {
  constexpr u32 WARPS = SHARD_THREADS / WARP_SIZE;
  T* const seams = static_cast<T*>(a.seams) + u64(row) * a.seam_count * a.chunk_tokens;
  const u32 warps_each = max(WARPS / a.rows.ranks, 1u), threads_each = warps_each * WARP_SIZE;
  const u32 teams = WARPS / warps_each, team = threadIdx.x / threads_each, thread = threadIdx.x % threads_each;
  for (u32 rank = team; team < teams && rank < a.rows.ranks; rank += teams) {
    const ShardChunks theirs = a.shards[rank];
    const u64 part = a.part(rank, row);
    for (u32 i = thread; i < theirs.chunks; i += threads_each)
      offers[theirs.first_chunk + i] = a.offers[part * a.most_chunks + i];
    for (u32 i = thread; i < theirs.head + theirs.tail; i += threads_each)
      seams[theirs.edges_before + i] = static_cast<const T*>(a.edges)[part * a.most_edges + i];
  }
  __syncthreads();
  for (u32 seam = uniform_warp_index(); seam < a.seam_count; seam += WARPS) {
    const ChunkOffer offer = ChunkLogits<T>::of_seam(a, row, seam).offer(scale, random, seam);
    if (lane_index() == 0) offers[a.chunk_of_seam[seam]] = offer;
  }
  __syncthreads();
}

}  // namespace warpkit::detail
