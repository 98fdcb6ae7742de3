// Reduce, scan and sort across ranks.
#include <warpkit/device/ranks/combine.cuh>
#include <warpkit/device/ranks/splitters.cuh>

using namespace warpkit;
using namespace warpkit::detail;

WARPKIT_KERNEL(ranks_offer_u8, ArgOfRanksArguments, (RANKS_THREADS), offer_candidates<u8>)
WARPKIT_KERNEL(ranks_offer_u16, ArgOfRanksArguments, (RANKS_THREADS), offer_candidates<u16>)
WARPKIT_KERNEL(ranks_offer_u32, ArgOfRanksArguments, (RANKS_THREADS), offer_candidates<u32>)
WARPKIT_KERNEL(ranks_offer_u64, ArgOfRanksArguments, (RANKS_THREADS), offer_candidates<u64>)
WARPKIT_KERNEL(ranks_choose, ArgOfRanksArguments, (RANKS_THREADS), choose_candidates)

WARPKIT_KERNEL(ranks_carry_u8, CarryArguments, (RANKS_THREADS), add_carries<Arithmetic<u8, u32>>)
WARPKIT_KERNEL(ranks_carry_u16, CarryArguments, (RANKS_THREADS), add_carries<Arithmetic<u16, u32>>)
WARPKIT_KERNEL(ranks_carry_u32, CarryArguments, (RANKS_THREADS), add_carries<Arithmetic<u32, u32>>)
WARPKIT_KERNEL(ranks_carry_u64, CarryArguments, (RANKS_THREADS), add_carries<Arithmetic<u64, u64>>)
WARPKIT_KERNEL(ranks_carry_f16, CarryArguments, (RANKS_THREADS), add_carries<Arithmetic<f16, f32>>)
WARPKIT_KERNEL(ranks_carry_bf16, CarryArguments, (RANKS_THREADS), add_carries<Arithmetic<bf16, f32>>)
WARPKIT_KERNEL(ranks_carry_f32, CarryArguments, (RANKS_THREADS), add_carries<Arithmetic<f32, f32>>)
WARPKIT_KERNEL(ranks_carry_f64, CarryArguments, (RANKS_THREADS), add_carries<Arithmetic<f64, f64>>)

WARPKIT_KERNEL(ranks_carry_greatest_u8, CarryArguments, (RANKS_THREADS), add_carries<Greatest<u8>>)
WARPKIT_KERNEL(ranks_carry_greatest_u16, CarryArguments, (RANKS_THREADS), add_carries<Greatest<u16>>)
WARPKIT_KERNEL(ranks_carry_greatest_u32, CarryArguments, (RANKS_THREADS), add_carries<Greatest<u32>>)
WARPKIT_KERNEL(ranks_carry_greatest_u64, CarryArguments, (RANKS_THREADS), add_carries<Greatest<u64>>)

WARPKIT_KERNEL(ranks_splitters_u8, SplitterArguments, (1 << SPLITTER_BITS), find_splitters<u8>)
WARPKIT_KERNEL(ranks_splitters_u16, SplitterArguments, (1 << SPLITTER_BITS), find_splitters<u16>)
WARPKIT_KERNEL(ranks_splitters_u32, SplitterArguments, (1 << SPLITTER_BITS), find_splitters<u32>)
WARPKIT_KERNEL(ranks_splitters_u64, SplitterArguments, (1 << SPLITTER_BITS), find_splitters<u64>)
