// Copies a batch of equal blocks between two arrays, either of which may be addressed through a list of ids.
#pragma once
#include <warpkit/core/types.cuh>

namespace warpkit::detail {

WARPKIT_MIRROR constexpr u32 COPY_BLOCKS_THREADS = 256;
WARPKIT_MIRROR constexpr u32 COPY_BLOCKS_WORDS = 4;  // For each thread, all in flight at once.

// One side of a copy. A block has a contiguous piece in each of several planes.
WARPKIT_MIRROR struct BlockArray {
  void* base;
  const u32* ids;  // The block of each copy. If null, copy i has block `first` + i.
  u64 first;
  u64 blocks;        // A copy with an id from here on is skipped.
  u64 block_stride;  // In bytes, like the next.
  u64 plane_stride;

  // Null if there is no such block.
  template <class Word>
  WARPKIT_FN Word* piece(u64 copy, u64 plane) const {
    const u64 block = ids ? ids[copy] : first + copy;
    if (block >= blocks) return nullptr;
    return reinterpret_cast<Word*>(static_cast<u8*>(base) + block * block_stride + plane * plane_stride);
  }
};

WARPKIT_MIRROR struct CopyBlocks {
  BlockArray from;
  BlockArray to;
  u64 copies;
  u64 planes;
  u64 piece_words;
  u64 piece_tiles;
  u32 team_bits;  // A group of 2^team_bits threads moves one tile, so that small pieces fill a thread block too.
};

template <class Word>
WARPKIT_FN void copy_blocks(const CopyBlocks& job) {
  // Find this group's tile.
  const u64 thread = u64(blockIdx.x) * COPY_BLOCKS_THREADS + threadIdx.x;
  const u32 group = 1u << job.team_bits;
  const u64 tile = thread >> job.team_bits, piece = tile / job.piece_tiles;
  const u64 copy = piece / job.planes, plane = piece % job.planes;
  if (copy >= job.copies) return;
  const Word* from = job.from.piece<Word>(copy, plane);
  Word* to = job.to.piece<Word>(copy, plane);
  if (!from || !to) return;

  // Load every word before storing any: the arrays may be the same, so the compiler would not overlap them.
  const u64 first = tile % job.piece_tiles * group * COPY_BLOCKS_WORDS + (thread & (group - 1));
  Array<Word, COPY_BLOCKS_WORDS> words;
#pragma unroll
  for (u32 i = 0; i < COPY_BLOCKS_WORDS; i++) {
    if (first + i * group < job.piece_words) words[i] = from[first + i * group];
  }

  // Store them.
#pragma unroll
  for (u32 i = 0; i < COPY_BLOCKS_WORDS; i++) {
    if (first + i * group < job.piece_words) to[first + i * group] = words[i];
  }
}

}  // namespace warpkit::detail
