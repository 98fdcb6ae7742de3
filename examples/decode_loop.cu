// A stand-in for a model's decode step, a block to a row and a thread to a token of the vocabulary. Like attention, it
// stores the newest token's key and then reads the whole sequence's through the block table.
#include <warpkit/core/types.cuh>

using namespace warpkit;

extern "C" __global__ void decode(u32* keys, const u32* tables, const u32* lengths, const u32* tokens, f32* logits,
                                  u32 table_width, u32 block_tokens) {
  const u32 row = blockIdx.x, length = lengths[row];
  if (length == 0) return;
  const auto key = [&](u32 position) -> u32& {
    const u32 block = tables[row * table_width + position / block_tokens];
    return keys[(block * block_tokens + position % block_tokens) * blockDim.x + threadIdx.x];
  };
  key(length - 1) = (tokens[row] + 1) * (threadIdx.x + 1);
  u32 state = 0;
  for (u32 position = 0; position < length; position++) state = (state + key(position)) * 0x9e3779b1;
  logits[row * blockDim.x + threadIdx.x] = f32(state >> 24) / 32;
}
