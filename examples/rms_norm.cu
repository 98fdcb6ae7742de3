// RMSNorm, a block to a row: each item over the row's root mean square, times its column's weight.
#include <warpkit/block/reduce.cuh>
#include <warpkit/block/transfer.cuh>

using namespace warpkit;

constexpr u32 THREADS = 256, ITEMS = 4, TILE = THREADS * ITEMS;

extern "C" __global__ void __launch_bounds__(THREADS)
    rms_norm(const f32* input, const f32* weights, f32* output, u32 columns, f32 epsilon) {
  __shared__ BlockStorage<f32, THREADS> storage;
  input += u64(blockIdx.x) * columns;
  output += u64(blockIdx.x) * columns;

  // Sum the squares. Past the row's end, items load as zero.
  f32 squares = 0;
  for (u32 at = 0; at < columns; at += TILE) {
    for (const f32 item : block_load_blocked<ITEMS>(input + at, columns - at).items) squares += item * item;
  }
  const f32 scale = rsqrtf(block_reduce<THREADS>(squares, Sum{}, storage) / columns + epsilon);

  // Scale the row, which is in the cache by now.
  for (u32 at = 0; at < columns; at += TILE) {
    auto items = block_load_blocked<ITEMS>(input + at, columns - at);
    const auto gains = block_load_blocked<ITEMS>(weights + at, columns - at);
    for (u32 i = 0; i < ITEMS; i++) items[i] *= scale * gains[i];
    block_store_blocked(output + at, items, columns - at);
  }
}
